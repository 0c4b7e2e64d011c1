"""A command line that names several attacks with -c. Left to the parser, the last would replace the rest."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from blindside.attacks import Attack
from blindside.core.settings import flatten, read_yaml
from blindside.errors import InputError
from blindside.runner.parsing import Parser

ATTACK = "model.attack"
Setting = tuple[str, Any]  # `model.attack` and a whole attack, or a name below it and its value


def list_attacks(argv: list[str]) -> list[str]:
    """The same arguments, with the attacks as `--model.attacks` if there are two or more.

    A setting changes the attacks that stand directly before it. Each `-c` in `argv` points at a file.
    """
    attacks: list[list[Setting]] = []
    together: list[list[Setting]] = []  # those that the next setting changes
    others: list[str] = []
    words = iter(argv)
    for word in words:
        name, equals, value = word.removeprefix("--").partition("=")
        if word.startswith("--") and _is_about_attack(name):
            if name == ATTACK and len(attacks) > 1:
                raise InputError(f"--{ATTACK} would replace several attacks: put it in a config of its own")
            if name != ATTACK and not attacks and any(one.startswith(f"--{ATTACK}s") for one in argv):
                raise InputError(f"--{name} does not reach --{ATTACK}s: name each attack like -c attacks/mim")
            settings = [(name, value if equals else next(words, ""))]
        else:
            config = read_yaml(Path(word)) if others and others[-1] in ("-c", "--config") else {}
            others.append(word)
            settings = list(_settings_in(config))
            if settings and settings[0][0] == ATTACK and _is_another(settings[0][1], attacks):
                if together and len(together[-1]) > 1:
                    together = []
                attacks.append([settings.pop(0)])
                together.append(attacks[-1])
        for attack in together:
            if attack[0][1] is not None:  # a generator has no settings
                attack += settings
    if len(attacks) < 2:
        return argv
    return [*others, f"--{ATTACK}=null", f"--{ATTACK}s+={json.dumps(list(map(_parse, attacks)))}"]


def _is_about_attack(name: str) -> bool:
    return name == ATTACK or name.startswith(f"{ATTACK}.")


def _settings_in(config: dict[str, Any]) -> Iterator[Setting]:
    """A run's own config.yaml gives none, so that a later attack replaces its attack and runs alone."""
    if "run_dir" not in config:
        flat = flatten(config, whole=["class_path"])
        yield from ((name, value) for name, value in flat.items() if _is_about_attack(name))


def _is_another(attack: Any, attacks: list[list[Setting]]) -> bool:
    """A config only adjusts the latest attack if it has the same class, and no name or an unchanged one."""
    if not attacks:
        return True
    (_, latest), *changes = attacks[-1]
    if not isinstance(attack, dict) or not isinstance(latest, dict):
        return attack != latest
    name, latest_name = ((one.get("init_args") or {}).get("name") for one in (attack, latest))
    is_renamed = name is not None and (name != latest_name or bool(changes))
    return attack["class_path"] != latest["class_path"] or is_renamed


def _parse(settings: list[Setting]) -> Any:
    parser = Parser()
    parser.add_argument(f"--{ATTACK}", type=Attack | None)
    options = [f"--{name}={one if isinstance(one, str) else json.dumps(one)}" for name, one in settings]
    parsed = yaml.safe_load(parser.dump(parser.parse_args(options), skip_unset=False))
    return parsed["model"]["attack"] or "generator"
