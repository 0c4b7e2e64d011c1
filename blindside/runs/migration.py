"""Results written before rows held their own settings, which are then taken from `config.yaml`."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from blindside.core.classes import numbered_apart
from blindside.errors import InputError, first_line
from blindside.runs.folder import RunDir
from blindside.runs.results import NOISE, WORST_CASE, Row

ADDED_COLUMNS = ["images_hash", "attack_settings", "victim_settings", "defense_settings", "step"]


def add_identity(rows: Sequence[Row], run: RunDir) -> None:
    """Fill in what the configuration tells. The rest stays missing, as `images_hash` always does."""
    model = _model_section(run)
    # Such a run scored its defences in the order in which the configuration lists them.
    names = dict.fromkeys(row["defense"] for row in rows if row["defense"])
    defenses = dict(zip(names, model.get("defenses") or [], strict=False))
    for row in rows:
        if row["attack"] in (NOISE, WORST_CASE) or row["generator"]:
            row["attack_settings"] = "{}"
        elif model.get("attack"):
            row["attack_settings"] = _settings(model["attack"], "attack")
        if model.get("victims"):
            row["victim_settings"] = json.dumps(_victim_settings(row["victim"], model["victims"]))
        if row["defense"] in defenses:
            row["defense_settings"] = _settings(defenses[row["defense"]], "defense")


def _model_section(run: RunDir) -> dict[str, Any]:
    if not run.config.is_file():
        return {}
    try:
        config = yaml.load(run.config.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return dict(dict(config or {}).get("model") or {})
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {run.config}: {first_line(error)}") from error


def _victim_settings(name: str, victims: Any) -> dict[str, str]:
    """The input size and class order, where the user gave them."""
    listed = victims if isinstance(victims, list) else [victims]
    described = [one if isinstance(one, dict) else {"spec": one} for one in listed]
    names = numbered_apart([str(one.get("spec")) for one in described])
    given = described[names.index(name)] if name in names else {}
    settings = {}
    if given.get("size"):
        settings["input size"] = f"{given['size']}x{given['size']}"
    if given.get("classes"):
        settings["given class list"] = hashlib.sha256(repr(given["classes"]).encode()).hexdigest()[:6]
    return settings


def _settings(config: Any, name: str) -> str:
    return json.dumps(dict(_flatten(config, name)), sort_keys=True)


def _flatten(config: Any, path: str) -> Iterator[tuple[str, str]]:
    """Settings by dotted name, such as `update.decay`. The chunk size only decides how memory is used."""
    if isinstance(config, list):
        config = dict(enumerate(config))
    if isinstance(config, dict):
        for key, value in config.items():
            if key == "class_path":
                yield from _flatten(re.sub(r"^blindside\.(\w+\.)*", "", value), path)
            elif key == "init_args":
                yield from _flatten(value, path)
            elif key != "chunk":
                yield from _flatten(value, f"{path}.{key}")
    elif config is not None:
        yield path.split(".", 1)[-1], str(config)
