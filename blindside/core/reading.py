"""Reading text and JSON files, with errors that name the file."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from blindside.errors import InputError, first_line


@contextmanager
def reading(path: Path | str, what: str) -> Iterator[None]:
    """Turn a failure to parse `path` into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except Exception as error:  # parsers of damaged files raise nearly any type
        raise InputError(f"cannot read {path} as {what}: {first_line(error)}") from error


def read_text(path: Path, characters: int | None = None) -> str:
    """All of the text, or its first `characters`."""
    with reading(path, "text"), path.open(encoding="utf-8-sig") as stream:
        return stream.read(characters)


def read_lines(path: Path) -> list[str]:
    """The lines that are neither empty nor `#` comments, stripped."""
    return [line for line in map(str.strip, read_text(path).splitlines()) if line and line[0] != "#"]


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, place: Path | str) -> Any:
    with reading(place, "JSON"):
        return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The standard parser lets a repeated key replace the first."""
    if len(unique := dict(pairs)) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"it has the key {key!r} twice")
    return unique
