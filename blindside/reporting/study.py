"""The rows of all runs, pooled into results and sorted by the images that they were scored on."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from blindside.reporting.identity import name_rows
from blindside.reporting.inputs import Inputs
from blindside.reporting.naming import short_name
from blindside.reporting.rates import Estimate, MeanRate, estimate, grouped, mean_rate, target_of
from blindside.reporting.run_info import NamedRow
from blindside.runs.results import NOISE, WORST_CASE

USUAL_EPS = 16


@dataclass(eq=False)
class Result:
    """One attack on one victim, under one defence and budget, over all its targets and seeds.

    Attributes:
        copies: Its rows in every folder. `rows` has each measurement once.
    """

    attack: str
    victim: str
    defense: str
    eps: int
    targeted: bool
    copies: list[NamedRow]
    _estimates: dict[str, Estimate] = field(default_factory=dict, repr=False)

    @cached_property
    def rows(self) -> list[NamedRow]:
        return distinct(self.copies)

    @property
    def kind(self) -> str:
        return self.copies[0]["attack"]

    @property
    def labelled(self) -> bool:
        return self.copies[0]["true_labels"] is not None

    @cached_property
    def white_box(self) -> bool:
        return is_white_box(self.copies)

    @property
    def is_transfer(self) -> bool:
        """One black-box attack: neither a control nor the worst case over several."""
        return not self.white_box and self.kind not in (NOISE, WORST_CASE)

    @cached_property
    def targets(self) -> list[str]:
        return list(grouped(self.rows, target_of)) if self.targeted else []

    @property
    def success_rate(self) -> str:
        """The rate that grows with the attack's strength."""
        if self.targeted:
            return "targeted_success"
        return "accuracy_drop" if self.labelled else "fooling_rate"

    @property
    def lead_rate(self) -> str:
        """The rate that says most plainly how the victim fared."""
        return "adversarial_accuracy" if self.success_rate == "accuracy_drop" else self.success_rate

    @property
    def success(self) -> float:
        return self.estimate(self.success_rate).value

    def mean(self, rate: str) -> MeanRate:
        # Clean accuracy owes nothing to the attack or its seeds.
        return mean_rate(self.rows[:1] if rate == "clean_accuracy" else self.rows, rate)

    def estimate(self, rate: str) -> Estimate:
        if rate not in self._estimates:
            white_box = self.white_box and rate != "clean_accuracy"
            self._estimates[rate] = estimate([self.mean(rate)], white_box=white_box)
        return self._estimates[rate]


class ImageSet:
    """Everything that was scored on one set of images.

    Attributes:
        first: One of its rows, for what they all say of the images.
        results: Controls come first, and then attacks by strength.
    """

    def __init__(self, name: str, rows: list[NamedRow]) -> None:
        self.name, self.first = name, rows[0]
        self.victims = list(grouped(rows, lambda row: row["victim_name"]))
        self.results = _ranked([Result(*key, own) for key, own in grouped(rows, condition).items()])

    def goals(self) -> dict[str, list[Result]]:
        """The untargeted results and the targeted ones, where there are any."""
        found = grouped(self.results, lambda result: "targeted" if result.targeted else "untargeted")
        return dict(sorted(found.items(), reverse=True))

    def by_victim(self, results: Iterable[Result]) -> dict[str, list[Result]]:
        found = grouped(results, lambda result: result.victim)
        return {victim: found[victim] for victim in self.victims if victim in found}


class Study:
    """All that one report covers."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        rows = [row for run in inputs.runs.values() for row in run.rows]
        name_rows(rows, inputs.labels)
        self.image_sets = [ImageSet(*one) for one in grouped(rows, lambda row: row["image_set"]).items()]

    def short(self, spec: str | None) -> str:
        return short_name(spec, self.inputs.labels)


def condition(row: NamedRow) -> tuple[str, str, str, int, bool]:
    """What the rows of one `Result` share, in the order of its fields."""
    return row["attack_name"], row["victim_name"], row["defense_name"], row["eps"], row["target"] is not None


def distinct(rows: Iterable[NamedRow]) -> list[NamedRow]:
    """Each measurement on one set of images once, however many folders hold it."""

    def measurement(row: NamedRow) -> Hashable:
        predictions = row["clean_predictions"].tobytes(), row["adversarial_predictions"].tobytes()
        return condition(row), target_of(row), row["seed"], predictions

    return [copies[0] for copies in grouped(rows, measurement).values()]


def is_white_box(rows: list[NamedRow]) -> bool:
    """Noise mirrors its run's white-box rows, so it is marked only for a victim that every run knew."""
    flags = [row["white_box"] for row in rows]
    return all(flags) if rows[0]["attack"] == NOISE else any(flags)


def undefended(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if not result.defense]


def by_attack(results: Iterable[Result]) -> dict[str, list[Result]]:
    return grouped(results, lambda result: result.attack)


def headline(results: list[Result]) -> list[Result]:
    """The undefended results at one budget: the largest with a worst case, or else the most studied."""
    budgets = grouped(undefended(results), lambda result: result.eps)
    if with_worst_case := [result.eps for result in undefended(results) if result.kind == WORST_CASE]:
        return budgets[max(with_worst_case)]

    def rank(eps: int) -> tuple[int, bool, int]:
        return sum(result.is_transfer for result in budgets[eps]), eps == USUAL_EPS, eps

    return budgets[max(budgets, key=rank)] if budgets else []


def strongest(results: Iterable[Result]) -> Result | None:
    """The worst case if there is one, or else the most successful black-box attack."""
    attacks = [result for result in results if result.is_transfer or result.kind == WORST_CASE]
    return max(attacks, key=lambda result: (result.kind == WORST_CASE, result.success), default=None)


def _ranked(results: list[Result]) -> list[Result]:
    """Noise, black-box attacks from weak to strong, their worst case, and purely white-box attacks."""
    ranks = {}
    for key, own in grouped(results, lambda result: (result.attack, result.targeted)).items():
        black_box = [result.success for result in headline(own) or own if not result.white_box]
        tier = {NOISE: 0, WORST_CASE: 2}.get(own[0].kind, 1 if black_box else 3)
        ranks[key] = tier, fmean(black_box or [0])
    return sorted(results, key=lambda one: (*ranks[one.attack, one.targeted], one.attack, one.eps))
