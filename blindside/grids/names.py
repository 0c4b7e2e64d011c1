"""What the names on a grid's axes stand for: a definition if there is one, else a config or a SPEC."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from blindside import configs
from blindside.core.settings import read_yaml
from blindside.errors import InputError
from blindside.grids.jobs import split_spec
from blindside.grids.reading import locate
from blindside.grids.schema import Attack, Dataset, Defense, Grid, Model


class Names:
    def __init__(self, grid: Grid, files: Mapping[str, Path]) -> None:
        """`files` replaces the weight files of defined models and generators."""
        self.define = grid.define.model_copy(deep=True)
        for name, file in files.items():
            self._supply(name, file)

    def dataset(self, name: str) -> Dataset:
        dataset = self.define.datasets.get(name, Dataset())
        return dataset.model_copy(update={"config": dataset.config or name, "label": dataset.label or name})

    def model(self, name: str) -> Model:
        if name in self.define.models:
            return self.define.models[name]
        if split_spec(name)[1] or re.fullmatch(r"(timm|torchvision|clip):.+|\w+(\.\w+)+", name):
            return Model(spec=name)
        raise unknown("model", name, self.define.models, "write a SPEC, such as timm:resnet18.a1_in1k")

    def attack(self, name: str) -> Attack:
        if name in self.define.attacks:
            return self.define.attacks[name]
        if name.lower().endswith(".safetensors"):
            return Attack(generator=name)
        packaged = configs.names()
        if {name, f"recipes/{name}"} & {one for one in packaged if one.startswith("recipes/")}:
            return Attack(recipe=name)
        if {name, f"attacks/{name}"} & set(packaged) or Path(name).expanduser().is_file():
            return Attack(config=name)
        known = [one.partition("/")[2] for one in packaged if one.startswith(("attacks/", "recipes/"))]
        raise unknown("attack", name, [*self.define.attacks, *known], "`blindside configs` lists them")

    def victims(self, names: list[str]) -> dict[str, Model]:
        """A packaged `victims/` config gives all of its models."""
        victims: dict[str, Model] = {}
        for name in names:
            if name.startswith("victims/") and not split_spec(name)[1]:
                models = map(Model.model_validate, _listed_in(locate("victims", name), "victims"))
                victims |= {str(model.spec): model for model in models}
            else:
                victims[name] = self.model(name)
        return victims

    def defenses(self, names: list[str]) -> dict[str, Defense | None]:
        """A config of several defences gives each under its class and settings."""
        defenses: dict[str, Defense | None] = {}
        for name in names:
            if name == "none" or name in self.define.defenses:
                defenses[name] = self.define.defenses.get(name)
                continue
            listed = [Defense.model_validate(one) for one in _listed_in(locate("defenses", name), "defenses")]
            for one in listed:
                words = [one.class_path.rpartition(".")[2], *map(str, one.init_args.values())]
                defenses[" ".join(words) if listed[1:] else name] = one
        return defenses

    def _supply(self, name: str, file: Path) -> None:
        models = {key: one for key, one in self.define.models.items() if split_spec(one.spec or "")[1]}
        if not file.is_file():
            raise InputError(f"weight file not found: {file}")
        if name in models:
            models[name].spec = f"{split_spec(str(models[name].spec))[0]}{file}"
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
