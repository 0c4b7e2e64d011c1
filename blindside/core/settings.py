"""Configurations: reading them from YAML, naming their settings, and comparing two of them."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from blindside.errors import InputError

# Where and how a run executes may change between its launches; what it computes may not.
OPERATIONAL = (
    "run_dir",
    "ckpt_path",
    "import",
    "checkpoint_minutes",
    "data.workers",
    "data.download",
    "model.compile",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.num_nodes",
    "trainer.strategy",
    "trainer.profiler",
    "trainer.logger",
    "trainer.log_every_n_steps",
    "trainer.enable_progress_bar",
    "trainer.enable_model_summary",
)
# A config file gives a class under these keys. The command line leaves them out of a setting's name.
CLASS_KEYS = ("class_path", "init_args")
DIFFERENCES_SHOWN = 6


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file. Any fault in the file is an `InputError` that names it."""
    try:
        content = parse_yaml(path.read_text("utf-8"), str(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of `key: value`")
    return content


def parse_yaml(text: str, origin: str) -> Any:
    """The value that `text` spells. `origin` names the text in errors."""
    try:
        _refuse_repeated_keys(yaml.compose(text, yaml.SafeLoader), origin)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "").split())
        raise InputError(f"{origin} is not valid YAML: {problem}") from None


def flatten(
    config: Mapping[str, Any], *, whole: Collection[str] = (), unnamed: Collection[str] = CLASS_KEYS
) -> dict[str, Any]:
    """Nested settings by dotted name, as the command line spells them: `model.optimizer.lr`.

    Args:
        config: Settings, in sections of any depth.
        whole: A section that has one of these keys stays one value.
        unnamed: Keys that add nothing to a name. By default a class stands under its section's name.
    """

    def walk(section: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        for key, value in section.items():
            inner = path if key in unnamed else (*path, str(key))
            if isinstance(value, dict) and value.keys().isdisjoint(whole):
                yield from walk(value, inner)
            else:
                yield ".".join(inner), value

    return dict(walk(config, ()))


def nested(name: str, value: Any) -> dict[str, Any]:
    """One setting in its sections: `data.root` gives `{"data": {"root": value}}`."""
    section, _, rest = name.partition(".")
    return {section: nested(rest, value) if rest else value}


def as_list(value: Any) -> list[Any]:
    """For a setting that takes one value or several: a list, a tuple, an array or a tensor."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple) else [value]


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested mappings and lists that is neither."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value


def differences(stored: Mapping[str, Any], given: Mapping[str, Any], ignored: tuple[str, ...] = ()) -> str:
    """The settings in which two configurations differ, in words; empty if there are none.

    A setting is left out if its dotted name starts with one of `ignored`. So is an attack's `chunk`.
    """
    there, here = flatten(_without_chunk(stored)), flatten(_without_chunk(given))
    changed = [key for key in here | there if there.get(key) != here.get(key) and not key.startswith(ignored)]
    shown = [f"{key} is {there.get(key)} there, {here.get(key)} here" for key in changed[:DIFFERENCES_SHOWN]]
    if len(changed) > len(shown):
        shown.append(f"and {len(changed) - len(shown)} more")
    return "; ".join(shown)


def _without_chunk(value: Any) -> Any:
    """It only decides how memory is used, and older folders hold the 32 that was once its default."""
    if isinstance(value, Mapping):
        return {key: _without_chunk(inner) for key, inner in value.items() if key != "chunk"}
    return [_without_chunk(inner) for inner in value] if isinstance(value, list) else value


def _refuse_repeated_keys(root: yaml.Node | None, origin: str) -> None:
    """PyYAML lets a repeated key replace the first."""
    waiting, seen = [root], set()
    while waiting:
        node = waiting.pop()
        if node in seen:  # an alias
            continue
        seen.add(node)
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value]
            if repeated := [key for key in keys if keys.count(key) > 1]:
                raise InputError(f"{origin} has the key {repeated[0]} twice in one section: merge the two")
            waiting += [value for _, value in node.value]
