"""Any two attacks on the same victim and images, compared image by image."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from blindside.reporting.content import WHITE_BOX, Section, decimal
from blindside.reporting.intervals import Scores, interval
from blindside.reporting.rates import TITLES
from blindside.reporting.study import Study, headline

TEXT = (
    "Comparing image by image is sharper than asking whether two intervals overlap. The interval holds "
    "for these runs: it does not cover other seeds, or the choice of a pair from many."
)


class Difference(NamedTuple):
    """The first attack's rate minus the second's, and its interval."""

    rate: str
    shared_targets: int
    first_value: float
    second_value: float
    difference: float
    low: float
    high: float


def difference(first: pd.Series, second: pd.Series, scores: Callable[..., Scores]) -> Difference:
    """Targeted success on the targets that both have, or else their harm. `scores` is `Study.scores`."""
    shared = frozenset(first.targets) & frozenset(second.targets)
    harm = "accuracy_drop" if first.accuracy_drop else "fooling_rate"
    rate = "targeted_success" if shared else harm
    one, other = scores(first.number, rate, shared), scores(second.number, rate, shared)
    # Both start from the same clean predictions, so even two drops differ by at most 100 on an image.
    low, high = interval(one - other, (-100, 100))
    return Difference(rate, len(shared), one.mean(), other.mean(), one.mean() - other.mean(), low, high)


def section(study: Study, results: pd.DataFrame) -> Section:
    found, lines = Section("Compare two attacks", TEXT), []
    # Victim by victim, with untargeted attacks first. The headline budget then moves to the front.
    ordered = results.sort_values(["victim", "goal"], ascending=[True, False])
    contests = ordered.groupby(["victim", "defense", "eps"], sort=False, observed=True)
    main = headline(results).index
    for (victim, defense, eps), own in sorted(contests, key=lambda contest: contest[1].index[0] not in main):
        if len(own) == 1:
            continue
        rivals = list(own.itertuples())
        names, scores = list(map(_name, rivals)), cache(study.scores)  # each attack is in many pairs
        pairs = {
            (i, j): difference(rivals[i], rivals[j], scores) for i, j in combinations(range(len(own)), 2)
        }
        setting = {"split": rivals[0].split, "victim": victim, "defense": defense, "eps": eps}
        lines += [setting | {"first": names[i], "second": names[j]} | pairs[i, j]._asdict() for i, j in pairs]
        found.pairs.append(
            {
                "name": ", ".join(filter(None, [victim, f"{eps}/255", defense])),
                "attacks": names,
                "chosen": _chosen(rivals),
                "pairs": {f"{i},{j}": _shown(pairs[i, j], i, j) for i, j in pairs},
            }
        )
    found.sheets["all-pairs"] = pd.DataFrame(lines)
    return found


def _chosen(rivals: list[pd.Series]) -> list[int]:
    """The pair that the page opens with: the two strongest, with the same goal if there are two."""
    alike = [index for index, result in enumerate(rivals) if result.goal == rivals[0].goal]
    offered = alike if len(alike) > 1 else range(len(rivals))
    return sorted(offered, key=lambda i: (rivals[i].is_transfer, rivals[i].success), reverse=True)[:2]


def _shown(found: Difference, first: int, second: int) -> list[object]:
    """What `pairs.js` shows. Figures go as text, so that they are rounded as in the tables."""
    rate, targets, *figures = found
    stronger = None
    if not found.low <= 0 <= found.high:
        stronger = first if found.low > 0 else second
    return [TITLES[rate].lower(), targets, stronger, *map(decimal, figures)]


def _name(result: pd.Series) -> str:
    name = result.attack
    if result.goal == "targeted" and "targeted" not in name.lower().replace("untargeted", ""):
        name += ", targeted"
    return f"{name} {WHITE_BOX}white-box" if result.white_box else name
