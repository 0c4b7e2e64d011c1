"""From a grid to its jobs. It knows no engine."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from blindside import configs
from blindside.core.spec import ModelSpec
from blindside.errors import InputError
from blindside.grids.names import AxisNames, unknown
from blindside.grids.reading import Scale, locate
from blindside.grids.schema import AttackDefinition, Grid, ModelDefinition, Variant
from blindside.runs.job import Command, Job
from blindside.runs.results import OWN_TARGET_NAME

Target = int | str
NAMED_SETS = (["standard"], [OWN_TARGET_NAME])  # targets that stand for a choice of classes


class NotRunError(Exception):
    """A part of the table that cannot run. The message becomes a note, and the rest goes on."""


@dataclass(frozen=True)
class Point:
    """One attack on one dataset, at one seed. Its tests cover every victim, defence and budget."""

    dataset: str
    surrogate: str | None
    attack: str
    variant: str | None
    seed: int


@dataclass(frozen=True)
class PlannedTest:
    """A `test` job, with the targets that it scores, in the order of its results."""

    job: Job
    targets: list[Target]


class Plan:
    """A grid's jobs.

    Attributes:
        jobs: Each job once, after its parents.
        tests: What each point runs: one test, one for each target, or none if it cannot run.
        victims: The victims by name, and `scored` those of them that can run.
        not_run: Why parts of the table cannot run.
    """

    def __init__(
        self,
        grid: Grid,
        scale: Scale = "full",
        data: Path | None = None,
        roots: Mapping[str, Path] | None = None,
        files: Mapping[str, Path] | None = None,
    ) -> None:
        """`data` holds every dataset without an entry in `roots`. `files` are weight files, by name."""
        self.grid, self.scale, self.names = grid, scale, AxisNames(grid, files or {})
        self._data, self._roots = data, roots or {}
        known = [*grid.datasets, *grid.define.datasets]
        known += [one.train_on for one in grid.define.datasets.values() if one.train_on]
        for name in self._roots.keys() - known:
            raise unknown("dataset", name, known, f"this grid has {', '.join(dict.fromkeys(known))}")
        self.victims, self.defenses = self.names.victims(grid.victims), self.names.defenses(grid.defenses)
        self.not_run: list[str] = []
        self.scored = [name for name in self.victims if self._can_score(name)]
        self.tests = {point: self._tests_or_note(point) for point in self._points()}
        jobs = [job for tests in self.tests.values() for test in tests for job in _lineage(test.job)]
        self.jobs = list({job.name: job for job in jobs}.values())

    def _points(self) -> Iterator[Point]:
        grid = self.grid
        surrogates: list[str | None] = [*grid.surrogates] or [None]
        variants: list[str | None] = [*grid.variants] or [None]
        for dataset, surrogate, attack, variant, seed in product(
            grid.datasets, surrogates, grid.attacks, variants, grid.seeds
        ):
            is_fixed = self.names.attack(attack).generator  # a finished generator cannot change its surrogate
            yield Point(dataset, None if is_fixed else surrogate, attack, variant, seed)

    def _can_score(self, victim: str) -> bool:
        try:
            self._victim(victim, self.grid.datasets[0])
        except NotRunError as reason:
            self.not_run.append(str(reason))
            return False
        return True

    def _tests_or_note(self, point: Point) -> list[PlannedTest]:
        try:
            return self._tests(point) if self.scored else []
        except NotRunError as reason:
            self.not_run = list(dict.fromkeys([*self.not_run, str(reason)]))
            return []

    def _tests(self, point: Point) -> list[PlannedTest]:
        attack, targets = self.names.attack(point.attack), self._targets(point)
        _require_available(point.attack, attack.missing, attack.generator, attack.source)
        if attack.per_target or attack.start_from:
            if not targets or targets in NAMED_SETS:
                raise InputError(f"{point.attack} trains once for each target: list the grid's targets")
            return [PlannedTest(self._test(point, attack, [target]), [target]) for target in targets]
        return [PlannedTest(self._test(point, attack, targets), targets)]

    def _test(self, point: Point, attack: AttackDefinition, targets: list[Target]) -> Job:
        grid, variant = self.grid, self._variant(point)
        own: dict[str, Any]
        if attack.recipe:
            own = {"model.generator": self._generator(point, point.attack, targets)}
        else:
            own = self._aim(point, attack, targets)
            if attack.generator:
                own["model.generator"] = attack.generator
                own.pop("model.labels", None)
        own |= self.names.dataset(point.dataset).test | attack.test | grid.test | variant.test
        if "model.eps" in own:
            raise InputError("model.eps is set by the grid: use budgets")
        own |= {
            "model.victims": [self._victim(name, point.dataset) for name in self.scored],
            "model.eps": grid.budgets,
            "model.method": self._method(point, point.attack),
        }
        if grid.steps:
            own["model.score_at"] = self._steps(point.attack, attack)
        if defenses := [one.model_dump() for one in self.defenses.values() if one]:
            own["model.defenses"] = defenses
        label = own["model.method"] + (f", target {targets[0]}" if len(targets) == 1 else "")
        config = locate("attacks", attack.config or "attacks/generator")
        job = self._job("test", config, point.dataset, point.seed, own, label)
        if grid.steps:
            steps = job.effective.get("model.attack.steps")
            if isinstance(steps, int) and steps < max(own["model.score_at"]):
                raise InputError(
                    f"{point.attack} ends before step {max(grid.steps)}: raise its model.attack.steps"
                )
        return job

    def _steps(self, name: str, attack: AttackDefinition) -> list[int]:
        """The grid's steps as the attack numbers them. Its authors may count some before its first."""
        if not attack.config:
            raise InputError(f"{name} is a generator, so it takes no steps: leave it or `steps` out")
        if (first := min(self.grid.steps)) <= attack.setup_steps:
            raise InputError(f"{name} has {attack.setup_steps} setup_steps, so it has no step {first}")
        return sorted(step - attack.setup_steps for step in self.grid.steps)

    def _generator(self, point: Point, name: str, targets: list[Target], within: tuple[str, ...] = ()) -> Job:
        attack, variant = self.names.attack(name), self._variant(point)
        label = self._method(point if variant.fit or variant.targets else replace(point, variant=None), name)
        if not attack.recipe or name in within:
            raise InputError(f"{within[-1]} cannot start from {name}: name another attack with a recipe")
        own = self._aim(point, attack, targets)
        if attack.start_from:
            own["model.target"] = own.pop("model.targets")[0]
            own["model.generator"] = self._generator(
                point, attack.start_from, self._targets(point), (*within, name)
            )
        if attack.per_target or attack.start_from:
            label += f", target {targets[0]}"
        return self._attacker_fit(point, attack.recipe, own, attack.fit, label)

    def _aim(self, point: Point, attack: AttackDefinition, targets: list[Target]) -> dict[str, Any]:
        """The settings that say what an attack crafts on, and towards what."""
        own: dict[str, Any] = {}
        if name := point.surrogate or attack.surrogate:
            own["model.surrogate"] = self._surrogate(name, point)
            if (labels := self.names.model(name).labels) and not targets:
                own["model.labels"] = labels
        if targets:
            own["model.targets"] = targets[0] if targets in NAMED_SETS else targets
        return own

    def _surrogate(self, name: str, point: Point) -> Any:
        model = self.names.model(name)
        if name in self.victims:  # one set of weights, so that it is the white box at every seed
            return self._victim(name, point.dataset)
        if model.ensemble:
            if any(self.names.model(member).ensemble for member in model.ensemble):
                raise InputError(f"the ensemble {name} cannot hold another ensemble")
            return [self._surrogate(member, point) for member in model.ensemble]
        if model.recipe and not model.missing:
            point = point if model.seed is None else replace(point, seed=model.seed)
            return self._attacker_fit(point, model.recipe, {}, model.fit, name)
        return _pretrained(name, model)

    def _victim(self, name: str, dataset: str) -> Any:
        """A victim is the same for every seed and variant."""
        model = self.victims[name]
        if model.ensemble:
            raise InputError(f"{name} is an ensemble, so it can only be a surrogate")
        if model.recipe and not model.missing:
            own = self.names.dataset(dataset).fit | model.fit | self.grid.fit
            return self._job("fit", self._recipe(model.recipe), dataset, model.seed or 0, own, name)
        return _pretrained(name, model)

    def _attacker_fit(
        self, point: Point, recipe: str, planned: dict[str, Any], defined: dict[str, Any], label: str
    ) -> Job:
        dataset = self.names.dataset(point.dataset).train_on or point.dataset
        own = planned | self.names.dataset(dataset).fit | defined | self.grid.fit | self._variant(point).fit
        return self._job("fit", self._recipe(recipe), dataset, point.seed, own, label)

    def _job(
        self, command: Command, config: Path, dataset: str, seed: int, own: dict[str, Any], label: str
    ) -> Job:
        defined = self.names.dataset(dataset)
        stack = config, locate("data", str(defined.config))
        settings = {"data.root": self._root(dataset), "seed_everything": seed} | own
        label += f" on {defined.label}" + (f", seed {seed}" if seed else "")
        return Job(command, stack, settings, label)

    def _root(self, dataset: str) -> Path:
        root = self._roots.get(dataset) or self.names.dataset(dataset).root or self._data
        if root is None:
            raise InputError(f"no data root for {dataset}: add --data DIR or --root {dataset}=DIR")
        if not root.expanduser().is_dir():
            raise InputError(f"the data root for {dataset} is not a folder: {root}")
        return root.expanduser().resolve()

    def _recipe(self, name: str) -> Path:
        small = f"recipes/small/{name.removeprefix('recipes/')}"
        return locate("recipes", small if self.scale == "small" and small in configs.names() else name)

    def _variant(self, point: Point) -> Variant:
        return Variant() if point.variant is None else self.grid.variants[point.variant]

    def _targets(self, point: Point) -> list[Target]:
        return self._variant(point).targets or self.grid.targets

    def _method(self, point: Point, attack: str) -> str:
        """A name that only seeds and datasets share."""
        variant = point.variant and " ".join(filter(None, [self.grid.x_label, point.variant]))
        details = [one for one in (point.surrogate, variant) if one]
        return f"{attack} ({', '.join(details)})" if details else attack


def _pretrained(name: str, model: ModelDefinition) -> Any:
    _require_available(name, model.missing, model.spec, model.source)
    return {"spec": model.spec, **model.description} if model.description else model.spec


def _require_available(name: str, missing: str | None, spec: str | None, source: str | None) -> None:
    """A file with a `source` is one that users fetch. Any other absent file is a mistake."""
    if missing:
        raise NotRunError(f"{name} was not run: {missing}")
    file = ModelSpec(spec or "").file
    if file and source and not file.is_file():
        raise NotRunError(f"{name} was not run: it needs {file}, or --weights {name}=FILE, from {source}.")


def _lineage(job: Job) -> Iterator[Job]:
    for parent in job.parents:
        yield from _lineage(parent)
    yield job
