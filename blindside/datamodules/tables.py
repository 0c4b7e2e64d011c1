"""Reading the lists and tables that come with datasets, also after a spreadsheet has saved them."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blindside.core.reading import read_lines, read_text, reading
from blindside.errors import InputError

SEPARATORS = ",;\t|"

# A row's place for error messages, such as `labels.csv, line 7`, and its cells.
TableRow = tuple[str, list[str]]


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


def read_rows(path: Path, separator: str) -> list[TableRow]:
    """The rows that are not empty, with their cells stripped."""
    reader = csv.reader(io.StringIO(read_text(path)), delimiter=separator, skipinitialspace=True)
    with reading(path, "a table"):
        rows = [(f"{path}, line {reader.line_num}", [cell.strip() for cell in row]) for row in reader]
    return [(place, cells) for place, cells in rows if any(cells)]


def read_columns(
    path: Path, *columns: Sequence[str], optional: Sequence[Sequence[str]] = ()
) -> list[TableRow]:
    """The cells of some columns, each given by the headings that it may have, best first.

    The header is the first row that has them all, which also settles the separator and skips any title.
    The `optional` columns come last, and are empty if the table lacks them.
    """
    for separator in SEPARATORS:
        rows = read_rows(path, separator)
        for at, (place, header) in enumerate(rows):
            headings = [letters(cell) for cell in header]
            found = [
                [letters(name) for name in names if letters(name) in headings]
                for names in (*columns, *optional)
            ]
            if not all(found[: len(columns)]):
                continue
            for names in filter(None, found):
                if headings.count(names[0]) > 1:
                    raise InputError(f"{place}: two columns are called {names[0]}")
            table = []
            for place, cells in rows[at + 1 :]:
                if any(cells[len(header) :]):
                    raise InputError(
                        f"{place}: more cells than the header; put quotes around text with {separator!r}"
                    )
                named = dict(zip(headings, cells, strict=False))
                if cells != header:
                    table.append((place, [named.get(names[0], "") if names else "" for names in found]))
            return table
    wanted = " and ".join(names[0] for names in columns)
    raise InputError(f"{path} needs a header row with the columns {wanted}")


def whole_number(text: str) -> int | None:
    """The value of `7`, `007`, `7.0` or NumPy's `7.0e+00`. `1.000` could be a thousand, so it has none."""
    if not re.fullmatch(r"\d{1,9}([.,]00?|(\.\d+)?[eE]\+0\d)?", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() else None
