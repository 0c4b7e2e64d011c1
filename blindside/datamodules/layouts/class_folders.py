"""A folder for each class, with or without split folders above them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from blindside.datamodules.catalog import UNLABELLED, Catalog, Sample
from blindside.datamodules.images import SUFFIXES, entries, subfolders, walk
from blindside.datamodules.splitting import SPLITS
from blindside.datamodules.tables import letters
from blindside.errors import InputError

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@lru_cache(maxsize=4096)  # a table asks about each folder of each image
def split_name(name: str) -> str | None:
    """The split that a name such as `valid`, `Training_set` or `val2017` stands for."""
    return SPLIT_NAMES.get(re.sub(r"(set|data|dataset|images|split|\d+)$", "", letters(name)))


@dataclass(frozen=True)
class FolderImages:
    """The samples in labelled folders, listed on use so that scoring ImageNet never walks its `train/`."""

    base: Path
    labels: Mapping[Path, int]
    suffixes: tuple[str, ...] = SUFFIXES

    def __iter__(self) -> Iterator[Sample]:
        for folder, label in self.labels.items():
            prefix = "".join(f"{part}/" for part in folder.relative_to(self.base).parts)
            yield from ((prefix + path, label) for path in walk(folder, self.suffixes))


def filled_folders(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """The subfolders with an image somewhere below them."""
    return [path for path in subfolders(folder) if any(walk(path, suffixes))]


def loose_images(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[str]:
    """The names of the images directly in `folder`."""
    return [
        entry.name
        for entry in entries(folder)
        if entry.name.lower().endswith(suffixes) and not entry.is_dir()
    ]


def split_folders(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> dict[str, Path]:
    """The folders of the splits, or `folder` itself as `all`. One `train` among other names is a class."""
    filled = filled_folders(folder, suffixes)
    named = [path for path in filled if split_name(path.name)]
    others = [path for path in filled if path not in named]
    if not named or (others and len(named) == 1 and not filled_folders(named[0], suffixes)):
        return {"all": folder}
    splits = {split: path for path in named if (split := split_name(path.name))}
    if strays := [*others, *(path for path in named if path not in splits.values())]:
        raise InputError(f"{strays[0]} holds images but is not the train, val or test folder; move it away")
    _refuse_loose(folder, suffixes, "split")
    return {split: _undoubled(path, suffixes) for split, path in splits.items()}


def read_class_folders(
    folder: Path, *, nested: bool = False, suffixes: tuple[str, ...] = SUFFIXES
) -> Catalog | None:
    """Read the tree, or give None if it has no class folders.

    A class is a top folder with all that is below it or, if `nested`, a path such as `c/church/outdoor`.
    A split folder with only loose images is unlabelled.
    """
    parents = split_folders(folder, suffixes)
    found = {split: _class_folders(parent, nested, suffixes) for split, parent in parents.items()}
    # The training split's spelling of a class comes first, and so is the one that is kept.
    names = list(dict.fromkeys(name for split in ("all", *SPLITS) for name in found.get(split, ())))
    if not names:
        return None
    splits = {}
    for split, parent in parents.items():
        labels = {parent / name: names.index(name) for name in found[split]}
        splits[split] = FolderImages(folder, labels or {parent: UNLABELLED}, suffixes)
    return Catalog(folder, tuple(names), splits, "class folders", scheme="folders")


def _undoubled(folder: Path, suffixes: tuple[str, ...]) -> Path:
    """Unzipping often leaves `train/train/`, whose inner folder is no class."""
    inner = folder / folder.name
    doubled = inner.is_dir() and filled_folders(folder, suffixes) == [inner]
    return inner if doubled and not loose_images(folder, suffixes) else folder


def _class_folders(parent: Path, nested: bool, suffixes: tuple[str, ...]) -> list[str]:
    names = []
    for folder in filled_folders(parent, suffixes):
        below = _class_folders(folder, nested, suffixes) if nested else []
        names += [f"{folder.name}/{name}" for name in below] or [folder.name]
    if names:
        _refuse_loose(parent, suffixes, "class")
    return names


def _refuse_loose(folder: Path, suffixes: tuple[str, ...], kind: str) -> None:
    if loose := loose_images(folder, suffixes):
        raise InputError(f"{folder / loose[0]} lies beside the {kind} folders; move it into one or away")
