"""What the names on a grid's axes stand for: a definition if there is one, else a config or a SPEC."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from blindside import configs
from blindside.core.settings import read_yaml
from blindside.core.spec import ModelSpec
from blindside.errors import InputError
from blindside.grids.reading import locate
from blindside.grids.schema import (
    AttackDefinition,
    DatasetDefinition,
    DefenseDefinition,
    Grid,
    ModelDefinition,
)


class AxisNames:
    """Looks up the names of one grid."""

    def __init__(self, grid: Grid, files: Mapping[str, Path]) -> None:
        """`files` replaces the weight files of defined models and generators."""
        self.define = grid.define.model_copy(deep=True)
        for name, file in files.items():
            self._supply(name, file)

    def dataset(self, name: str) -> DatasetDefinition:
        dataset = self.define.datasets.get(name, DatasetDefinition())
        return dataset.model_copy(update={"config": dataset.config or name, "label": dataset.label or name})

    def model(self, name: str) -> ModelDefinition:
        if name in self.define.models:
            return self.define.models[name]
        if ModelSpec(name).file or ModelSpec(name).kind in ("library", "hf", "class_path"):
            return ModelDefinition(spec=name)
        raise unknown("model", name, self.define.models, "write a SPEC, such as timm:resnet18.a1_in1k")

    def attack(self, name: str) -> AttackDefinition:
        if name in self.define.attacks:
            return self.define.attacks[name]
        if ModelSpec(name).kind == "safetensors":
            return AttackDefinition(generator=name)
        packaged = configs.names()
        if f"recipes/{name.removeprefix('recipes/')}" in packaged:
            return AttackDefinition(recipe=name)
        if name in packaged or f"attacks/{name}" in packaged or Path(name).expanduser().is_file():
            return AttackDefinition(config=name)
        known = [one.partition("/")[2] for one in packaged if one.startswith(("attacks/", "recipes/"))]
        raise unknown("attack", name, [*self.define.attacks, *known], "`blindside configs` lists them")

    def victims(self, names: list[str]) -> dict[str, ModelDefinition]:
        """A packaged `victims/` config gives all of its models."""
        victims: dict[str, ModelDefinition] = {}
        for name in names:
            if name.startswith("victims/") and not ModelSpec(name).file:
                models = map(ModelDefinition.model_validate, _listed_in(locate("victims", name), "victims"))
                victims |= {str(model.spec): model for model in models}
            else:
                victims[name] = self.model(name)
        return victims

    def defenses(self, names: list[str]) -> dict[str, DefenseDefinition | None]:
        """A config of several defences gives each under its class and settings."""
        defenses: dict[str, DefenseDefinition | None] = {}
        for name in names:
            if name == "none" or name in self.define.defenses:
                defenses[name] = self.define.defenses.get(name)
                continue
            listed = [
                DefenseDefinition.model_validate(one)
                for one in _listed_in(locate("defenses", name), "defenses")
            ]
            for one in listed:
                words = [one.class_path.rpartition(".")[2], *map(str, one.init_args.values())]
                defenses[" ".join(words) if len(listed) > 1 else name] = one
        return defenses

    def _supply(self, name: str, file: Path) -> None:
        models = {key: one for key, one in self.define.models.items() if ModelSpec(one.spec or "").file}
        if not file.is_file():
            raise InputError(f"weight file not found: {file}")
        if name in models:
            models[name].spec = ModelSpec(str(models[name].spec)).with_file(file).spec
        elif name in self.define.attacks and self.define.attacks[name].generator:
            self.define.attacks[name].generator = str(file)
        else:
            takers = [*models, *(key for key, one in self.define.attacks.items() if one.generator)]
            raise InputError(f"{name} takes no weight file here; these do: {', '.join(takers) or 'none'}")


def unknown(kind: str, name: str, known: Iterable[str], advice: str) -> InputError:
    spellings = {one.lower(): one for one in known}
    near = [spellings[one] for one in difflib.get_close_matches(name.lower(), spellings)]
    return InputError(f"unknown {kind} {name}: " + (f"did you mean {', '.join(near)}?" if near else advice))


def _listed_in(path: Path, key: str) -> list[Any]:
    model = read_yaml(path).get("model") or {}
    if not (listed := model.get(f"{key}+") or model.get(key)):
        raise InputError(f"{path} lists no model.{key}")
    return listed
