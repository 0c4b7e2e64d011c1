"""The rates of the results table image by image, and their means over seeds, targets and victims."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blindside.reporting.intervals import Scores, interval

DIGITS = 12  # a weighted sum is rounded to these, so that a mean of equal numbers equals them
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


class Trial(NamedTuple):
    """The `trial` column: where a row stands among those that are averaged."""

    victim: tuple[str, str]  # its images and its name
    target: str
    seed: int


@dataclass(frozen=True)
class Estimate:
    """A rate in percent. `spread` is the standard deviation over seeds, and None for one seed."""

    value: float
    low: float | None = None
    high: float | None = None
    seeds: int = 1
    spread: float | None = None
    white_box: bool = False


def title(rate: str) -> str:
    return f"{TITLES[rate]} ({'points' if rate == 'accuracy_drop' else '%'})"


def bounds(rate: str) -> tuple[float, float]:
    return (-100 if rate == "accuracy_drop" else 0), 100


def image_scores(rows: pd.DataFrame, rate: str) -> Scores:
    """What each image adds to the rate of some of a study's rows, which are all on the same images."""
    pairs = zip(_weights(list(rows["trial"])), _per_image(rows, rate), strict=True)
    return np.round(sum(weight * scores for weight, scores in pairs), DIGITS)


def estimate(rows: pd.DataFrame, rate: str, white_box: bool = False) -> Estimate:
    """The mean rate of some of a study's rows. It has an interval if they are all on the same images."""
    if rate == "clean_accuracy":  # it owes nothing to the attack or its seeds
        rows, white_box = rows.drop_duplicates(["image_set", "victim_name"]), False
    trials, values = list(rows["trial"]), np.array([scores.mean() for scores in _per_image(rows, rate)])
    low = high = None
    if len(set(rows["image_set"])) == 1:
        low, high = interval(image_scores(rows, rate), bounds(rate))

    # A seed that some victim or target lacks would pass the gap between those off as spread.
    by_seed, everything = [], {(one.victim, one.target) for one in trials}
    for seed in {one.seed for one in trials}:
        own = [one for one in trials if one.seed == seed]
        if {(one.victim, one.target) for one in own} == everything:
            by_seed.append(float(_weights(own) @ values[[one.seed == seed for one in trials]]))
    spread = stdev(by_seed) if len(by_seed) > 1 else None
    value = round(float(_weights(trials) @ values), DIGITS)
    return Estimate(value, low, high, max(len(by_seed), 1), spread, white_box)


def _weights(trials: Sequence[Trial]) -> NDArray[np.float64]:
    """Each victim weighs the same. So does each of its targets, each seed of a target, and each rerun."""
    reruns = Counter(trials)
    seeds = Counter((one.victim, one.target) for one in reruns)
    targets = Counter(victim for victim, _ in seeds)
    shares = [targets[one.victim] * seeds[one.victim, one.target] * reruns[one] for one in trials]
    return 1 / (len(targets) * np.array(shares))


def _per_image(rows: pd.DataFrame, rate: str) -> Iterator[Scores]:
    """For each row, what each image adds to a rate: 0, 100 or, for the drop, −100."""
    columns = rows["clean_predictions"], rows["adversarial_predictions"], rows["true_labels"]
    targets = (
        one if own is None else own for one, own in zip(rows["target"], rows["image_targets"], strict=True)
    )
    for clean, adversarial, labels, target in zip(*columns, targets, strict=True):
        match rate:
            case "clean_accuracy":
                yield 100.0 * (clean == labels)
            case "adversarial_accuracy":
                yield 100.0 * (adversarial == labels)
            case "accuracy_drop":
                yield 100.0 * (clean == labels) - 100.0 * (adversarial == labels)
            case "fooling_rate":
                yield 100.0 * (adversarial != clean)
            case _:
                yield 100.0 * (adversarial == target)
