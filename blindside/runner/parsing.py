"""LightningCLI's parser, with packaged configs and errors of one line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import yaml
from lightning.pytorch.cli import LightningArgumentParser

from blindside import configs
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
            _check_yaml(path)
            words[position] = str(path)
    return words


def _check_yaml(path: Path) -> None:
    """jsonargparse does not say which file is at fault, and lets a repeated key replace the first."""
    try:
        nodes = [yaml.compose(path.read_text("utf-8"), yaml.SafeLoader)]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "").split())
        raise InputError(f"{path} is not valid YAML: {problem}") from None
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value]
            if repeated := [key for key in keys if keys.count(key) > 1]:
                raise InputError(f"{path} has the key {repeated[0]} twice in one section: merge the two")
            nodes += [value for _, value in node.value if value not in nodes]


def _split_config_options(argv: list[str]) -> Iterator[str]:
    for word in argv:
        yield from word.split("=", 1) if word.startswith(("-c=", "--config=")) else [word]
