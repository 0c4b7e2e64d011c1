"""The rates of the results table image by image, and their means over targets, seeds and victims."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TypeVar

import numpy as np

from blindside.reporting.intervals import Scores, interval
from blindside.runs.results import Row

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

TITLES = {
    "clean_accuracy": "Clean accuracy",
    "adversarial_accuracy": "Adversarial accuracy",
    "accuracy_drop": "Accuracy drop",
    "fooling_rate": "Fooling rate",
    "targeted_success": "Targeted success",
}
MEANINGS = {
    "clean_accuracy": "Share of clean images classified correctly.",
    "adversarial_accuracy": "Share of images still classified correctly under attack.",
    "accuracy_drop": "Clean minus adversarial accuracy, in percentage points. It may be negative.",
    "fooling_rate": "Share of images whose prediction changed.",
    "targeted_success": "Share of images predicted as the target, those that belong to it included.",
}


@dataclass(frozen=True)
class Estimate:
    """A rate in percent. `spread` is the standard deviation over seeds, and None for one seed."""

    value: float
    low: float | None = None
    high: float | None = None
    seeds: int = 1
    spread: float | None = None
    white_box: bool = False


@dataclass(frozen=True)
class MeanRate:
    """One rate, averaged over rows on the same images.

    Attributes:
        scores: What each image adds to the rate, which is their mean.
        by_seed: The rate under each seed that all of the rows' targets have.
    """

    rate: str
    scores: Scores
    by_seed: dict[int, float]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def title(rate: str) -> str:
    return f"{TITLES[rate]} ({'points' if rate == 'accuracy_drop' else '%'})"


def applies(rate: str, row: Row) -> bool:
    return row.get(rate) is not None


def bounds(rate: str) -> tuple[float, float]:
    return (-100 if rate == "accuracy_drop" else 0), 100


def target_of(row: Row) -> str:
    """The name of the class that a row aims at; empty if it is untargeted."""
    return "" if row["target"] is None else row["target_name"] or str(row["target"])


def mean_rate(rows: Iterable[Row], rate: str) -> MeanRate:
    """Each target weighs the same, and so does each of its seeds."""
    targets = grouped(rows, target_of).values()
    total, means = np.zeros(1), []
    for aimed in targets:
        seeds = grouped(aimed, lambda row: row["seed"])
        scores = {seed: _mean([_per_image(row, rate) for row in reruns]) for seed, reruns in seeds.items()}
        total = total + _mean(list(scores.values()))
        means.append({seed: float(one.mean()) for seed, one in scores.items()})
    return MeanRate(rate, total / len(targets), _shared_seeds(means))


def estimate(parts: Sequence[MeanRate], same_images: bool = True, white_box: bool = False) -> Estimate:
    """The mean of several. An image's scores are averaged first, so an interval needs one split."""
    low = high = None
    if same_images:
        low, high = interval(_mean([part.scores for part in parts]), bounds(parts[0].rate))
    value = fmean(float(part.scores.mean()) for part in parts)
    seeds = list(_shared_seeds([part.by_seed for part in parts]).values())
    spread = stdev(seeds) if len(seeds) > 1 else None
    return Estimate(value, low, high, max(len(seeds), 1), spread, white_box)


def _per_image(row: Row, rate: str) -> Scores:
    """What each image adds to a rate: 0, 100 or, for the drop, −100."""
    match rate:
        case "clean_accuracy":
            return 100.0 * (row["clean_predictions"] == row["true_labels"])
        case "adversarial_accuracy":
            return 100.0 * (row["adversarial_predictions"] == row["true_labels"])
        case "accuracy_drop":
            return _per_image(row, "clean_accuracy") - _per_image(row, "adversarial_accuracy")
        case "fooling_rate":
            return 100.0 * (row["adversarial_predictions"] != row["clean_predictions"])
        case _:
            return 100.0 * (row["adversarial_predictions"] == row["target"])


def _shared_seeds(parts: list[dict[int, float]]) -> dict[int, float]:
    """The mean for each seed that every part has. Any other would pass a gap between parts off as spread."""
    shared = [seed for seed in parts[0] if all(seed in part for part in parts)]
    return {seed: fmean(part[seed] for part in parts) for seed in shared}


def _mean(scores: list[Scores]) -> Scores:
    return np.mean(scores, axis=0) if len(scores) > 1 else scores[0]
