"""Any two attacks on the same victim and images, compared image by image."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import pandas as pd

from blindside.reporting.content import WHITE_BOX, Section, decimal
from blindside.reporting.intervals import Scores, interval
from blindside.reporting.rates import TITLES, grouped, mean_rate, target_of
from blindside.reporting.study import ImageSet, Result, headline


@dataclass(frozen=True)
class Difference:
    """The first attack's rate minus the second's. `targets` counts those that the two were compared on."""

    rate: str
    targets: int
    first: float
    second: float
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.first - self.second


@dataclass(frozen=True)
class Rivals:
    """The attacks that met one victim, defence and budget, and their differences by position."""

    results: list[Result]
    differences: dict[tuple[int, int], Difference]


def _scores(result: Result, rate: str, targets: frozenset[str]) -> Scores:
    """Each image's score over these targets or, given none, over all rows."""
    return mean_rate([row for row in result.rows if not targets or target_of(row) in targets], rate).scores


def difference(
    first: Result, second: Result, scores: Callable[[Result, str, frozenset[str]], Scores] = _scores
) -> Difference:
    """Targeted success on the targets that both have; failing that, the harm that each does."""
    shared = frozenset(first.targets) & frozenset(second.targets)
    harm = "accuracy_drop" if first.labelled else "fooling_rate"
    rate = "targeted_success" if shared else harm
    one, other = scores(first, rate, shared), scores(second, rate, shared)
    # Both start from the same clean predictions, so even two drops differ by at most 100 on an image.
    return Difference(rate, len(shared), one.mean(), other.mean(), *interval(one - other, (-100, 100)))


def compare(images: ImageSet) -> list[Rivals]:
    """All rivals on a set of images, those at the headline budget first."""
    found = []
    for own in images.by_victim(sorted(images.results, key=lambda result: result.targeted)).values():
        for results in grouped(own, lambda result: (result.defense, result.eps)).values():
            scores = cache(_scores)  # each attack is in many pairs
            pairs = combinations(range(len(results)), 2)
            if differences := {(i, j): difference(results[i], results[j], scores) for i, j in pairs}:
                found.append(Rivals(results, differences))
    main = set(headline(images.results))
    return sorted(found, key=lambda rivals: rivals.results[0] not in main)


def section(compared: list[Rivals]) -> Section:
    text = (
        "Comparing image by image is sharper than asking whether two intervals overlap. The interval holds "
        "for these runs: it does not cover other seeds, or the choice of a pair from many."
    )
    return Section("Compare two attacks", text, pairs=[_picker(rivals) for rivals in compared])


def sheet(compared: Mapping[ImageSet, list[Rivals]]) -> pd.DataFrame:
    """Every pair, one to a line."""
    return pd.DataFrame(
        {
            "split": images.name,
            "victim": rivals.results[i].victim,
            "defense": rivals.results[i].defense,
            "eps": rivals.results[i].eps,
            "first": _name(rivals.results[i]),
            "second": _name(rivals.results[j]),
            "rate": found.rate,
            "shared_targets": found.targets,
            "first_value": found.first,
            "second_value": found.second,
            "difference": found.value,
            "low": found.low,
            "high": found.high,
        }
        for images, all_rivals in compared.items()
        for rivals in all_rivals
        for (i, j), found in rivals.differences.items()
    )


def _picker(rivals: Rivals) -> dict[str, object]:
    """What `pairs.js` shows. Figures go as text, so that they are rounded as in the tables."""
    results = rivals.results
    alike = [index for index, result in enumerate(results) if result.targeted == results[0].targeted]
    offered = alike if len(alike) > 1 else range(len(results))
    ranked = sorted(offered, key=lambda i: (results[i].is_transfer, results[i].success), reverse=True)
    pairs = {}
    for (i, j), found in rivals.differences.items():
        stronger = None
        if not found.low <= 0 <= found.high:
            stronger = i if found.low > 0 else j
        figures = map(decimal, (found.first, found.second, found.value, found.low, found.high))
        pairs[f"{i},{j}"] = [TITLES[found.rate].lower(), found.targets, stronger, *figures]
    return {
        "name": ", ".join(filter(None, [results[0].victim, f"{results[0].eps}/255", results[0].defense])),
        "attacks": list(map(_name, results)),
        "chosen": ranked[:2],
        "pairs": pairs,
    }


def _name(result: Result) -> str:
    name = result.attack
    if result.targeted and "targeted" not in name.lower().replace("untargeted", ""):
        name += ", targeted"
    return f"{name} {WHITE_BOX}white-box" if result.white_box else name
