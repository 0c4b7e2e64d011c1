"""Images beside a table that gives each one's class and, optionally, its split."""

import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from blindside.core.classes import name_key
from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.images import SUFFIXES, entries, walk
from blindside.datamodules.layouts.class_folders import filled_folders, loose_images, split_name
from blindside.datamodules.tables import SEPARATORS, TableRow, read_columns, read_rows, whole_number
from blindside.errors import InputError

_FILE = (
    "path",
    "filepath",
    "filename",
    "file",
    "image_path",
    "image_name",
    "image",
    "image_id",
    "img",
    "id",
    "name",
)
_CLASS = ("class", "class_name", "label", "labels", "category", "target", "class_id")
_NUMBER = ("label", "class_id", "label_id")
_SPLIT = ("split", "subset", "set")
# What spreadsheets, pandas, R and SQL write for a missing value.
_NO_VALUE = r"|NA|<NA>|(?i:nan|-?inf|null|#?n/a)|#[A-Z/0]+[!?]"


def may_hold_labels(file: Path | os.DirEntry[str], suffixes: tuple[str, ...]) -> bool:
    """Not an empty file, which `blindside data --list > labels.csv` makes before the folder is read."""
    return file.name.lower().endswith(suffixes) and not (file.is_file() and file.stat().st_size == 0)


def find_labels_table(folder: Path) -> Path | None:
    """`labels.csv`, or a table of any name where there are no class folders to give the labels."""
    tables = [folder / entry.name for entry in entries(folder) if may_hold_labels(entry, (".csv", ".tsv"))]
    if named := [path for path in tables if path.stem.lower() == "labels"]:
        tables = named
    elif len(filled_folders(folder)) > 1 and not loose_images(folder):
        return None
    if len(tables) > 1:
        raise InputError(
            f"{tables[0]} and {tables[1].name} could both hold the labels; call only one labels.csv"
        )
    return tables[0] if tables else None


def read_labels_table(table: Path) -> tuple[Catalog, dict[str, int]]:
    """The samples, and each class's number where the table has numbers beside the names.

    Every row must name one image below the table's folder, and every image there must have a row.
    """
    images = list(walk(table.parent))
    spellings = _spellings(images)
    table_rows = _rows(table)
    has_names = any(name for _, (_, name, _, _) in table_rows)
    has_both = has_names and any(label not in ("", name) for _, (_, name, label, _) in table_rows)
    has_splits = any(split for _, (*_, split) in table_rows)
    in_split_folders = all(map(_folder_split, images))
    rows: dict[str, tuple[str, str]] = {}
    numbers: dict[str, int] = {}
    names: dict[int, str] = {}
    for place, (file, name, label, written_split) in table_rows:
        found = _meant(file, spellings)
        if len(found) != 1:
            problem = f"could be {found[0]} or {found[1]}" if found else f"is not an image in {table.parent}"
            raise InputError(f"{place}: {file!r} {problem}")
        # `--list` puts an apostrophe before a name that a spreadsheet would take for a formula.
        name = re.sub(r"^'(?=[-+=@])", "", name if has_names else label)
        if re.fullmatch(_NO_VALUE, name):
            raise InputError(f"{place}: {file} has no label, only {name!r}")
        number, key = whole_number(label), name_key(name)
        if (
            has_both
            and number is not None
            and (numbers.setdefault(key, number), names.setdefault(number, key)) != (number, key)
        ):
            raise InputError(
                f"{place}: an earlier row pairs the label {label} or the class {name!r} differently; "
                "correct it, or delete one of the two columns"
            )
        split = _folder_split(found[0]) if in_split_folders else "all"
        if not (split := split_name(written_split) if has_splits else split):
            raise InputError(f"{place}: the split {written_split!r} is not train, val or test")
        if rows.setdefault(found[0], (name, split)) != (name, split):
            raise InputError(f"{place}: {file} is listed again with another label or split")
    if unlisted := [image for image in images if image not in rows]:
        more = f" and {len(unlisted) - 1:,} more" if len(unlisted) > 1 else ""
        raise InputError(f"{table} has no row for {unlisted[0]}{more}; add the rows or move the images away")
    splits: dict[str, list[tuple[str, str]]] = {}
    for image, (name, split) in rows.items():
        splits.setdefault(split, []).append((image, name))
    catalog = catalog_of(table.parent, splits, f"labels in {table.name}")
    return replace(catalog, scheme="table" if has_splits else "folders"), numbers


def _rows(table: Path) -> list[TableRow]:
    """File, class, number and split. Two columns of which the first holds file names need no header."""
    for separator in SEPARATORS:
        rows = read_rows(table, separator)
        if rows and all(len(cells) == 2 and cells[0].lower().endswith(SUFFIXES) for _, cells in rows):
            return [(place, [*cells, "", ""]) for place, cells in rows]
    return read_columns(table, _FILE, _CLASS, optional=(_NUMBER, _SPLIT))


def _folder_split(image: str) -> str | None:
    return next(filter(None, map(split_name, image.split("/")[:-1])), None)


def _meant(file: str, spellings: dict[str, list[str]]) -> list[str]:
    """The images that a row could mean. An absolute path may date from before the folder was moved."""
    parts = file.replace("\\", "/").removeprefix("./").split("/")
    absolute = re.fullmatch(r"([A-Za-z]:)?", parts[0])
    for start in range(len(parts) if absolute else 1):
        written = "/".join(parts[start:])
        if found := spellings.get(_folded(written)):
            return [written] if written in found else found
    return []


def _spellings(images: list[str]) -> dict[str, list[str]]:
    """The images that each way of writing one could mean: with fewer folders, or without the extension."""
    spellings: dict[str, list[str]] = {}
    for image in images:
        parts = _folded(image).split("/")
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            for spelling in (tail, tail.rpartition(".")[0]):
                spellings.setdefault(spelling, []).append(image)
    return spellings


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
