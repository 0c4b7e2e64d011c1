"""One run folder as the report sees it: its results, and what it says about itself."""

import json
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast
from zipfile import BadZipFile

from blindside.core.settings import read_yaml
from blindside.core.spec import ModelSpec
from blindside.errors import InputError, first_line
from blindside.runs.folder import RunDir
from blindside.runs.gallery import read_clean_images
from blindside.runs.reader import read_results
from blindside.runs.results import Row, as_rows


class NamedRow(Row, total=False):
    """A row of results, its run, and the names under which `identity.name_rows` pools it with others."""

    run: "RunInfo"
    pixels: str  # `images_hash` or, where that is unrecorded, the first run that saw the same images
    image_set: str
    victim_name: str
    attack_name: str
    defense_name: str  # empty for no defence


@dataclass(frozen=True)
class RunFacts:
    """`run.json`. Everything is unknown for a folder that has none."""

    versions: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    seconds: float | None = None
    weights_hash: str = ""
    parents: tuple[str, ...] = ()
    classes: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RunInfo:
    """A folder written by `fit`, `test`, `demo` or `audit`, and its name in the report."""

    files: RunDir
    name: str

    @cached_property
    def rows(self) -> list[NamedRow]:
        if not self.files.results.is_file():
            return []
        table = read_results(self.files.path, per_image=True).assign(run=self)
        return cast(list[NamedRow], as_rows(table))

    @cached_property
    def config(self) -> dict[str, Any]:
        """The configuration of a fit, whose product the results name only by its hash."""
        return read_yaml(self.files.config) if self.files.config.is_file() else {}

    @cached_property
    def facts(self) -> RunFacts:
        if not self.files.card.is_file():
            return RunFacts()
        with reading(self.files.card):
            card = read_json(self.files.card)
            hardware = card.get("hardware") or {}
            device, processes = hardware.get("gpu") or hardware.get("cpu") or "", hardware.get("processes", 1)
            return RunFacts(
                {name: str(version) for name, version in card.get("versions", {}).items()},
                f"{device}, {processes} processes" if processes > 1 else device,
                None if card.get("seconds") is None else float(card["seconds"]),
                card.get("weights_hash") or "",
                tuple(card.get("parents") or ()),
                {victim: list(names) for victim, names in (card.get("classes") or {}).items()},
            )

    def clean_pictures(self) -> dict[int, bytes]:
        """The pixels of the gallery's clean images, by their position among the scored ones."""
        with reading(self.files.gallery):
            return {position: image.tobytes() for position, image in read_clean_images(self.files).items()}


def victim_model(row: Row) -> Hashable:
    """All that identifies a victim but its settings. A file that holds a whole model may lie anywhere."""
    kind = ModelSpec(row["victim"]).kind
    # An export is identified by its graph too, which `victim_code` hashes.
    is_whole = kind == "safetensors" or (kind in ("pt2", "onnx") and row["victim_code"])
    spec = "" if is_whole else row["victim"]
    return spec, row["victim_hash"], row["victim_code"], row["normalization"]


def members(specs: str | None, hashes: str | None) -> list[tuple[str, str]]:
    """The SPEC and hash of each model in a row's `surrogate`, which may be an ensemble."""
    return list(zip(specs.split(" + "), (hashes or "").split(" + "), strict=False)) if specs else []


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes its parser raise into one line that names it."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"cannot read {path}: an entry is missing ({first_line(error)})") from error
    except (OSError, EOFError, ValueError, TypeError, IndexError, AttributeError, BadZipFile) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error


def read_json(path: Path) -> dict[str, Any]:
    content = dict(json.loads(path.read_bytes()))
    if content.get("format", 1) != 1:
        raise InputError(f"{path} has format {content['format']}: upgrade Blindside to read it")
    return content
