"""LightningCLI's parser, with packaged configs and errors of one line."""

import re
from collections.abc import Iterator
from typing import NoReturn

from lightning.pytorch.cli import LightningArgumentParser

from blindside import configs
from blindside.core.settings import read_yaml
from blindside.errors import InputError


class Parser(LightningArgumentParser):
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
            path = configs.locate(words[position])
            read_yaml(path)  # jsonargparse names no file in its errors, and accepts a repeated key
            words[position] = str(path)
    return words


def _split_config_options(argv: list[str]) -> Iterator[str]:
    for word in argv:
        yield from word.split("=", 1) if word.startswith(("-c=", "--config=")) else [word]
