"""Published figures, to stand beside the measured ones."""

import csv
import math
from contextlib import suppress
from pathlib import Path

from blindside.errors import InputError

LAYOUT = "write the columns' labels on the first line, and each row's label before its figures, with commas"


def read_quoted(path: Path) -> dict[str, dict[str, float]]:
    """Figures by row and column. An empty cell has none."""
    try:
        lines = csv.reader(path.read_text("utf-8-sig").splitlines(), skipinitialspace=True)
        return _figures([cells for line in lines if any(cells := [text.strip() for text in line])])
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the quoted figures in {path}: {error}") from None


def _figures(lines: list[list[str]]) -> dict[str, dict[str, float]]:
    if len(lines) < 2 or len(lines[0]) < 2:
        raise ValueError(LAYOUT)
    columns = lines[0][1:]
    figures: dict[str, dict[str, float]] = {}
    for row, *texts in lines[1:]:
        if row in figures:
            raise ValueError(f"the row {row} is listed twice")
        if len(texts) != len(columns):
            raise ValueError(f"the row {row} has {len(texts)} cells for {len(columns)} columns")
        cells = zip(columns, texts, strict=True)
        figures[row] = {column: _number(text, f"{row}, {column}") for column, text in cells if text}
    return figures


def _number(text: str, place: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace("−", "-"))):  # the minus sign of a typeset paper
            return number
    raise ValueError(f"{text!r} at {place} is not a number: {LAYOUT}")
