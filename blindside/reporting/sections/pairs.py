"""Any two attacks on the same victim and images, compared image by image."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from blindside.reporting.content import WHITE_BOX, Entry, Section, Table
from blindside.reporting.intervals import interval
from blindside.reporting.rates import TITLES, grouped
from blindside.reporting.study import Cell, Scene, headline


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
class Contest:
    """The attacks that met one victim, defence and budget, and their differences by position."""

    cells: list[Cell]
    differences: dict[tuple[int, int], Difference]


def difference(first: Cell, second: Cell) -> Difference:
    """Targeted success on the targets that both have; failing that, the harm that each does."""
    if shared := [target for target in first.targets if target in second.targets]:
        rate = "targeted_success"
        one, other = (
            np.mean([cell.sample(rate).by_target[name] for name in shared], 0) for cell in (first, second)
        )
    else:
        rate = "fooling_rate" if first.rows[0].labels is None else "accuracy_drop"
        one, other = first.sample(rate).scores, second.sample(rate).scores
    # Both start from the same clean predictions, so even two drops differ by at most 100 on an image.
    return Difference(rate, len(shared), one.mean(), other.mean(), *interval(one - other, (-100, 100)))


def compare(scene: Scene) -> list[Contest]:
    """The contests of a scene, those at the headline budget first."""
    main = set(headline(scene.cells))
    contests = []
    for own in scene.by_victim(sorted(scene.cells, key=lambda cell: cell.targeted)).values():
        for cells in grouped(own, lambda cell: (cell.defense, cell.eps)).values():
            if pairs := list(combinations(range(len(cells)), 2)):
                contests.append(Contest(cells, {(i, j): difference(cells[i], cells[j]) for i, j in pairs}))
    return sorted(contests, key=lambda contest: contest.cells[0] not in main)


def section(contests: list[Contest]) -> Section:
    text = (
        "Comparing image by image is sharper than asking whether two intervals overlap. The interval holds "
        "for these runs: it does not cover other seeds, or the choice of a pair from many."
    )
    return Section("Compare two attacks", text, pairs=[_picker(contest) for contest in contests])


def sheet(scenes: Mapping[Scene, list[Contest]]) -> Table:
    header = ["split", "victim", "defense", "eps", "first", "second", "rate", "shared_targets"]
    header += ["first_value", "second_value", "difference", "low", "high"]
    rows: list[list[Entry]] = [
        [
            *(scene.name, one.cells[i].victim, one.cells[i].defense, one.cells[i].eps),
            *(_name(one.cells[i]), _name(one.cells[j]), found.rate, found.targets),
            *(found.first, found.second, found.value, found.low, found.high),
        ]
        for scene, contests in scenes.items()
        for one in contests
        for (i, j), found in one.differences.items()
    ]
    return Table("all pairs", "", header, rows)


def _picker(contest: Contest) -> dict[str, object]:
    cells = contest.cells
    alike = [index for index, cell in enumerate(cells) if cell.targeted == cells[0].targeted]
    alike = alike if alike[1:] else list(range(len(cells)))
    return {
        "name": ", ".join(filter(None, [cells[0].victim, f"{cells[0].eps}/255", cells[0].defense])),
        "attacks": list(map(_name, cells)),
        "chosen": sorted(alike, key=lambda i: (cells[i].is_transfer, cells[i].success), reverse=True)[:2],
        "pairs": {
            f"{i},{j}": [
                *(TITLES[found.rate].lower(), found.targets),
                *(round(value, 4) for value in (found.first, found.second, found.low, found.high)),
            ]
            for (i, j), found in contest.differences.items()
        },
    }


def _name(cell: Cell) -> str:
    unsaid = cell.targeted and "targeted" not in cell.attack.lower().replace("untargeted", "")
    return cell.attack + ", targeted" * unsaid + f" {WHITE_BOX}white-box" * cell.white_box
