"""A user's own images: in class folders, listed in a labels table, or unlabelled."""

import math
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from blindside.core.class_lists import read_numbered_classes
from blindside.core.classes import imagenet_classes, is_wnid, name_key
from blindside.datamodules.catalog import UNLABELLED, Catalog
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.images import SUFFIXES, walk
from blindside.datamodules.layouts.class_folders import (
    FolderImages,
    filled_folders,
    loose_images,
    read_class_folders,
    split_folders,
    split_name,
)
from blindside.datamodules.layouts.labels_table import find_labels_table, may_hold_labels, read_labels_table
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.naming import class_numbers, find_class_list, from_names, from_numbers, from_wnids
from blindside.errors import InputError

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", "labels.txt", "labels.json")


def read(root: Path) -> Catalog | None:
    home = _unwrapped(root)
    if catalog := read_parquet(root) or read_parquet(home):
        order = {name_key(name): label for label, name in enumerate(catalog.classes)}
        return _named(catalog, order, home, root)
    if not any(walk(home)):
        return None
    table = find_labels_table(home)
    catalog, given = read_labels_table(table) if table else (read_class_folders(home), {})
    return replace(_named(catalog, given, home, root) if catalog else _unlabelled(home), identify=_whole_path)


def _unwrapped(folder: Path) -> Path:
    """Step into a lone subfolder that holds the dataset, so that it is not taken for the only class."""
    inner = filled_folders(folder, (*SUFFIXES, ".parquet"))
    if len(inner) != 1 or loose_images(folder) or find_labels_table(folder):
        return folder
    only = inner[0]
    if split_name(only.name) or is_wnid(only.name):
        return folder
    is_class = find_class_list(folder) and only.name != "images" and loose_images(only)
    return folder if is_class and not find_labels_table(only) else _unwrapped(only)


def _unlabelled(home: Path) -> Catalog:
    for path in walk(home, _TABLES):
        if may_hold_labels(home / path, _TABLES):
            raise InputError(
                f"{home / path} may hold labels; save them as {home / 'labels.csv'}, or move it away"
            )
    splits = {
        split: FolderImages(home, {folder: UNLABELLED}) for split, folder in split_folders(home).items()
    }
    return Catalog(home, (), splits, "unlabelled images", scheme="folders")


def _whole_path(key: str) -> str:
    # Every folder may have its own `1.jpg`, and macOS spells accents differently.
    return unicodedata.normalize("NFC", key)


def _named(catalog: Catalog, given: Mapping[str, int], *homes: Path) -> Catalog:
    """Order the classes as ImageNet does, as a class list or `given` says, by number, or by name."""
    keys = [name_key(name) for name in catalog.classes]
    if any(map(is_wnid, keys)):
        return from_wnids(catalog)
    numbers = class_numbers(catalog.classes)
    if path := find_class_list(*homes):
        listed, first = read_numbered_classes(path, catalog.classes)
        known = {name_key(name): label for label, name in enumerate(listed)}
        if numbers and not known.keys() >= set(keys):
            return from_numbers(catalog, numbers, listed, first)
        return from_names(catalog, keys, known, listed, str(path))
    if given:
        imagenet = {name_key(name): label for label, name in enumerate(imagenet_classes())}
        if given.items() <= imagenet.items():
            return from_names(catalog, keys, imagenet, imagenet_classes(), "ImageNet-1k")
    if numbers and not given:
        keys = [str(number) for number in numbers]
        classes = [str(number) for number in sorted(set(numbers))]
    else:
        spellings = {name_key(name): unicodedata.normalize("NFC", name) for name in reversed(catalog.classes)}
        classes = sorted(spellings.values(), key=lambda name: (given.get(name_key(name), math.inf), name))
    return from_names(
        catalog, keys, {name_key(name): label for label, name in enumerate(classes)}, classes, ""
    )


SOURCE = Source(
    "folder",
    read,
    tree="CLASS/*.jpg, {train,val,test}/CLASS/*.jpg, or *.jpg with or without a labels.csv",
    exif=True,
)
