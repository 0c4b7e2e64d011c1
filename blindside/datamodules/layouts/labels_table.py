"""Tables that give each image's class and, optionally, its split."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from blindside.core.classes import name_key
from blindside.core.files import unguarded
from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.layouts.class_folders import split_name
from blindside.datamodules.layouts.image_index import ImageIndex, folder_split
from blindside.datamodules.tables import find_column, letters, read_table, whole_number
from blindside.errors import InputError

ROBOFLOW = "_classes.csv"
# The headings that a column may have, best first.
_IMAGE = "path filepath filename file image_path image_name image image_id img id name"
_CLASS = "class class_name label labels category target class_id"
_NUMBER = "label class_id label_id"
_SPLIT = "split subset set"
# What spreadsheets, pandas, R and SQL write for a missing value.
_NO_VALUE = re.compile(r"|NA|<NA>|(?i:nan|-?inf|null|#?n/a)|#[A-Z/0]+[!?]")


@dataclass(frozen=True)
class TableOptions:
    """The datamodule's options of these names."""

    table: str | None = None
    image_column: str | None = None
    label_column: str | None = None


class LabelsTable:
    """One table, and which of its columns is which.

    Attributes:
        split: The split in its name, as in `train.csv` or `trainLabels.csv`.
        naming: The columns that name images, going by the first rows.
        image: The column of images, if that is clear.
        labels: The column of classes, or a column of 0 and 1 for each class. Empty if that is not clear.
        is_guess: Whether nothing in the headings says that those are labels.
    """

    def __init__(self, path: Path, options: TableOptions, images: ImageIndex) -> None:
        self.path, self.images = path, images
        self.split = split_name(re.sub("labels?|metadata", "", letters(path.stem)))
        self._prefix = images.prefix(path.parent)
        is_roboflow = path.name == ROBOFLOW and not options.label_column  # a class may be called `target`
        usual = [
            heading.split() for heading in (("filename", "", "") if is_roboflow else (_IMAGE, _CLASS, _SPLIT))
        ]
        image = [options.image_column] if options.image_column else usual[0]
        label = [options.label_column] if options.label_column else usual[1]
        self.cells = cells = read_table(path, image, label)
        self.naming = [name for name, column in cells.head(100).items() if self._names_images(set(column))]
        self.image = find_column(path, cells, image)
        if not (self.image or options.image_column) and len(self.naming) == 1:
            self.image = self.naming[0]
        filled = cells.loc[:, (cells != "").any()]
        self._splits = find_column(path, filled, usual[2])
        self.others = [name for name in cells if name not in (self.image, self._splits)]
        named = find_column(path, filled, label) or find_column(path, cells, label)
        numbers = find_column(path, cells, _NUMBER.split())
        is_usual = named and named == find_column(path, filled, usual[1])
        self._numbers = numbers if is_usual and numbers != named else None
        self.is_guess = not (named or is_roboflow)
        if named or options.label_column:
            self.labels = [named] if named else []
        elif len(self.others) == 1:  # as in Kaggle's `id,breed`; but Hugging Face's is often a caption
            self.labels = [] if path.stem == "metadata" else self.others
        elif is_roboflow:
            self.labels = [name for name in self.others if _marks(cells[name]).notna().any()]
        else:
            is_one_hot = all(_marks(column).notna().all() for _, column in cells[self.others].items())
            self.labels = self.others if is_one_hot else []

    def find(self, file: str, split: str | None = None) -> list[str]:
        """The images that a row could mean."""
        return self.images.find(file, self._prefix, split or self.split)

    def rows(self) -> Iterator[tuple[int, str, str, str, str | None]]:
        """Each row's line, file, class, number and split."""
        cells = self.cells
        if cells.empty:
            raise InputError(f"{self.path} has no rows; fill it in or delete it")
        if not (self.image and self.labels):
            kind, columns = "label" if self.image else "image", ", ".join(map(repr, cells))
            raise InputError(f"{self.path} has the columns {columns}; choose one as `data.{kind}_column`")
        names = cells[self.labels[0]]
        if len(self.labels) > 1:
            marked = cells[self.labels].apply(_marks)
            for line in cells.index[marked.sum(axis=1) != 1]:
                raise InputError(f"{self.path}, line {line}: exactly one class must be marked with 1")
            names = marked.idxmax(axis=1)
        numbers = cells[self._numbers] if self._numbers else [""] * len(cells)
        splits = cells[self._splits] if self._splits else [None] * len(cells)
        return zip(cells.index, cells[self.image], map(unguarded, names), numbers, splits, strict=True)

    def _names_images(self, values: set[str]) -> bool:
        return 2 * sum(bool(self.find(value)) for value in values) > len(values)


def _marks(column: pd.Series) -> pd.Series:
    """The cells as 0 and 1, and NaN where they are neither."""
    marks = {cell: {"true": 1, "false": 0}.get(cell.lower(), whole_number(cell)) for cell in column.unique()}
    return column.map({cell: mark for cell, mark in marks.items() if mark in (0, 1)})


def read_labels(tables: Sequence[LabelsTable], test_count: int) -> tuple[Catalog, dict[str, int]]:
    """The samples, and each class's number where the tables give one.

    Every row must name one image. Every image must have a row, except a competition's test images, of which
    there are known to be `test_count`.
    """
    images = tables[0].images
    one_hot = list(dict.fromkeys(name for table in tables if len(table.labels) > 1 for name in table.labels))
    numbers = {name_key(name): number for number, name in enumerate(one_hot)}
    names: dict[int, str] = {}
    rows: dict[str, tuple[str, str | None]] = {}
    for table in tables:
        for line, file, name, label, written_split in table.rows():
            place, split = f"{table.path}, line {line}", table.split if len(tables) > 1 else None
            if written_split is not None and not (split := split_name(written_split)):
                raise InputError(f"{place}: the split {written_split!r} is not train, val or test")
            if len(found := table.find(file, split)) != 1:
                fault = (
                    f"could be {found[0]} or {found[1]}" if found else f"is not an image in {images.folder}"
                )
                raise InputError(f"{place}: {file!r} {fault}; correct it, or set `data.image_column`")
            if _NO_VALUE.fullmatch(name):
                raise InputError(f"{place}: {file} has no label, only {name!r}")
            if label and (number := whole_number(label)) is not None:
                key = name_key(name)
                if (numbers.setdefault(key, number), names.setdefault(number, key)) != (number, key):
                    raise InputError(
                        f"{place}: an earlier row pairs the label {label} or the class {name!r} differently; "
                        "correct it, or delete one of the two columns"
                    )
            if rows.setdefault(found[0], (name, split)) != (name, split):
                raise InputError(f"{place}: {file} is listed again with another label or split")
    if len(has_splits := {split is not None for _, split in rows.values()}) > 1:
        raise InputError(f"only some of the tables in {images.folder} have a split; choose with `data.table`")
    in_split_folders = all(map(folder_split, rows))
    splits: dict[str, list[tuple[str, str]]] = {}
    for image, (name, split) in rows.items():
        split = split or (folder_split(image) if in_split_folders else None)
        splits.setdefault(split or "all", []).append((image, name))
    layout = "labels in " + ", ".join(dict.fromkeys(table.path.name for table in tables))
    if unlisted := [image for image in images.paths if image not in rows]:
        if len(unlisted) != test_count and not images.is_test_folder(unlisted):
            more = f" and {len(unlisted) - 1:,} more" if len(unlisted) > 1 else ""
            raise InputError(
                f"{tables[0].path} has no row for {unlisted[0]}{more}; add the rows or move the images away"
            )
        layout += f", leaving out {len(unlisted):,} test images that have none"
    catalog = catalog_of(images.folder, splits, layout, one_hot)
    spellings: dict[str, str] = {}
    for key in map(name_key, catalog.classes):
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", key).rstrip("."), key)) != key:
            raise InputError(f"{tables[0].path} has the classes {other!r} and {key!r}; spell them alike")
    return replace(catalog, scheme="table" if True in has_splits else "folders"), numbers
