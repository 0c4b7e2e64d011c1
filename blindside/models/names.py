"""The class names that a model carries, or is given."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blindside.core.class_lists import read_class_list
from blindside.core.classes import imagenet_classes, is_imagenet_order, numbered_apart, standard_names
from blindside.errors import InputError

ClassList = str | os.PathLike[str] | Sequence[str] | None


def read_classes(classes: ClassList, used: Sequence[str] = ()) -> tuple[str, ...]:
    """Names in output order, from a file, a list or the word `imagenet`. WordNet ids become names."""
    if not isinstance(classes, str | os.PathLike):
        return standard_names(tuple(map(str, () if classes is None else classes)))
    return imagenet_classes() if classes == "imagenet" else read_class_list(Path(classes).expanduser(), used)


def carried_names(names: Sequence[Any]) -> tuple[str, ...]:
    """A model's own list, which its user cannot edit. Placeholders such as `LABEL_0` are no names."""
    if len(names) < 2 or not all(isinstance(name, str) for name in names):
        return ()
    if all(re.fullmatch(f"(label|class)?_?{number}", name, re.I) for number, name in enumerate(names)):
        return ()
    if len(names) <= 1001 and is_imagenet_order(names[-1000:]):
        return imagenet_classes()  # without a background class in front
    try:
        return standard_names(names)
    except InputError:
        return tuple(numbered_apart(names))


def names_of_module(module: object) -> tuple[str, ...]:
    """From its list `classes`, or from a transformers model's configuration."""
    if labels := getattr(getattr(module, "config", None), "id2label", None):
        return carried_names([labels[number] for number in sorted(labels, key=int)])
    names = getattr(module, "classes", ())
    return carried_names(names) if isinstance(names, list | tuple) else ()
