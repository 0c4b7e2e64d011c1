"""A SPEC: the text that names a model, and its one parser."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

Kind = Literal["library", "released", "safetensors", "pt2", "onnx", "class_path", "unknown"]

_LIBRARY = re.compile(
    r"(?P<library>timm|torchvision|clip):(?P<name>[^.@]*)(?:\.(?P<tag>[^@]+))?(?:@(?P<file>.+))?", re.DOTALL
)
_RELEASED = re.compile(r"(?P<name>mta|ags)(?:@(?P<file>.*))?", re.DOTALL)
_CLASS_PATH = re.compile(r"\w+(\.\w+)+")
_MODEL_FILES: dict[str, Kind] = {".safetensors": "safetensors", ".pt2": "pt2", ".onnx": "onnx"}
STATE_DICT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin")


@dataclass(frozen=True)
class ModelSpec:
    """A SPEC, with what its weights do not say about it.

    The properties only read the text: they accept any string, and never look at the disk.

    Args:
        spec: The model: `LIBRARY:NAME[.TAG][@FILE]`, `mta@FILE`, `ags@FILE`, a class path, or the path of a
            .safetensors, .pt2 or .onnx file.
        classes: Its class names, in output order, or `imagenet`.
        size: The side of its input.
        mean: The mean that it subtracts from [0, 1] RGB.
        std: The standard deviation that it then divides by.
        source: Where to get its file, for the error if it cannot be loaded.
    """

    spec: str
    classes: list[str] | Literal["imagenet"] | None = None
    size: int | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[float, float, float] | None = None
    source: str | None = None

    @property
    def kind(self) -> Kind:
        """`library` for timm, torchvision and CLIP; `released` for MTA and AGS; else the text's form."""
        if _LIBRARY.fullmatch(self.spec):
            return "library"
        if _RELEASED.fullmatch(self.spec):
            return "released"
        suffix = Path(self.spec).suffix
        if suffix.lower() in _MODEL_FILES:
            return _MODEL_FILES[suffix.lower()]
        if _CLASS_PATH.fullmatch(self.spec) and suffix not in STATE_DICT_SUFFIXES:
            return "class_path"
        return "unknown"

    @property
    def library(self) -> str:
        """`timm`, `torchvision` or `clip`. Empty for any other kind."""
        return self._part("library")

    @property
    def name(self) -> str:
        """A library's architecture, or `mta` or `ags`. Empty for any other kind."""
        return self._part("name")

    @property
    def tag(self) -> str:
        """Which of a library's published weights, or empty."""
        return self._part("tag")

    @property
    def file(self) -> Path | None:
        """The file that holds the weights, with `~` expanded. It need not exist."""
        text = self.spec if self.kind in _MODEL_FILES.values() else self._part("file")
        return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111 (Path's raises on ~nobody)

    @property
    def is_pretrained(self) -> bool:
        """Whether it names published weights to download. CLIP needs no tag: it defaults to OpenAI's."""
        if self.file or not self.name:
            return False
        return bool(self.tag) or self.library == "clip"

    @property
    def runs_no_code(self) -> bool:
        """Whether a file may name it for loading. A class path is imported, and a .pt2 may be unpickled."""
        return self.kind in ("library", "released", "safetensors", "onnx")

    def with_file(self, file: str | os.PathLike[str]) -> Self:
        """The same model, with its weights read from `file`."""
        architecture = self.spec.partition("@")[0] + "@" if self.kind in ("library", "released") else ""
        return replace(self, spec=architecture + os.fspath(file))

    def _part(self, group: str) -> str:
        match = _LIBRARY.fullmatch(self.spec) or _RELEASED.fullmatch(self.spec)
        parts = match.groupdict(default="") if match else {}
        return parts.get(group, "")
