"""What a report says, apart from any file format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from blindside.reporting.rates import Estimate

WHITE_BOX = "†"


@dataclass(frozen=True)
class Label:
    """Text with a smaller remark."""

    text: str
    remark: str = ""


@dataclass(frozen=True)
class Value:
    """A measured rate, the figure that a paper gives for it, or both."""

    estimate: Estimate | None
    remark: str = ""
    quoted: float | None = None

    @property
    def figure(self) -> str:
        if self.estimate is None:
            return ""
        return marked(decimal(self.estimate.value), self.estimate.white_box)

    @property
    def interval(self) -> str:
        if self.estimate is None or self.estimate.low is None or self.estimate.high is None:
            return ""
        return f"{decimal(self.estimate.low)} to {decimal(self.estimate.high)}"

    @property
    def remarks(self) -> list[str]:
        remarks = [self.remark]
        if self.estimate and (spread := self.estimate.spread) is not None:
            told = "SD < 0.1" if decimal(spread) == "0.0" else f"SD {decimal(spread)}"
            remarks.append(f"{self.estimate.seeds} seeds, {told if spread > 1e-9 else 'all equal'}")
        return list(filter(None, remarks))


class Precise(float):
    """A number that is printed with three decimals, not one."""


Entry = str | int | float | Label | Value | None


@dataclass
class Table:
    """`name` becomes the file's. A folded table is closed on the page until the reader opens it."""

    name: str
    title: str
    header: list[str]
    rows: list[list[Entry]]
    notes: list[str] = field(default_factory=list)
    folded: bool = False

    def __post_init__(self) -> None:
        found = [one.estimate for row in self.rows for one in row if isinstance(one, Value) and one.estimate]
        notes = []
        if any(one.low is not None for one in found):
            notes.append("Ranges are 95% intervals over images.")
        if any(one.seeds == 1 for one in found):
            notes.append("One seed unless stated." if any(one.seeds > 1 for one in found) else "One seed.")
        if any(one.white_box for one in found):
            notes.append(
                f"{WHITE_BOX}\N{NO-BREAK SPACE}White-box: the attacker had this model. Left out of means."
            )
        self.notes = [*filter(None, self.notes), *notes]

    @classmethod
    def of(cls, name: str, title: str, lines: Sequence[Mapping[str, Entry]], notes: list[str]) -> Self:
        """From each row's entries by heading. A column that has no entry is left out."""
        header = [heading for heading in lines[0] if any(line[heading] is not None for line in lines)]
        return cls(name, title, header, [[line[heading] for heading in header] for line in lines], notes)

    def numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Value | int | float) for row in self.rows)


@dataclass
class Figure:
    name: str
    title: str
    svg: str
    pdf: bytes
    caption: str = ""


@dataclass(frozen=True)
class Prediction:
    victim: str
    clean: str
    adversarial: str
    fooled: bool


@dataclass(frozen=True)
class Example:
    """Three data URIs: the clean image, its perturbation and the adversarial image."""

    file: str
    label: str
    pictures: Sequence[str]
    predictions: list[Prediction]


@dataclass(frozen=True)
class Gallery:
    """One attack's examples."""

    title: str
    examples: Sequence[Example]


@dataclass
class Section:
    """A part of the page, which is left out if it has nothing to show.

    Attributes:
        pairs: The data behind the pickers of the paired comparison.
        sheets: Tables too long to typeset, by name. All chapters' are joined, and written only as CSV.
    """

    title: str
    text: str = ""
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)
    pairs: list[dict[str, object]] = field(default_factory=list)
    sheets: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.figures or self.tables or self.galleries or self.pairs)


@dataclass
class Chapter:
    """Sections that belong together. The title is empty where they need no common heading."""

    sections: list[Section]
    title: str = ""
    summary: str = ""


def decimal(value: float) -> str:
    """A rate as every page, table and terminal prints it, with a true minus sign and no negative zero.

    It is first rounded as `results.csv` stores it, so that the way in which it was summed cannot tip a tie.
    """
    places = 3 if isinstance(value, Precise) else 1
    return f"{round(float(value), 4):z.{places}f}".replace("-", "−")


def marked(text: str, white_box: bool) -> str:
    return text + WHITE_BOX if white_box else text
