"""What a row records about an attack, a victim and a defence, so that a report never pools unlike ones."""

import functools
import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
from torch import Tensor, nn

from blindside.models import Classifier
from blindside.models.provenance import hash_weights

DEPTH = 8  # of parts within parts; it also ends a ring of references
MOST_SETTINGS, LONGEST_TEXT = 300, 80  # a user's attack may hold anything, and a cell of a table may not


def settings_of(thing: object, name: str) -> str:
    """An object's class and attributes, as JSON: {"attack": "Iterative", "update.decay": "1.0", ...}."""
    pairs = list(islice(_describe(thing, (name,)), 100 * MOST_SETTINGS))
    if len(pairs) > MOST_SETTINGS:
        pairs = [pairs[0], ((name, "settings"), _digest(repr(pairs).encode()))]
    return json.dumps({".".join(path[1:]) or name: text for path, text in pairs}, sort_keys=True)


def victim_settings(victim: Classifier) -> str:
    """What changes a victim's answers but not its hash. Call it before the victim is aligned to the data."""
    sizes = ["x".join(map(str, member.preprocessing.size or ())) for member in victim.members]
    classes = _digest(repr(list(victim.classes)).encode()) if victim.classes else ""
    return json.dumps({"input size": " + ".join(sizes), "class list": classes} | victim.unusual_settings)


def _describe(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if value is None or len(path) > DEPTH:
        return
    if isinstance(value, str | int | float | np.generic | PurePath):
        text = str(value)
        yield path, text if len(text) <= LONGEST_TEXT else _digest(text.encode(errors="replace"))
    elif isinstance(value, Tensor):
        yield path, hash_weights({"": value.float()})[:12]
    elif isinstance(value, np.ndarray):
        yield path, _digest(value.tobytes())
    elif isinstance(value, nn.Module):
        yield path, f"{_name(type(value))} {hash_weights(value.state_dict())[:12]}"
    elif isinstance(value, list | tuple):
        yield from _describe(dict(enumerate(value)), path)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            if key != "chunk":  # it only decides how memory is used
                yield from _describe(inner, (*path, str(key)))
    elif isinstance(value, functools.partial):
        yield from _describe([value.func, value.args, value.keywords], path)
    elif inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        yield path, _name(value)
    else:
        yield path, _name(type(value))
        yield from _describe(_attributes(value), path)


def _attributes(thing: object) -> dict[str, Any]:
    """All of them, but for what one of Blindside's own classes derives from the arguments that it keeps."""
    attributes = getattr(thing, "__dict__", {})
    if type(thing).__module__.startswith("blindside."):
        arguments = inspect.signature(type(thing)).parameters
        if arguments.keys() <= attributes.keys():
            return {name: attributes[name] for name in arguments}
    return attributes


def _name(definition: Any) -> str:
    """Blindside's own classes leave out their module, so that they can move."""
    module = getattr(definition, "__module__", None) or ""
    return definition.__name__ if module.startswith("blindside.") else f"{module}.{definition.__name__}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:6]
