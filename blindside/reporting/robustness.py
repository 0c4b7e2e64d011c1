"""The paired tests behind an audit's verdict: attacks against noise, and one victim against another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from blindside.reporting.content import decimal
from blindside.reporting.intervals import Scores, interval
from blindside.runs.results import WORST_CASE


@dataclass(frozen=True)
class VictimComparison:
    """How many more points of worst-case accuracy the first victim keeps, as a mean over the budgets.

    A large budget may take both to 0, and then only the smaller ones can tell them apart.
    """

    first: str
    second: str
    difference: float
    low: float
    high: float
    more_robust: str | None

    def __str__(self) -> str:
        figures = f"{decimal(self.difference)} points more accuracy under attack, as a mean over the budgets"
        figures += f" (95% interval: {decimal(self.low)} to {decimal(self.high)})"
        if self.more_robust:
            return f"{self.first} is more robust than {self.second}. It keeps {figures}."
        doubt = f"These images do not show whether {self.first} or {self.second} is the more robust."
        return f"{doubt} The first keeps {figures}."


def beats_noise(worst_case: pd.Series, worst_noise: pd.Series) -> bool:
    """Whether the attacks leave clearly fewer images right than as many tries of noise, row against row."""
    return interval(_right(worst_noise) - _right(worst_case), (-100, 100))[0] > 0


def compare_victims(rows: pd.DataFrame, names: pd.Series) -> Iterator[VictimComparison]:
    """Each pair of one audit's victims, the one that keeps more first. `names` has one for each row."""
    is_worst_case = (rows["attack"] == WORST_CASE) & rows["targeted_success"].isna()
    kept = {
        name: np.mean([_right(row) for _, row in own.iterrows()], axis=0)
        for name, own in rows[is_worst_case].groupby(names[is_worst_case].to_numpy(), sort=False)
    }
    for first, second in combinations(sorted(kept, key=lambda name: -kept[name].mean()), 2):
        gaps = kept[first] - kept[second]
        low, high = interval(gaps, (-100, 100))
        yield VictimComparison(first, second, float(gaps.mean()), low, high, first if low > 0 else None)


def _right(row: pd.Series) -> Scores:
    return 100.0 * (row["adversarial_predictions"] == row["true_labels"])
