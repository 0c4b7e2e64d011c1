"""A SPEC: the text that names a model, and its one parser."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

Kind = Literal[
    "library", "hf", "released", "safetensors", "pt2", "onnx", "torchscript", "class_path", "unknown"
]
Channels = Literal["rgb", "bgr", "grey"]
Layout = Literal["nchw", "nhwc"]
Dtype = Literal["float32", "float16", "bfloat16", "float64", "uint8"]
Scores = Literal["logits", "probabilities"]

_LIBRARY = re.compile(
    r"(?P<library>timm|torchvision|clip):(?P<name>[^.@]*)(?:\.(?P<tag>[^@]+))?(?:@(?P<file>.+))?", re.DOTALL
)
_HF = re.compile(r"(?P<library>hf):(?P<name>.*)", re.DOTALL)
_RELEASED = re.compile(r"(?P<name>mta|ags)(?:@(?P<file>.*))?", re.DOTALL)
_CLASS_PATH = re.compile(r"\w+(\.\w+)+")
_MODEL_FILES: dict[str, Kind] = {".safetensors": "safetensors", ".pt2": "pt2", ".onnx": "onnx"}
_MODEL_FILES |= dict.fromkeys((".pt", ".pth", ".ts", ".jit", ".torchscript"), "torchscript")
STATE_DICT_SUFFIXES = (".ckpt", ".bin", ".tar")


@dataclass(frozen=True)
class ModelSpec:
    """A SPEC, with what its weights do not say about it.

    The properties only read the text: they accept any string, and never look at the disk.

    Args:
        spec: The model: `LIBRARY:NAME[.TAG][@FILE]`, `hf:ID`, `hf:FOLDER`, `mta@FILE`, `ags@FILE`, a class
            path, or the path of a .safetensors, .pt2, .onnx or TorchScript file.
        classes: Its class names in output order, a file of them, or `imagenet`.
        size: The side of its input, or its height and width.
        mean: The mean that it subtracts from [0, 1] RGB: one number, or one for red, green and blue.
        std: The standard deviation that it then divides by.
        source: Where to get its file, for the error if it cannot be loaded.
        channels: The order of its input's channels, or `grey` for one.
        layout: Whether the channels come before the height and the width, or after them.
        dtype: The type of its input. `uint8` is whole levels from 0 to 255.
        output: The name or 0-based position of its scores, if it returns several things.
        scores: Whether those are logits or probabilities.
        randomized: It answers at random on purpose, as some defences do.
        prefix: What its weights are called in a checkpoint that holds several networks.
    """

    spec: str
    classes: list[str] | str | None = None
    size: int | tuple[int, int] | None = None
    mean: float | tuple[float, float, float] | None = None
    std: float | tuple[float, float, float] | None = None
    source: str | None = None
    channels: Channels | None = None
    layout: Layout | None = None
    dtype: Dtype | None = None
    output: int | str | None = None
    scores: Scores | None = None
    randomized: bool = False
    prefix: str | None = None

    @property
    def shape(self) -> tuple[int, int] | None:
        """`size` as a height and a width."""
        size: Any = self.size
        return None if size is None else tuple(size) if hasattr(size, "__len__") else (size, size)

    @property
    def kind(self) -> Kind:
        """`library` for timm, torchvision and CLIP; `released` for MTA and AGS; else the text's form."""
        if _LIBRARY.fullmatch(self.spec):
            return "library"
        if _HF.fullmatch(self.spec):
            return "hf"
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
        """`timm`, `torchvision`, `clip` or `hf`. Empty for any other kind."""
        return self._part("library")

    @property
    def name(self) -> str:
        """A library's architecture, a Hub id or a folder, or `mta` or `ags`. Empty for any other kind."""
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
        if self.kind == "hf":  # a folder's path may look like an id too
            return re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", self.name) is not None
        return bool(self.tag) or self.library == "clip"

    @property
    def runs_no_code(self) -> bool:
        """Whether a file may name it for loading. The other kinds are programs, or can name some."""
        return self.kind in ("library", "released", "safetensors", "onnx")

    def with_file(self, file: str | os.PathLike[str]) -> Self:
        """The same model, with its weights read from `file`."""
        architecture = self.spec.partition("@")[0] + "@" if self.kind in ("library", "released") else ""
        return replace(self, spec=architecture + os.fspath(file))

    def _part(self, group: str) -> str:
        match = _LIBRARY.fullmatch(self.spec) or _HF.fullmatch(self.spec) or _RELEASED.fullmatch(self.spec)
        parts = match.groupdict(default="") if match else {}
        return parts.get(group, "")
