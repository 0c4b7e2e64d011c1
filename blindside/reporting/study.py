"""Rows pooled into cells, and cells into one scene for each set of images."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from blindside.records import WORST_CASE
from blindside.reporting.identity import Attack, Identity, Images, Victim, identify
from blindside.reporting.inputs import Inputs
from blindside.reporting.naming import short_name, tell_apart
from blindside.reporting.rates import Estimate, Sample, estimate, grouped
from blindside.reporting.runs import NOISE, Row

USUAL_EPS = 16


@dataclass(eq=False)
class Cell:
    """One attack on one victim, under one defence and budget, over all its targets and seeds."""

    attack: str
    victim: str
    identity: Identity
    rows: list[Row]
    copies: list[Row]  # `rows`, and their duplicates in other folders
    _samples: dict[str, Sample] = field(default_factory=dict, repr=False)

    @property
    def kind(self) -> str:
        return self.identity.attack.kind

    @property
    def defense(self) -> str:
        return self.identity.defense

    @property
    def eps(self) -> int:
        return self.identity.eps

    @property
    def targeted(self) -> bool:
        return self.identity.targeted

    @cached_property
    def white_box(self) -> bool:
        return is_white_box(self.copies)

    @property
    def is_transfer(self) -> bool:
        """One black-box attack: neither a control nor the worst case over several."""
        return not self.white_box and self.kind not in (NOISE, WORST_CASE)

    @cached_property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(row.target_name for row in self.rows if self.targeted))

    @property
    def success_rate(self) -> str:
        """The rate that grows with the attack's strength."""
        if self.targeted:
            return "targeted_success"
        return "fooling_rate" if self.rows[0].labels is None else "accuracy_drop"

    @property
    def lead_rate(self) -> str:
        """The rate that says most plainly how the victim fared."""
        return "adversarial_accuracy" if self.success_rate == "accuracy_drop" else self.success_rate

    @cached_property
    def success(self) -> float:
        return float(self.sample(self.success_rate).scores.mean())

    def sample(self, rate: str) -> Sample:
        if rate not in self._samples:
            self._samples[rate] = Sample(self.rows, rate)
        return self._samples[rate]

    def estimate(self, rate: str) -> Estimate:
        if rate == "clean_accuracy":  # it owes nothing to the attack or its seeds
            return estimate([Sample(self.rows[:1], rate)])
        return estimate([self.sample(rate)], white_box=self.white_box)


@dataclass(eq=False)
class Scene:
    """Everything that was scored on one set of images. Controls come first, then attacks by strength."""

    name: str
    images: Images
    cells: list[Cell]
    victims: list[str]

    @property
    def labelled(self) -> bool:
        return self.cells[0].rows[0].labels is not None

    @cached_property
    def files(self) -> list[tuple[str, str]]:
        """Each image's file and class."""
        return self.cells[0].rows[0].images()

    def goals(self) -> dict[str, list[Cell]]:
        """The untargeted cells and the targeted ones, where there are any."""
        found = grouped(self.cells, lambda cell: "targeted" if cell.targeted else "untargeted")
        return dict(sorted(found.items(), reverse=True))

    def by_victim(self, cells: Iterable[Cell]) -> dict[str, list[Cell]]:
        found = grouped(cells, lambda cell: cell.victim)
        return {victim: found[victim] for victim in self.victims if victim in found}


class Study:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.identities = identify(list(inputs.runs.values()))
        splits = grouped(self.identities, lambda row: self.identities[row].images)
        names = tell_apart(
            [
                (
                    rows[0]["split"],
                    {"": f"{one.size} px", "framing": one.framing, "fingerprint": one.fingerprint},
                )
                for one, rows in splits.items()
            ]
        )
        self.scenes = [self._scene(name, *split) for name, split in zip(names, splits.items(), strict=True)]

    def short(self, spec: str) -> str:
        return short_name(spec, self.inputs.labels)

    def distinct(self, rows: Iterable[Row]) -> list[Row]:
        """Each measurement once, however many folders hold it."""

        def measurement(row: Row) -> object:
            return (
                self.identities[row],
                row.target_name,
                row["seed"],
                row.clean.tobytes(),
                row.adversarial.tobytes(),
            )

        return [copies[0] for copies in grouped(rows, measurement).values()]

    def _scene(self, name: str, images: Images, rows: list[Row]) -> Scene:
        victims = self._name_victims(grouped(rows, lambda row: self.identities[row].victim))
        attacks = self._name_attacks(grouped(rows, lambda row: self.identities[row].attack))
        cells = [
            Cell(attacks[one.attack], victims[one.victim], one, self.distinct(pooled), pooled)
            for one, pooled in grouped(rows, self.identities.__getitem__).items()
        ]
        return Scene(name, images, _ranked(cells), list(victims.values()))

    def _name_victims(self, victims: Mapping[Victim, list[Row]]) -> dict[Victim, str]:
        things = [
            (
                self.short(rows[0]["victim"]),
                {
                    "weights": one.hash[:8],
                    "normalisation": one.normalization,
                    **dict(one.options),
                    "": one.spec,
                },
            )
            for one, rows in victims.items()
        ]
        return dict(zip(victims, tell_apart(things), strict=True))

    def _name_attacks(self, attacks: Mapping[Attack, list[Row]]) -> dict[Attack, str]:
        things = []
        settings = sorted({name for attack in attacks for name, _ in attack.settings})
        for attack, (row, *_) in attacks.items():
            generator = self.short(row["generator"])
            traits = {"on": self.short(row["surrogate"]), "from": generator, "attack": attack.kind}
            traits |= dict.fromkeys(settings, "")
            traits |= {name: _without_module(value) for name, value in attack.settings}
            traits |= {"weights": (row["generator_hash"] or row["surrogate_hash"])[-8:]}
            things.append((attack.method or f"{attack.kind} {generator}".strip(), traits))
        return dict(zip(attacks, tell_apart(things), strict=True))


def is_white_box(rows: list[Row]) -> bool:
    """Noise mirrors its run's white-box cell, so it is marked only for a victim that every run knew."""
    flags = [row["white_box"].lower() == "true" for row in rows]
    return all(flags) if rows[0]["attack"] == NOISE else any(flags)


def headline(cells: list[Cell]) -> list[Cell]:
    """The undefended cells at one budget: the largest with a worst case, or else the most studied."""
    budgets = grouped((cell for cell in cells if not cell.defense), lambda cell: cell.eps)

    def rank(eps: int) -> tuple[int, ...]:
        worst = any(cell.kind == WORST_CASE for cell in budgets[eps])
        return worst * (eps + 1), sum(cell.is_transfer for cell in budgets[eps]), eps == USUAL_EPS, eps

    return budgets[max(budgets, key=rank)] if budgets else []


def strongest(cells: Iterable[Cell]) -> Cell | None:
    """The worst case if there is one, or else the most successful black-box attack."""
    attacks = [cell for cell in cells if cell.is_transfer or cell.kind == WORST_CASE]
    return max(attacks, key=lambda cell: (cell.kind == WORST_CASE, cell.success), default=None)


def _ranked(cells: list[Cell]) -> list[Cell]:
    """Noise, black-box attacks from weak to strong, their worst case, and purely white-box attacks."""
    ranks = {}
    for key, own in grouped(cells, lambda cell: (cell.attack, cell.targeted)).items():
        shown = headline(own) or own
        black_box = [cell.success for cell in shown if not cell.white_box]
        tier = {NOISE: 0, WORST_CASE: 2}.get(own[0].kind, 1 if black_box else 3)
        ranks[key] = tier, sum(black_box) / max(len(black_box), 1)
    return sorted(cells, key=lambda cell: (*ranks[cell.attack, cell.targeted], cell.attack, cell.eps))


def _without_module(value: str) -> str:
    return value.rpartition(".")[2] if value.startswith("blindside.") else value
