"""From an attack's name or config file to the attack."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonargparse

from blindside import configs
from blindside.attacks.base import Attack
from blindside.core.settings import flatten, read_yaml
from blindside.core.spec import ModelSpec
from blindside.errors import InputError, root_cause
from blindside.models import Generator


def resolve_attack(
    source: str | os.PathLike[str] | Attack | Generator,
    generator: str | os.PathLike[str] | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Attack | Generator | str:
    """The attack that `source` names or, if that is a trained generator, the generator or its file.

    Args:
        source: A packaged config such as `mim` or `attacks/mim`, or a YAML file, of which only `model.attack`
            is read. An attack, a generator and a generator's weight file are returned as they are.
        generator: The weight file that the config `generator` stands for.
        changes: A config's settings to replace. A part's are nested, or have dotted names.
    """
    if isinstance(source, str | os.PathLike):
        source = os.fspath(source)
        if ModelSpec(source).kind != "safetensors":
            if (config := _read_config(source)) is not None:
                return _build(source, config, changes or {})
            if generator is None:
                raise InputError(
                    "no trained generator to score: add `model.generator` FILE, or choose another attack"
                )
            source = os.fspath(generator)
    elif isinstance(trained := getattr(source, "model", None), Generator):  # a generator's training stage
        source = trained
    elif not isinstance(source, Attack | Generator):
        raise InputError(
            f"an attack is a name, a file, an Attack or a Generator, not a {type(source).__name__}"
        )
    if changes:
        raise InputError(
            f"{next(iter(changes))} cannot be changed in a generator or a finished Attack object"
        )
    return source


def _read_config(name: str) -> Any:
    path = Path(name).expanduser()
    if not path.is_file():
        is_short = f"attacks/{name}" in configs.names() or not ("/" in name or path.suffix)
        path = configs.locate(f"attacks/{name}" if is_short else name)
    model = read_yaml(path).get("model")
    if not isinstance(model, dict) or "attack" not in model:
        raise InputError(f"{path} names no attack: it has no model.attack")
    for setting in ("targets", "eps", "labels", "surrogate", "generator", "method"):
        if model.get(setting) is not None:
            raise InputError(
                f"{path} also sets model.{setting}, and only its attack would be read: move that setting out"
            )
    return model["attack"]


def _build(name: str, config: Any, changes: Mapping[str, Any]) -> Attack:
    parser = jsonargparse.ArgumentParser(exit_on_error=False)
    parser.add_argument("--attack", type=Attack)
    try:
        parsed = parser.parse_object({"attack": config})
        for setting, value in flatten(changes, whole=["class_path"]).items():
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            for part in reversed(setting.split(".")):
                value = {"init_args": {part: value}}
            parsed = parser.parse_object({"attack": value}, parsed)
        return parser.instantiate(parsed).attack
    except (jsonargparse.ArgumentError, ValueError) as error:
        raise InputError(f"attack {name}: {root_cause(error)}") from error
