"""Which of a folder's tables hold its labels, and whether they outrank its class folders."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, combinations
from pathlib import Path

from blindside.core.classes import name_key
from blindside.core.reading import read_text
from blindside.datamodules.catalog import UNLABELLED
from blindside.datamodules.images import SUFFIXES, entries, walk
from blindside.datamodules.layouts.class_folders import filled_folders, loose_images, read_class_folders
from blindside.datamodules.layouts.image_index import ImageIndex
from blindside.datamodules.layouts.labels_table import (
    Labels,
    LabelsTable,
    TableOptions,
    has_usual_name,
    read_labels,
)
from blindside.datamodules.naming import class_numbers
from blindside.datamodules.tables import OTHER_TABLES, SPREADSHEETS, TABLES, find_column, read_table
from blindside.errors import InputError

NO_TABLE = "none"
SAMPLED_CHARACTERS = 65_536

Pairs = list[tuple[str, str]]


def tables_in(folder: Path) -> list[Path]:
    """The CSV and TSV files directly in it."""
    paths = (folder / entry.name for entry in entries(folder))
    return [path for path in paths if path.suffix.lower() in (".csv", ".tsv") and _may_hold_labels(path)]


def read_tables(root: Path, home: Path, options: TableOptions) -> Labels | None:
    """The labels of the images in `home`, from tables anywhere in `root`; or None if no table has them."""
    top = tables_in(home)
    named = _given(root, options.table) if options.table else [p for p in top if p.stem.lower() == "labels"]
    found = named or list(filter(_may_hold_labels, map(root.joinpath, walk(root, TABLES + OTHER_TABLES))))
    if not found:
        return None
    images = ImageIndex(home)
    if named:
        return _read([LabelsTable(path, options, images) for path in named], options)
    try:
        if not options.label_column and (folders := _folder_classes(home, top)):
            tables = _against_folders(found, folders, options, images)
        else:
            tables = _without_folders(found, top, options, images)
        return _read(tables, options) if tables else None
    except InputError as error:
        raise InputError(f"{error.message} (`data.table {NO_TABLE}` ignores all tables)") from error


def _given(root: Path, table: str) -> list[Path]:
    for path in (root / table, Path(table).expanduser()):
        if path.is_file():
            return [path]
    matches = sorted(root / name for name in glob.glob(table, root_dir=root))  # noqa: PTH207
    if paths := list(filter(_may_hold_labels, matches)):
        return paths
    raise InputError(f"`data.table {table}` is not a file in {root} or in the working folder")


def _read(tables: list[LabelsTable], options: TableOptions) -> Labels:
    for one, other in combinations(() if options.table else tables, 2):
        if one.path.parent == other.path.parent and len({one.split, other.split} - {None}) < 2:
            raise InputError(f"{one.path} and {other.path.name} could both hold the labels; set `data.table`")
    submissions = filter(_is_submission, map(Path, entries(tables[0].images.folder)))
    test_count = next((len(read_table(path)) for path in submissions), 0)
    labels = min(tables, key=lambda table: table.split == "test").labels
    for table in list(tables):  # a competition's `test.csv` has all of the columns but the labels
        if table.split == "test" and labels and not find_column(table.path, table.cells, labels):
            tables.remove(table)
            test_count = len(table.cells)
    return read_labels(tables, test_count)


def _without_folders(
    found: list[Path], top: list[Path], options: TableOptions, images: ImageIndex
) -> list[LabelsTable]:
    """The tables to read where nothing else gives labels. None at all means that the images have none."""
    about = [path for path in found if _is_about(path, images)]
    usual = list(filter(has_usual_name, about))
    paths = (
        [path for path in about if path in top]
        or [path for path in usual if path.suffix.lower() in TABLES]
        or usual
        or top
        or [path for path in about if path.suffix.lower() == ".jsonl"]
    )
    tables = [LabelsTable(path, options, images) for path in paths]
    if options.label_column or not all(table.only_describes for table in tables):
        return [table for table in tables if table.naming or table.cells.empty] or tables
    inside = [path for path in found if path.is_relative_to(images.folder) and path.suffix != ".jsonl"]
    if unread := [path for path in about + inside if path not in paths]:
        raise InputError(f"{unread[0]} may hold labels; name a CSV file of them with `data.table`")
    return []


def _against_folders(
    found: list[Path], folders: Mapping[str, str], options: TableOptions, images: ImageIndex
) -> list[LabelsTable]:
    """The tables that outrank class folders. There are none if every table agrees with them."""
    about = [path for path in found if _is_about(path, images)]
    readable = [path for path in about if has_usual_name(path) and path.suffix.lower() in TABLES]
    paths = [path for path in about if path.suffix.lower() in TABLES or not readable]
    tables = [LabelsTable(path, options, images) for path in paths]
    for table in tables:
        columns = [_paired(table, column, folders) for column in table.class_columns()]
        if columns and not any(_agree(pairs, may_rename=not table.labels) for pairs in columns):
            regroups = len(dict(columns[0])) < len(columns[0])  # and does not just rename or merge folders
            if table.is_guess or not has_usual_name(table.path) or not regroups:
                raise InputError(f"{table.path} and the folders give different classes; set `data.table`")
            return [one for one in tables if one is table or (has_usual_name(one.path) and one.naming)]
    return []


def _folder_classes(home: Path, top: list[Path]) -> dict[str, str]:
    """The class of each image that lies in a class folder."""
    with suppress(InputError):  # a table can label a tree that is no set of class folders
        several = len(filled_folders(home)) > 1 and not loose_images(home)
        if (several or not top) and (catalog := read_class_folders(home)):
            samples = chain(*catalog.splits.values())
            return {key: catalog.classes[label] for key, label in samples if label != UNLABELLED}
    return {}


def _paired(table: LabelsTable, rows: Iterable[tuple[str, str]], folders: Mapping[str, str]) -> Pairs:
    """Each class folder with each label that the rows give to its images."""
    pairs, labels, has_images = set(), set(), False
    for file, label in rows:
        labels.add(label)
        if len(found := table.find(file)) > 1:  # every folder may have its own `1.jpg`
            found = table.find(f"{label}/{file}") or found
        has_images |= bool(found)
        if found and (folder := folders.get(found[0])):
            pairs.add((folder, label))
    if has_images:
        return sorted(pairs)
    # The images may have been renamed as they were sorted, so only the classes can be compared.
    keys = set(map(name_key, labels))
    return [(name, name if name_key(name) in keys else "") for name in set(folders.values())]


def _agree(pairs: Pairs, may_rename: bool) -> bool:
    """Whether the labels are the folders' names or their numbers in order; or any one name for each."""
    labels = [label for _, label in pairs]
    if len(dict(pairs)) == len(set(labels)) == len(pairs):
        numbers = class_numbers(labels)
        if may_rename or (numbers and numbers == sorted(numbers)):
            return True
    return all(name_key(folder) == name_key(label) for folder, label in pairs)


def _may_hold_labels(path: Path) -> bool:
    """Not Kaggle's dummy entry, nor the file that we print to, which the shell has made in advance."""
    with suppress(OSError, AttributeError):
        if _is_submission(path) or not (path.stat().st_size or has_usual_name(path)):
            return False
        return not os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return True


def _is_about(path: Path, images: ImageIndex) -> bool:
    """Whether a file concerns the images. One that does not is never parsed."""
    suffix = path.suffix.lower()
    if suffix in (".txt", ".json"):  # which are more often lists of classes
        start = read_text(path, SAMPLED_CHARACTERS).lower()
        return any(extension in start for extension in SUFFIXES)
    if has_usual_name(path):
        return True
    is_of_one_image = path.parent != images.folder and images.find(path.stem)  # `a.csv` for `a.jpg`
    if is_of_one_image or suffix in SPREADSHEETS:
        return False
    words = re.split(r'[,;|"\t\n/\\]', read_text(path, SAMPLED_CHARACTERS))
    return any(images.find(word.strip()) for word in words)


def _is_submission(path: Path) -> bool:
    return "submission" in path.name.lower() and path.suffix.lower() in TABLES
