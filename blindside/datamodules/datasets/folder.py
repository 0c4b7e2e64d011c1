"""A user's own images: in class folders, listed in a labels table, or unlabelled."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from blindside.classes import name_key
from blindside.datamodules.catalog import UNLABELLED, Catalog
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.images import walk
from blindside.datamodules.layouts.class_folders import (
    SPLIT_NAMES,
    Files,
    filled_folders,
    loose_images,
    read_class_folders,
    split_folders,
)
from blindside.datamodules.layouts.labels_table import find_labels_table, read_labels_table
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.naming import (
    CLASS_LISTS,
    class_numbers,
    from_names,
    from_numbers,
    from_wnids,
    is_wnid,
    read_class_list,
)
from blindside.datamodules.tables import letters
from blindside.errors import InputError


def read(root: Path) -> Catalog | None:
    if not any(walk(root)):
        catalog = read_parquet(root)
        return _named(catalog, root) if catalog else None
    home = _unwrapped(root)
    table = find_labels_table(home)
    catalog = read_labels_table(table) if table else read_class_folders(home)
    return replace(_named(catalog, home, root) if catalog else _unlabelled(home), identify=_whole_path)


def _unwrapped(folder: Path) -> Path:
    """Step into a lone subfolder that holds the dataset, so that it is not taken for the only class."""
    inner = filled_folders(folder)
    if len(inner) != 1 or loose_images(folder) or letters(inner[0].name) in SPLIT_NAMES:
        return folder
    if find_labels_table(folder) or is_wnid(inner[0].name):
        return folder
    wraps = inner[0].name == "images" or filled_folders(inner[0]) or find_labels_table(inner[0])
    return _unwrapped(inner[0]) if wraps else folder


def _unlabelled(home: Path) -> Catalog:
    for path in walk(home, (".csv", ".tsv", ".xlsx", ".xls", ".ods", "labels.txt", "labels.json")):
        raise InputError(
            f"{home / path} may hold labels; save them as {home / 'labels.csv'}, or move it away"
        )
    splits = {split: Files(home, {folder: UNLABELLED}) for split, folder in split_folders(home).items()}
    return Catalog(home, (), splits, "unlabelled images", scheme="folders")


def _whole_path(key: str) -> str:
    # Every folder may have its own `1.jpg`, and macOS spells accents differently.
    return unicodedata.normalize("NFC", key)


def _named(catalog: Catalog, *homes: Path) -> Catalog:
    """Order the classes as ImageNet does, as a class list says, by number, or as ImageFolder does."""
    keys = [name_key(name) for name in catalog.classes]
    if any(map(is_wnid, keys)):
        return from_wnids(catalog)
    numbers = class_numbers(catalog.classes)
    lists = (home / name for home in homes for name in CLASS_LISTS)
    if path := next(filter(Path.exists, lists), None):
        listed = read_class_list(path)
        known = {name_key(name): label for label, name in enumerate(listed)}
        if numbers and not known.keys() >= set(keys):
            return from_numbers(catalog, numbers, listed)
        return from_names(catalog, keys, known, listed, str(path))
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
