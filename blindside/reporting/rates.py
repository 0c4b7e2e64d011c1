"""The rates of `records.Counts` image by image, and their means over targets, seeds and victims."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TypeVar

import numpy as np

from blindside.reporting.intervals import Scores, interval
from blindside.reporting.runs import Row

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


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def title(rate: str) -> str:
    return f"{TITLES[rate]} ({'points' if rate == 'accuracy_drop' else '%'})"


def applies(rate: str, row: Row) -> bool:
    if rate == "targeted_success":
        return row.target is not None
    return rate == "fooling_rate" or row.labels is not None


def bounds(rate: str) -> tuple[float, float]:
    return (-100 if rate == "accuracy_drop" else 0), 100


def per_image(row: Row, rate: str) -> Scores:
    """What each image adds to a rate: 0, 100 or, for the drop, −100. Their mean is the rate."""
    match rate:
        case "clean_accuracy":
            return 100.0 * (row.clean == row.labels)
        case "adversarial_accuracy":
            return 100.0 * (row.adversarial == row.labels)
        case "accuracy_drop":
            return per_image(row, "clean_accuracy") - per_image(row, "adversarial_accuracy")
        case "fooling_rate":
            return 100.0 * (row.adversarial != row.clean)
        case _:
            return 100.0 * (row.adversarial == row.target)


class Sample:
    """One rate of rows on the same images. Each target weighs the same, and each of its seeds."""

    def __init__(self, rows: Iterable[Row], rate: str) -> None:
        self.rate = rate
        self.by_target: dict[str, Scores] = {}
        means: list[dict[str, float]] = []
        for target, aimed in grouped(rows, lambda row: row.target_name).items():
            by_seed = {
                seed: _mean([per_image(row, rate) for row in reruns])
                for seed, reruns in grouped(aimed, lambda row: row["seed"]).items()
            }
            self.by_target[target] = _mean(list(by_seed.values()))
            means.append({seed: float(scores.mean()) for seed, scores in by_seed.items()})
        self.scores = _mean(list(self.by_target.values()))
        self.by_seed = _shared_seeds(means)


def estimate(samples: Sequence[Sample], same_images: bool = True, white_box: bool = False) -> Estimate:
    """The mean of samples. An image keeps all its scores when resampled, so the interval needs one split."""
    low = high = None
    if same_images:
        low, high = interval(_mean([sample.scores for sample in samples]), bounds(samples[0].rate))
    value = fmean(float(sample.scores.mean()) for sample in samples)
    seeds = list(_shared_seeds([sample.by_seed for sample in samples]).values())
    return Estimate(value, low, high, max(len(seeds), 1), stdev(seeds) if seeds[1:] else None, white_box)


def _shared_seeds(parts: list[dict[str, float]]) -> dict[str, float]:
    """The mean for each seed that every part has. Any other would pass a gap between parts off as spread."""
    shared = [seed for seed in parts[0] if all(seed in part for part in parts)]
    return {seed: fmean(part[seed] for part in parts) for seed in shared}


def _mean(scores: list[Scores]) -> Scores:
    return np.mean(scores, axis=0) if scores[1:] else scores[0]
