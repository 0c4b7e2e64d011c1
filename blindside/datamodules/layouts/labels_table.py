"""Tables that give each image's class and, optionally, its split."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from blindside.core.classes import name_key
from blindside.core.files import unguarded
from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.images import SUFFIXES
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
# A heading with one of these words says something about a picture other than its class.
_ATTRIBUTE = re.compile(
    r"(width|height|size|byte|format|channel|hash|url|link|source|site|folder|batch|fold|credit|author"
    r"|photographer|owner|licen[cs]e|copyright|date|time|timestamp|year|title|caption|text|prompt"
    r"|description|note|comment|epoch|step|lr|loss)s?"
)
# What spreadsheets, pandas, R and SQL write for a missing value.
_NO_VALUE = re.compile(r"|NA|<NA>|(?i:nan|-?inf|null|#?n/a)|#[A-Z/0]+[!?]")

# The samples, and each class's number where the tables give one.
Labels = tuple[Catalog, dict[str, int]]


@dataclass(frozen=True)
class TableOptions:
    """The datamodule's options of these names."""

    table: str | None = None
    image_column: str | None = None
    label_column: str | None = None


def has_usual_name(path: Path) -> bool:
    """Whether it is called as tables of labels are."""
    usual = r"(train|val|valid|validation|test)?(labels|metadata)?"
    return path.name == ROBOFLOW or re.fullmatch(usual, letters(path.stem)) is not None


class LabelsTable:
    """One table, and which of its columns is which.

    Attributes:
        split: The split in its name, as in `train.csv` or `trainLabels.csv`.
        naming: The columns that name images, going by the first rows.
        image: The column of images, if that is clear.
        labels: The column of classes, or a column of 0 and 1 for each class. Empty if that is not clear.
        is_one_hot: Whether it is the latter.
        is_guess: Whether nothing in the headings says that those are labels.
    """

    def __init__(self, path: Path, options: TableOptions, images: ImageIndex) -> None:
        self.path, self.images = path, images
        self.split = split_name(re.sub("labels?|metadata", "", letters(path.stem)))
        self._prefix = images.prefix(path.parent)
        is_roboflow = path.name == ROBOFLOW and not options.label_column  # a class may be called `target`
        image, label, split = map(
            str.split, ("filename", "", "") if is_roboflow else (_IMAGE, _CLASS, _SPLIT)
        )
        image = [options.image_column] if options.image_column else image
        wanted = [options.label_column] if options.label_column else label
        self.cells = cells = read_table(path, image, wanted)
        self._columns = dict(cells.items())  # where a heading occurs twice, `cells` would give both
        self.naming = [name for name, column in self._columns.items() if self._names_images(column)]
        self.image = find_column(path, cells, image)
        if not options.image_column:
            self.image = self._likely_image(self.image)
        filled = cells.loc[:, (cells != "").any()]
        self._splits = find_column(path, filled, split)
        self._others = others = [name for name in cells if name not in (self.image, self._splits)]
        named = find_column(path, filled, wanted) or find_column(path, cells, wanted)
        numbers = find_column(path, cells, _NUMBER.split())
        is_usual = named and named == find_column(path, filled, label)
        self._numbers = numbers if is_usual and numbers != named else None
        self.is_guess, self.is_one_hot = not (named or is_roboflow), False
        if named or options.label_column:
            self.labels = [named] if named else []
        elif len(others) == 1 and not is_roboflow:  # as in Kaggle's `id,breed`
            is_for_labels = options.table or (has_usual_name(path) and not self._is_metadata)
            self.labels = self._possible_labels() if is_for_labels else []
        else:
            marks = {name: _marks(self._columns[name]).notna() for name in others}
            self.is_one_hot = is_roboflow or all(marked.all() for marked in marks.values())
            self.labels = [name for name in others if marks[name].any()] if self.is_one_hot else []

    @property
    def only_describes(self) -> bool:
        """Whether it is a dataset's metadata with nothing but captions, sizes and the like."""
        is_metadata = self._is_metadata or self.path.suffix.lower() == ".jsonl"
        return is_metadata and bool(self.naming) and not (self.labels or self._possible_labels())

    @property
    def _is_metadata(self) -> bool:
        return self.path.stem.lower() == "metadata"

    def find(self, file: str, split: str | None = None) -> list[str]:
        """The images that a row could mean."""
        return self.images.find(file, self._prefix, split or self.split)

    def class_columns(self) -> list[Iterable[tuple[str, str]]]:
        """Each row's file and class, in each way that the table could be meant."""
        files = self.naming[0] if self.naming and self.image not in self.naming else self.image
        if self.cells.empty and has_usual_name(self.path):
            raise self._no_rows()
        if not files or (self.is_guess and not self.naming):
            return []
        if self.labels:
            columns = [self._classes()]
        else:  # a class has several images, and there are several classes
            columns = [self._columns[name] for name in self._possible_labels()]
            columns = [column for column in columns if 1 < column.nunique() < len(column)]
        return [zip(self._columns[files], map(unguarded, column), strict=True) for column in columns]

    def rows(self) -> Iterator[tuple[int, str, str, str, str | None]]:
        """Each row's line, file, class, number and split."""
        cells = self.cells
        if cells.empty:
            raise self._no_rows()
        if not (self.image and self.labels):
            kind, columns = "label" if self.image else "image", ", ".join(map(repr, cells))
            raise InputError(f"{self.path} has the columns {columns}; choose one as `data.{kind}_column`")
        names = map(unguarded, self._classes())
        numbers = cells[self._numbers] if self._numbers else [""] * len(cells)
        splits = cells[self._splits] if self._splits else [None] * len(cells)
        return zip(cells.index, self._columns[self.image], names, numbers, splits, strict=True)

    def _no_rows(self) -> InputError:
        return InputError(f"{self.path} has no rows; fill it in or delete it")

    def _classes(self) -> pd.Series:
        if not self.is_one_hot:
            return self._columns[self.labels[0]]
        marked = self.cells[self.labels].apply(_marks)
        for line in self.cells.index[marked.sum(axis=1) != 1]:
            raise InputError(f"{self.path}, line {line}: exactly one class must be marked with 1")
        return marked.idxmax(axis=1)

    def _names_images(self, column: pd.Series) -> bool:
        values = set(column.head(100))
        return 2 * sum(bool(self.find(value)) for value in values) > len(values)

    def _likely_image(self, headed: str | None) -> str | None:
        if headed is None:
            return self.naming[0] if len(self.naming) == 1 else None
        if letters(headed) == "id" and headed in self.naming:  # it may only count the rows
            first = [self._columns[name].head(100) for name in self.naming]
            files = [
                list(map(self.find, cells)) for cells in first if cells.iloc[0].lower().endswith(SUFFIXES)
            ]
            if files and list(map(self.find, self._columns[headed].head(100))) not in files:
                return None
        return headed

    def _possible_labels(self) -> list[str]:
        """The columns that could hold classes. Measurements and captions have too many values for that."""
        most = max(10, len(self.cells) / 2)
        columns = {name: self._columns[name] for name in self._others if not _is_attribute(name)}
        return [name for name, cells in columns.items() if 0 < cells[cells != ""].nunique() <= most]


def _is_attribute(heading: str) -> bool:
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", heading)]
    return any(map(_ATTRIBUTE.fullmatch, words)) and not re.search("class|label", heading.lower())


def _marks(column: pd.Series) -> pd.Series:
    """The cells as 0 and 1, and NaN where they are neither."""
    marks = {cell: {"true": 1, "false": 0}.get(cell.lower(), whole_number(cell)) for cell in column.unique()}
    return column.map({cell: mark for cell, mark in marks.items() if mark in (0, 1)})


def read_labels(tables: Sequence[LabelsTable], test_count: int) -> Labels:
    """Each row must name one image, and each image have a row, except a competition's `test_count` images."""
    images = tables[0].images
    one_hot = list(dict.fromkeys(name for table in tables if table.is_one_hot for name in table.labels))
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
