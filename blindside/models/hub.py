"""The grammar of a model that a library provides: `LIBRARY:NAME[.TAG][@FILE]`."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from blindside.errors import InputError


@dataclass(frozen=True)
class HubName:
    library: str
    name: str
    tag: str | None = None
    file: Path | None = None

    @classmethod
    def parse(cls, spec: str) -> Self | None:
        """None if `spec` names no library."""
        match = re.fullmatch(r"(timm|torchvision|clip):([^.@]*)(?:\.([^@]+))?(?:@(.+))?", spec, re.DOTALL)
        if match is None:
            return None
        library, name, tag, file = match.groups()
        path = Path(file).expanduser() if file else None
        if path and not path.is_file():
            raise InputError(f"weight file not found: {path}")
        return cls(library, name, tag, path)


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown name."""
    near = difflib.get_close_matches(name, list(known))
    return f"; did you mean {', '.join(near)}?" if near else ""
