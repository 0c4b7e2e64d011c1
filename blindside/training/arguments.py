"""A stage's constructor arguments, as far as a checkpoint may hold them.

A checkpoint holds numbers and text, but never an object or a SPEC that would import one. So loading it
builds nothing that the file names, and the caller gives those arguments again.
"""

import inspect
import os
from collections.abc import Mapping
from typing import Any, Self

from blindside.core.spec import ModelSpec


class RecordsArguments:
    """Notes what an object was constructed with, so that its subclasses need not.

    Attributes:
        plain_arguments: Those that a checkpoint holds, by name.
        object_arguments: The names of the others.
    """

    plain_arguments: dict[str, Any]
    object_arguments: set[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        given = dict(zip(names, args, strict=False)) | kwargs
        instance.plain_arguments, instance.object_arguments = separate(given)
        return instance


def separate(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """The arguments that a checkpoint may hold, and the names of the others."""
    named = {name: os.fspath(one) if isinstance(one, os.PathLike) else one for name, one in arguments.items()}
    plain = {name: value for name, value in named.items() if _is_plain(value)}
    return plain, named.keys() - plain.keys()


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is str:
        return ModelSpec(value).kind not in ("class_path", "pt2", "torchscript", "hf")
    return type(value) in (bool, int, float, type(None))
