"""A command line that names several attacks with -c. Left to the parser, the last would replace the rest."""

import json
from pathlib import Path
from typing import Any

import yaml

from blindside.attacks import Attack
from blindside.core.settings import read_yaml
from blindside.errors import InputError
from blindside.runner.parsing import Parser

OPTION = "--model.attack"


def list_attacks(argv: list[str]) -> list[str]:
    """The same arguments, with the attacks as `--model.attacks` if there are two or more.

    A `--model.attack.NAME` option changes the attacks that were named since the previous such options.
    Each `-c` in `argv` already points at a file.
    """
    attacks: list[list[str]] = []  # each as the options that would give it alone
    changed_together: list[list[str]] = []
    latest: dict[str, Any] = {}  # the config that began the latest attack
    others: list[str] = []
    after_options, words = False, iter(argv)
    for word in words:
        if word == OPTION or word.startswith((f"{OPTION}.", f"{OPTION}=")):
            option = word if "=" in word else f"{word}={next(words, '')}"
            is_listed = any(one.startswith(f"{OPTION}s") for one in argv)
            if is_listed and not attacks and not after_options and word.startswith(f"{OPTION}."):
                raise InputError(f"{word} does not reach {OPTION}s: name each attack like -c attacks/mim")
            for options in changed_together:
                options.append(option)
            after_options = True
            continue
        config = read_yaml(Path(word)) if others and others[-1] in ("-c", "--config") else {}
        others.append(word)
        if not isinstance(config.get("model"), dict) or "attack" not in config["model"]:
            continue
        attack = config["model"]["attack"]
        if not attacks or _is_another(attack, latest["model"]["attack"]):
            if attacks and "run_dir" in latest:  # a run's own config.yaml, to be run with this attack
                attacks.pop()
            if after_options:
                changed_together = []
            attacks.append([])
            if attack is not None:  # a generator has no such options
                changed_together.append(attacks[-1])
            latest, after_options = config, False
        attacks[-1].append(f"{OPTION}={attack if isinstance(attack, str) else json.dumps(attack)}")
    if len(attacks) < 2:
        return argv
    return [*others, f"{OPTION}=null", f"--model.attacks+={json.dumps(list(map(_parse, attacks)))}"]


def _is_another(attack: Any, latest: Any) -> bool:
    """A config that gives no class, or the same class under the same name, only adjusts the latest attack."""
    if not isinstance(attack, dict) or not isinstance(latest, dict):
        return attack != latest and not (isinstance(attack, dict) and "class_path" not in attack)
    if "class_path" not in attack:
        return False
    name, latest_name = ((one.get("init_args") or {}).get("name") for one in (attack, latest))
    return attack["class_path"] != latest.get("class_path") or name not in (None, latest_name)


def _parse(options: list[str]) -> Any:
    parser = Parser()
    parser.add_argument(OPTION, type=Attack | None)
    parsed = yaml.safe_load(parser.dump(parser.parse_args(options), skip_unset=False))
    return parsed["model"]["attack"] or "generator"
