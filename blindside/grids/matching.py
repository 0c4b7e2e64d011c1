"""What a grid's victims, defences and targets are called in the results of one of its tests."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from safetensors import safe_open

from blindside.core.classes import find_class, name_key, numbered_apart
from blindside.core.settings import flatten, read_yaml
from blindside.grids.planner import Plan, PlannedTest
from blindside.grids.schema import DefenseDefinition
from blindside.runs.folder import RunDir
from blindside.runs.reader import read_results
from blindside.runs.results import Row, as_rows, parse_settings


class RecordedNames:
    """Reads a finished test. The order of its rows does not matter.

    Attributes:
        victims: The `victim` column for each of the grid's victims that can run.
        defenses: The `defense` column for each of the grid's defences; empty for none.
    """

    def __init__(self, plan: Plan, test: PlannedTest, out: Path) -> None:
        run = RunDir(test.job.folder(out))
        self._rows, self._settings = as_rows(read_results(run.path)), test.job.config(out)
        # A weight file may have moved since, and the run's own configuration has its path of that time.
        launched = flatten(read_yaml(run.config)) if run.config.is_file() else self._settings
        specs = [one["spec"] if isinstance(one, dict) else one for one in launched["model.victims"]]
        self.victims = dict(zip(plan.scored, numbered_apart(specs), strict=True))
        self.defenses = _defense_names(plan.defenses, self._rows)

    def target(self, target: str) -> str:
        """The `target_name` column for a target that the grid gives by name or by index."""
        scored = {row["target"]: row["target_name"] or "" for row in self._rows if row["target"] is not None}
        if len(scored) == 1:
            return next(iter(scored.values()))
        if generator := self._settings.get("model.generator"):  # an index counts in its own classes
            with safe_open(Path(generator).expanduser(), "numpy") as file:
                classes = json.loads(file.metadata()["blindside"])["classes"]
        else:
            classes = [scored.get(index, "") for index in range(max(scored) + 1)]
        key = name_key(classes[find_class(classes, target)])
        return next(name for name in scored.values() if name_key(name) == key)


def _defense_names(defenses: Mapping[str, DefenseDefinition | None], rows: Sequence[Row]) -> dict[str, str]:
    scored = {row["defense"]: parse_settings(row["defense_settings"]) for row in rows if row["defense"]}
    candidates = {
        label: [name for name, settings in scored.items() if _fits(defense, settings)]
        for label, defense in defenses.items()
        if defense
    }
    names = {label: "" for label, defense in defenses.items() if not defense}
    # A definition that leaves a setting at its default fits its siblings too, so it chooses after them.
    for label in sorted(candidates, key=lambda label: len(candidates[label])):
        names[label] = next(name for name in (*candidates[label], *scored) if name not in names.values())
    return names


def _fits(defense: DefenseDefinition, settings: Mapping[str, str]) -> bool:
    """Whether nothing that was recorded of a defence is at odds with a definition."""
    if settings and settings["defense"].rpartition(".")[2] != defense.class_path.rpartition(".")[2]:
        return False
    given = {name: str(value) for name, value in defense.init_args.items() if value is not None}
    shared = given.keys() & settings.keys()
    return all(given[name].removesuffix(".0") == settings[name].removesuffix(".0") for name in shared)
