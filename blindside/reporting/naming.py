"""Short names that still tell different things apart."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath

from blindside.core.classes import numbered_apart
from blindside.core.spec import ModelSpec
from blindside.runs.folder import RunDir
from blindside.runs.results import OWN_TARGET_NAME


def short_name(spec: str, labels: Mapping[str, str]) -> str:
    """A model SPEC without its provider or folders. A run's weight file goes by the run's name."""
    if spec in labels:
        return labels[spec]
    if " + " in spec:
        return " + ".join(short_name(member, labels) for member in spec.split(" + "))
    if ModelSpec(spec).kind in ("safetensors", "pt2", "onnx", "torchscript"):
        path = PurePosixPath(spec.replace("\\", "/"))
        is_of_run = path.name == RunDir(".").weights.name and path.parent.name
        return path.parent.name if is_of_run else path.name
    return re.sub(r"^(timm|torchvision|hf):|(?<=@).*/", "", spec)


def tell_apart(things: Sequence[tuple[str, Mapping[str, str]]]) -> list[str]:
    """Each thing is a name and its traits. Namesakes get the first traits that separate them."""
    names: list[tuple[str, ...]] = [(name,) for name, _ in things]
    for trait in dict.fromkeys(trait for _, traits in things for trait in traits):
        values = [traits.get(trait) or "none" for _, traits in things]
        seen = defaultdict(set)
        for name, value in zip(names, values, strict=True):
            seen[name].add(value)
        names = [
            (*name, f"{trait} {value}".strip()) if len(seen[name]) > 1 else name
            for name, value in zip(names, values, strict=True)
        ]
    return numbered_apart([f"{name} ({', '.join(more)})" if more else name for name, *more in names])


def count_targets(names: Collection[str]) -> str:
    return "a target for each image" if set(names) == {OWN_TARGET_NAME} else count(len(names), "target")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
