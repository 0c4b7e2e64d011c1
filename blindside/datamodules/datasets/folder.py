"""A user's own images: in class folders, listed in a labels table, or unlabelled."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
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
from blindside.datamodules.layouts.labels_table import TableOptions
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.layouts.table_choice import NO_TABLE, read_tables, tables_in
from blindside.datamodules.naming import class_numbers, find_class_list, from_names, from_numbers, from_wnids
from blindside.datamodules.tables import whole_number
from blindside.errors import InputError


def folder_source(options: TableOptions) -> Source:
    tree = "CLASS/*.jpg, {train,val,test}/CLASS/*.jpg, or *.jpg with or without a labels.csv"
    return Source("folder", partial(read, options), tree, exif=True)


def read(options: TableOptions, root: Path) -> Catalog | None:
    uses_tables = options.table != NO_TABLE
    home = _unwrapped(root, uses_tables)
    if options.table in (None, NO_TABLE) and (catalog := read_parquet(root) or read_parquet(home)):
        if options.image_column or options.label_column:
            raise InputError(f"{root} holds parquet, whose columns must be called `image` and `label`")
        order = {name_key(name): label for label, name in enumerate(catalog.classes)}
        return _named(catalog, order, find_class_list(home, root))
    if not any(walk(home)):
        return None
    if uses_tables and (labels := read_tables(root, home, options)):
        catalog = _named(*labels, find_class_list(home, root), is_table=True)
    elif options.image_column or options.label_column:
        raise InputError(f"a column is named, but no table in {root} is read; name it with `data.table`")
    elif catalog := read_class_folders(home := _unwrapped(root, uses_tables=False)):
        catalog = _named(catalog, {}, find_class_list(home, root))
    else:
        catalog = _unlabelled(home)
    return replace(catalog, identify=_whole_path)


def _unwrapped(folder: Path, uses_tables: bool) -> Path:
    """Step into a lone subfolder that holds the dataset, so that it is not taken for the only class."""
    inner = filled_folders(folder, (*SUFFIXES, ".parquet"))
    if len(inner) != 1 or loose_images(folder) or (uses_tables and tables_in(folder)):
        return folder
    only = inner[0]
    if split_name(only.name) or is_wnid(only.name):
        return folder
    is_class = find_class_list(folder) and only.name != "images" and loose_images(only)
    return folder if is_class and not tables_in(only) else _unwrapped(only, uses_tables)


def _unlabelled(home: Path) -> Catalog:
    splits = {
        split: FolderImages(home, {folder: UNLABELLED}) for split, folder in split_folders(home).items()
    }
    layout = "unlabelled images"
    if all(re.search(r"n\d{8}", path) for path in walk(home)):
        layout += ", named with WordNet ids that the dataset `imagenet` reads as labels"
    return Catalog(home, (), splits, layout, scheme="folders")


def _whole_path(key: str) -> str:
    # Every folder may have its own `1.jpg`, and macOS spells accents differently.
    return unicodedata.normalize("NFC", key)


def _refuse_stray_words(catalog: Catalog, listed: Sequence[str]) -> None:
    """An `unknown` among numbers would become a class, and have the numbers sorted as text."""
    words = [name for name in catalog.classes if whole_number(name) is None]
    if not 1 <= len(words) <= 2 <= len(catalog.classes) - len(words):
        return
    for key, label in chain(*catalog.splits.values()):
        if (name := catalog.classes[label]) in words and name_key(name) not in map(name_key, listed):
            raise InputError(
                f"the labels in {catalog.folder} are numbers, but {key} has {name!r}; correct it or, if that "
                "is a class, list all the labels in order in classes.txt"
            )


def _named(
    catalog: Catalog, given: Mapping[str, int], class_list: Path | None, is_table: bool = False
) -> Catalog:
    """Order the classes as ImageNet does, as a class list or `given` says, by number, or by name."""
    keys = [name_key(name) for name in catalog.classes]
    if any(map(is_wnid, keys)):
        return from_wnids(catalog)
    numbers = class_numbers(catalog.classes)
    listed, first = read_numbered_classes(class_list, catalog.classes) if class_list else ((), None)
    if is_table and not given:
        _refuse_stray_words(catalog, listed)
    if listed:
        known = {name_key(name): label for label, name in enumerate(listed)}
        if not numbers or known.keys() >= set(keys):
            return from_names(catalog, keys, known, listed, str(class_list))
        # Only labels that cover every class show that they count from another number than the list does.
        unlisted = set(numbers) - set(range(first or 0, (first or 0) + len(listed)))
        if first is not None and unlisted and len(set(numbers)) < len(listed):
            raise InputError(f"{class_list} has no class {min(unlisted)}; number it as the labels do")
        return from_numbers(catalog, numbers, listed, first)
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
