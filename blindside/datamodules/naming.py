"""Matching a copy's class names, or its class numbers, to the list that models know."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blindside.core.classes import imagenet_classes, imagenet_wnids, name_key
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.images import entries
from blindside.datamodules.tables import whole_number
from blindside.errors import InputError


def find_class_list(*folders: Path) -> Path | None:
    """The first `classes.txt` or `classnames.txt`, in any letter case; or else the same as JSON."""
    paths = [folder / entry.name for folder in folders for entry in entries(folder)]
    lists = [path for path in paths if re.fullmatch(r"class(es|names)\.(txt|json)", path.name.lower())]
    return min(lists, key=lambda path: path.suffix.lower() == ".json", default=None)


def class_numbers(names: Sequence[str]) -> list[int] | None:
    """The names as numbers, if they all are."""
    numbers = [number for number in map(whole_number, names) if number is not None]
    return numbers if len(numbers) == len(names) else None


def from_numbers(
    catalog: Catalog, numbers: list[int], classes: Sequence[str], first: int | None = None
) -> Catalog:
    """Read numbers as places in `classes`. `first` settles it when counting from 0 and 1 both fit."""
    fits = [start for start in (0, 1) if start <= min(numbers) and max(numbers) < start + len(classes)]
    span = f"the classes in {catalog.folder} are numbered {min(numbers)} to {max(numbers)}"
    if not fits:
        raise InputError(f"{span}, which does not fit a list of {len(classes)} classes")
    start = first if len(fits) > 1 else fits[0]
    if start is None:
        raise InputError(
            f"{span}, which could count {len(classes)} classes from 0 or from 1; use their names"
        )
    return replace(catalog, classes=tuple(classes), relabel=tuple(number - start for number in numbers))


def from_names(
    catalog: Catalog, keys: Sequence[str], known: dict[str, int], classes: Sequence[str], of: str
) -> Catalog:
    """Look up a key for each of the catalog's classes in `known`. `of` names the list in the error."""
    for name, key in zip(catalog.classes, keys, strict=True):
        if key not in known:
            raise InputError(f"{name!r} in {catalog.folder} is not a class of {of}")
    return replace(catalog, classes=tuple(classes), relabel=tuple(known[key] for key in keys))


def from_wnids(catalog: Catalog) -> Catalog:
    """Label WordNet ids as an ImageNet model does, however few of the 1,000 the copy has."""
    known = {wnid: label for label, wnid in enumerate(imagenet_wnids())}
    return from_names(catalog, list(map(name_key, catalog.classes)), known, imagenet_classes(), "ImageNet-1k")
