"""Images beside a table that gives each one's class and, optionally, its split."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.images import SUFFIXES, entries, walk
from blindside.datamodules.layouts.class_folders import SPLIT_NAMES, filled_folders, loose_images
from blindside.datamodules.tables import SEPARATORS, Row, letters, read_columns, read_rows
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
# What spreadsheets, pandas, R and SQL write for a missing value.
_NO_VALUE = r"|NA|<NA>|(?i:nan|-?inf|null|#?n/a)|#[A-Z/0]+[!?]"


def find_labels_table(folder: Path) -> Path | None:
    """`labels.csv`, or a table of any name where there are no class folders to give the labels."""
    tables = [
        folder / entry.name for entry in entries(folder) if entry.name.lower().endswith((".csv", ".tsv"))
    ]
    if named := [path for path in tables if path.stem.lower() == "labels"]:
        tables = named
    elif len(filled_folders(folder)) > 1 and not loose_images(folder):
        return None
    if tables[1:]:
        raise InputError(
            f"{tables[0]} and {tables[1].name} could both hold the labels; call only one labels.csv"
        )
    return tables[0] if tables else None


def read_labels_table(table: Path) -> Catalog:
    """Every row must name one image below the table's folder, and every image there must have a row."""
    images = list(walk(table.parent))
    spellings = _spellings(images)
    rows: dict[str, tuple[str, str]] = {}
    table_rows = _rows(table)
    has_splits = any(split for _, (_, _, split) in table_rows)
    for place, (file, name, split) in table_rows:
        written = file.replace("\\", "/").removeprefix("./").removeprefix(f"{table.parent.absolute()}/")
        found = spellings.get(_folded(written), [])
        if written in found:
            found = [written]
        if len(found) != 1:
            problem = f"could be {found[0]} or {found[1]}" if found else f"is not an image in {table.parent}"
            raise InputError(f"{place}: {file!r} {problem}")
        if re.fullmatch(_NO_VALUE, name):
            raise InputError(f"{place}: {file} has no label, only {name!r}")
        if has_splits and letters(split) not in SPLIT_NAMES:
            raise InputError(f"{place}: the split {split!r} is not train, val or test")
        row = (name, SPLIT_NAMES[letters(split)] if has_splits else "all")
        if rows.setdefault(found[0], row) != row:
            raise InputError(f"{place}: {file} is listed again with another label or split")
    if unlisted := [image for image in images if image not in rows]:
        more = f" and {len(unlisted) - 1:,} more" if unlisted[1:] else ""
        raise InputError(f"{table} has no row for {unlisted[0]}{more}; add the rows or move the images away")
    splits: dict[str, list[tuple[str, str]]] = {}
    for image, (name, split) in rows.items():
        splits.setdefault(split, []).append((image, name))
    return replace(catalog_of(table.parent, splits, f"labels in {table.name}"), scheme="table")


def _rows(table: Path) -> list[Row]:
    """File, class and split. Two columns of which the first holds file names need no header."""
    for separator in SEPARATORS:
        rows = read_rows(table, separator)
        if rows and all(len(cells) == 2 and cells[0].lower().endswith(SUFFIXES) for _, cells in rows):
            return [(place, [*cells, ""]) for place, cells in rows]
    return read_columns(table, _FILE, _CLASS, optional=("split", "subset", "set"))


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
