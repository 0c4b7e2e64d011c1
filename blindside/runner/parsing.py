"""LightningCLI's parser, with packaged configs, settings from a dict, and errors of one line."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from jsonargparse import Namespace
from lightning.pytorch.cli import LightningArgumentParser

from blindside import configs
from blindside.core.settings import nested, read_yaml
from blindside.errors import InputError


class Parser(LightningArgumentParser):
    """The parser of `fit` and `test`."""

    def parse_settings(self, config: Mapping[str, Any]) -> Namespace:
        """Parse a dict as the command line would parse the same options in the same order.

        Args:
            config: Values by dotted name, or in nested sections. The key `config` lists what to start from,
                as `-c` does: packaged names, files, or more dicts like this one.
        """
        # One at a time, because only the parser knows which arguments a change of class leaves valid.
        parsed = self.get_defaults()
        for layer in _layers(config):
            parsed = self.parse_object(layer, parsed, defaults=False, _skip_validation=True)
        return self.parse_object({}, parsed)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        # For a Union, jsonargparse lists every member's complaint. Keep those that say something.
        lines = dict.fromkeys(line.strip(" -") for line in message.splitlines())
        filler = re.compile(
            r"Subtypes:|Errors:|Given value type|Does not validate|Expected a <class 'NoneType|$"
        )
        raise InputError(" ".join(line for line in lines if not filler.match(line))) from ex


def resolve_configs(argv: list[str]) -> list[str]:
    """The arguments, with each `-c NAME` pointing at a file."""
    words = list(_split_config_options(argv))
    for position in range(1, len(words)):
        if words[position - 1] in ("-c", "--config"):
            words[position] = _checked_file(words[position])
    return words


def _layers(config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Each config and each setting, as a nested dict of its own."""
    for base in config.get("config", []):
        if isinstance(base, Mapping):
            yield from _layers(base)
        else:
            yield {"config": _checked_file(base)}
    for name, value in config.items():
        if name != "config":
            # As text, the option's type decides what a number is: a run may be called 2024.
            yield nested(name, json.dumps(value) if isinstance(value, bool | int | float) else value)


def _checked_file(name: str) -> str:
    path = configs.locate(name)
    read_yaml(path)  # jsonargparse names no file in its errors, and accepts a repeated key
    return str(path)


def _split_config_options(argv: list[str]) -> Iterator[str]:
    for word in argv:
        yield from word.split("=", 1) if word.startswith(("-c=", "--config=")) else [word]
