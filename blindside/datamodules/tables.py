"""Reading the lists and tables that come with datasets, also after a spreadsheet has saved them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from blindside.core.reading import parse_json, read_lines, read_text, reading
from blindside.datamodules.images import SUFFIXES
from blindside.errors import InputError

TABLES = (".csv", ".tsv", ".jsonl")
SPREADSHEETS = (".xlsx", ".xls", ".ods")
OTHER_TABLES = (*SPREADSHEETS, "labels.txt", "labels.json")
SEPARATORS = "\t;|,"
SPARE_COLUMNS = 16  # beyond the header's, where spreadsheets leave empty cells


def letters(text: str) -> str:
    """What survives renaming: `Oxford_Pets`, `oxford-pets` and `OxfordPets` are all `oxfordpets`."""
    return re.sub(r"[\W_]", "", text.casefold())


def read_listed(path: Path, pattern: str, example: str) -> list[str]:
    """The first field of each line of a split list, which must match `pattern` and occur once."""
    fields: dict[str, None] = {}
    for line in read_lines(path):
        field = re.split(r"[\s,;]", line)[0]
        if not re.fullmatch(pattern, field):
            raise InputError(f"{path}: the line {line!r} does not start with a name like {example}")
        if field in fields:
            raise InputError(f"{path}: {field} is listed twice")
        fields[field] = None
    if not fields:
        raise InputError(f"{path} lists no images")
    return list(fields)


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    with reading(path, "a MATLAB file"):
        return loadmat(path, squeeze_me=True)


def read_table(path: Path, *wanted: Sequence[str]) -> pd.DataFrame:
    """The cells as stripped text, indexed by line. Each of `wanted` lists the headings of one column."""
    if path.suffix.lower() in (*SPREADSHEETS, ".json"):
        raise InputError(f"{path} may hold labels; save them as CSV")
    lines = read_text(path).split("\n")
    with reading(path, "a table"):
        return (
            _json_lines(path, lines) if path.suffix.lower() == ".jsonl" else _separated(path, lines, wanted)
        )


def _json_lines(path: Path, lines: list[str]) -> pd.DataFrame:
    records = {at: parse_json(line, f"{path}, line {at}") for at, line in enumerate(lines, 1) if line.strip()}
    cells = pd.DataFrame(list(records.values()), list(records), dtype=object).rename(columns=str)
    return cells.fillna("").map(lambda cell: "" if isinstance(cell, list | dict) else str(cell).strip())


def _separated(path: Path, lines: list[str], wanted: Sequence[Sequence[str]]) -> pd.DataFrame:
    separators = f"{SEPARATORS} " if path.suffix.lower() == ".txt" else SEPARATORS
    at, separator, header = _find_header(lines, wanted, separators)
    text = io.StringIO("\n" * at + "\n".join(lines[at:]) + "\n")
    options = {"dtype": str, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    cells = pd.read_csv(text, sep=separator, names=range(len(header) + SPARE_COLUMNS), **options)
    cells = cells.loc[:, (cells != "").any() | (cells.columns < len(header))]
    heights = 1 + cells.apply(lambda column: column.str.count("\n")).sum(axis=1)  # a cell can span lines
    cells = cells.set_axis(heights.cumsum()).apply(lambda column: column.str.strip())
    cells = cells[(cells != "").any(axis=1)]
    for line in cells.index[(cells.iloc[:, len(header) :] != "").any(axis=1)]:
        raise InputError(
            f"{path}, line {line}: more cells than the header; put quotes around text with {separator!r}"
        )
    if _starts_with_image(header):  # then it is no header
        header = ["path", *(map(str, range(2, len(header) + 1)) if any(header[2:]) else ["label"])]
    cells = cells.iloc[:, : len(header)].set_axis(header, axis=1)
    return cells.loc[(cells != header).any(axis=1), cells.columns != ""]


def _find_header(
    lines: list[str], wanted: Sequence[Sequence[str]], separators: str
) -> tuple[int, str, list[str]]:
    """The first line and separator that give most of the wanted headings, or else several cells."""
    best, found = (-1, 0), (0, ",", [""])
    for at, separator in product(range(min(len(lines), 100)), separators):
        row = [
            cell.strip() for cell in next(csv.reader([lines[at]], delimiter=separator, skipinitialspace=True))
        ]
        headings = set(map(letters, row))
        score = (
            sum(not headings.isdisjoint(map(letters, names)) for names in wanted),
            min(2, sum(map(bool, row))),
        )
        if row and score > best:
            best, found = score, (at, separator, row)
        if _starts_with_image(row):
            break
    return found


def _starts_with_image(row: list[str]) -> bool:
    return len(row) > 1 and row[0].lower().endswith(SUFFIXES) and not re.search(r"[\t;|]", row[0])


def find_column(path: Path, cells: pd.DataFrame, headings: Sequence[str]) -> str | None:
    """The table's own spelling of the first of these headings that it has."""
    for heading in headings:
        found = [name for name in cells if letters(name) == letters(heading)]
        if len(found) > 1:
            raise InputError(f"{path}: two columns are called {heading}; rename one")
        if found:
            return found[0]
    return None


def read_columns(path: Path, *headings: str, optional: str = "") -> Iterator[tuple[str, ...]]:
    """Each row's place, such as `images.csv, line 7`, and its cells. An `optional` one may be empty."""
    cells = read_table(path, *([heading] for heading in headings))
    columns = [find_column(path, cells, [heading]) for heading in (*headings, optional)]
    if None in columns[:-1]:
        raise InputError(f"{path} needs a header row with the columns {' and '.join(headings)}")
    places = (f"{path}, line {line}" for line in cells.index)
    return zip(places, *(cells[name] if name else [""] * len(cells) for name in columns), strict=True)


def whole_number(text: str) -> int | None:
    """The value of `7`, `007`, `7.0` or NumPy's `7.0e+00`. `1.000` could be a thousand, so it has none."""
    if not re.fullmatch(r"\d{1,9}([.,]00?|(\.\d+)?[eE]\+0\d)?", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() else None
