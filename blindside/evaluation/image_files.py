"""Adversarial images as files: writing a test's, and scoring those that another tool made."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from statistics import mode

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

from blindside.attacks import Attack, Task
from blindside.core.budget import levels
from blindside.core.files import replacing
from blindside.core.pixels import to_bytes
from blindside.datamodules.contents import identify
from blindside.datamodules.images import SUFFIXES, read_image, walk
from blindside.errors import InputError


def file_names(keys: Iterable[str]) -> list[str]:
    """Each image's relative path without its extension, unless only the extension tells it from another."""
    paths = ["/".join(part for part in key.split("/") if part not in ("", ".", "..")) for key in keys]
    uses = Counter(map(_without_suffix, paths))
    return [_without_suffix(path) if uses[_without_suffix(path)] == 1 else path for path in paths]


def folder_name(text: str) -> str:
    """A name that is safe as one folder of a path."""
    return re.sub(r"[^\w-]+", "-", text).strip("-") or "attack"


def write_images(folder: Path, names: Sequence[str], images: Tensor) -> None:
    for name, pixels in zip(names, to_bytes(images).cpu(), strict=True):
        with replacing(folder / f"{name}.png") as scratch:
            to_pil_image(pixels).save(scratch, "PNG", compress_level=1)


class ImageFiles(Attack):
    """Another tool's adversarial images, each under its original's name with any image extension.

    Args:
        folder: Where they are. It is searched recursively, so they may lie flat or in class folders.
        name: The `attack` column.
        truncated: The tool cut its pixels down to whole levels, so some lie one level below the budget.
            Raise those to its edge.
    """

    name = "files"
    needs_surrogate = False
    uses_labels = False

    def __init__(self, folder: str | None = None, name: str = "files", truncated: bool = False) -> None:
        if folder is None:
            raise InputError("say where the adversarial images are: add `model.attack.folder` DIR")
        self.folder, self.name = Path(folder).expanduser().absolute(), name
        self.truncated = truncated
        self.files = list(walk(self.folder))
        if not self.files:
            raise InputError(f"no images in {self.folder}")
        self._by_last_name = defaultdict(list)
        for file in self.files:
            self._by_last_name[_without_suffix(PurePosixPath(file).name)].append(file)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height of the files, by a vote of a few, so that a stray one decides nothing."""
        voters = self.files[:: len(self.files) // 9 + 1]
        return mode(read_image(self.folder / file).size for file in voters)

    @property
    def digest(self) -> str:
        """Of the files' names and bytes, which are all that tells two such attacks apart."""
        contents = identify(self.folder, len(self.files), lambda index: str(self.folder / self.files[index]))
        return hashlib.sha256(repr(self.files).encode() + contents["digest"].tobytes()).hexdigest()[:16]

    def find(self, name: str) -> Path:
        """The file for one of `file_names`: of its namesakes, the one whose path ends most like it."""
        namesakes = self._by_last_name.get(PurePosixPath(name).name, [])
        most = max((_shared_ending(file, name) for file in namesakes), default=0)
        found = [file for file in namesakes if _shared_ending(file, name) == most]
        if not found or (len(found) > 1 and most < len(name.split("/"))):
            raise InputError(f"{self.folder} has no adversarial image for {name}")
        if len(found) > 1:
            raise InputError(
                f"{self.folder} has both {found[0]} and {found[1]} for {name}: name one subfolder"
            )
        return self.folder / found[0]

    def require_all(self, names: Iterable[str]) -> None:
        """Stop unless each of these images has a file of its own."""
        owners: dict[Path, str] = {}
        for name in names:
            file = self.find(name)
            if (owner := owners.setdefault(file, name)) != name:
                missing = min(name, owner, key=lambda one: _shared_ending(file.as_posix(), one))
                raise InputError(f"{self.folder} has no adversarial image for {missing}")

    def perturb(self, images: Tensor, task: Task) -> Tensor:
        if not task.names:
            raise InputError("files are matched to a dataset's images by name: score them with `evaluate`")
        files = map(self.find, task.names)
        loaded = [
            self._read(file, clean, levels(task.eps)) for file, clean in zip(files, images, strict=True)
        ]
        return torch.stack(loaded) / 255

    def _read(self, file: Path, clean: Tensor, budget: int) -> Tensor:
        pixels = pil_to_tensor(read_image(file)).to(clean.device)
        if pixels.shape != clean.shape:
            raise InputError(
                f"{file} is {pixels.shape[2]} x {pixels.shape[1]} px, and its original is scored at "
                f"{clean.shape[2]} x {clean.shape[1]}: give the tool's size as `data.image_size`"
            )
        changes = pixels.int() - to_bytes(clean).int()
        if changes.min() == -budget - 1 and changes.max() <= budget:
            if not self.truncated:
                raise InputError(
                    f"{file} has pixels one level below the budget of {budget}/255, as when a tool truncates "
                    "and does not round: `model.attack.truncated true` raises them to its edge"
                )
        elif (change := int(changes.abs().max())) > budget:
            raise InputError(
                f"{file} differs from its original by {change}/255, over the budget of {budget}/255: it has "
                "another `model.eps`, was saved as JPEG, or was framed in another way (`data.framing`)"
            )
        return pixels


def _shared_ending(file: str, name: str) -> int:
    """How many of their last path parts agree."""
    parts = zip(reversed(_without_suffix(file).split("/")), reversed(name.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))


def _without_suffix(path: str) -> str:
    return path.rpartition(".")[0] if path.lower().endswith(SUFFIXES) else path
