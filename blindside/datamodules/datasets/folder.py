"""A user's own images: in class folders, listed in a labels table, or unlabelled."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from blindside.classes import imagenet_classes, imagenet_wnids, name_key
from blindside.datamodules.catalog import UNLABELLED, Catalog
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.images import walk
from blindside.datamodules.layouts.class_folders import Files, read_class_folders, split_folders
from blindside.datamodules.layouts.labels_table import find_labels_table, read_labels_table
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.naming import (
    CLASS_LISTS,
    class_numbers,
    from_names,
    from_numbers,
    is_wnid,
    read_class_list,
)


def read(root: Path) -> Catalog | None:
    if not any(walk(root)):
        catalog = read_parquet(root)
        return _named(catalog, root) if catalog else None
    table = find_labels_table(root)
    if catalog := read_labels_table(table) if table else read_class_folders(root):
        catalog = _named(catalog, root)
    else:
        splits = {split: Files(root, {folder: UNLABELLED}) for split, folder in split_folders(root).items()}
        catalog = Catalog(root, (), splits, "unlabelled images", scheme="folders")
    return replace(catalog, identify=_whole_path)


def _whole_path(key: str) -> str:
    # Every folder may have its own `1.jpg`, and macOS spells accents differently.
    return unicodedata.normalize("NFC", key)


def _named(catalog: Catalog, root: Path) -> Catalog:
    """Order the classes: as a class list says, as ImageNet does, by number, or as torchvision's ImageFolder does."""
    keys = [name_key(name) for name in catalog.classes]
    numbers = class_numbers(catalog.classes)
    if path := next((root / name for name in CLASS_LISTS if (root / name).exists()), None):
        listed = read_class_list(path)
        known = {name_key(name): label for label, name in enumerate(listed)}
        if numbers and not known.keys() >= set(keys):
            return from_numbers(catalog, numbers, listed)
        if known.keys() >= set(keys) or not all(map(is_wnid, keys)):
            if not all(map(is_wnid, known)):
                return from_names(catalog, keys, known, listed, str(path))
    if any(map(is_wnid, keys)):
        known = {wnid: label for label, wnid in enumerate(imagenet_wnids())}
        return from_names(catalog, keys, known, imagenet_classes(), "ImageNet-1k")
    if numbers:
        keys = [str(number) for number in numbers]
        classes = [str(number) for number in sorted(set(numbers))]
    else:
        spellings = {name_key(name): unicodedata.normalize("NFC", name) for name in reversed(catalog.classes)}
        classes = sorted(spellings.values())
    return from_names(
        catalog, keys, {name_key(name): label for label, name in enumerate(classes)}, classes, ""
    )


SOURCE = Source(
    "folder",
    read,
    tree="CLASS/*.jpg, {train,val,test}/CLASS/*.jpg, or *.jpg with or without a labels.csv",
    exif=True,
)
