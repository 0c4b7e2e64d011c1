"""Short names that still tell different things apart."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from blindside.core.spec import ModelSpec
from blindside.reporting.rates import grouped
from blindside.runs.folder import RunDir


def short_name(spec: str | None, labels: Mapping[str, str]) -> str:
    """A model SPEC without its provider or folders. A run's weight file goes by the run's name."""
    if not spec:
        return ""
    if spec in labels:
        return labels[spec]
    if " + " in spec:
        return " + ".join(short_name(member, labels) for member in spec.split(" + "))
    if ModelSpec(spec).kind in ("safetensors", "pt2", "onnx"):
        path = PurePosixPath(spec.replace("\\", "/"))
        is_of_run = path.name == RunDir(".").weights.name and path.parent.name
        return path.parent.name if is_of_run else path.name
    return re.sub(r"^(timm|torchvision):|(?<=@).*/", "", spec)


def tell_apart(things: Sequence[tuple[str, Mapping[str, str]]]) -> list[str]:
    """Each thing is a name and its traits. Namesakes get the first traits that separate them."""
    added: list[list[str]] = [[] for _ in things]
    for trait in dict.fromkeys(trait for _, traits in things for trait in traits):
        for namesakes in grouped(range(len(things)), lambda i: (things[i][0], *added[i])).values():
            values = [things[index][1].get(trait, "") for index in namesakes]
            if len(set(values)) == 1:
                continue
            for index, value in zip(namesakes, values, strict=True):
                added[index].append(f"{trait} {value or 'none'}".strip())
    names = [
        f"{name} ({', '.join(more)})" if more else name for (name, _), more in zip(things, added, strict=True)
    ]
    return numbered(names, " #")


def numbered(names: Sequence[str], separator: str) -> list[str]:
    """The names, with a number after each repeat."""
    uses, unique = Counter[str](), dict[str, None]()
    for name in names:
        candidate = name
        while candidate in unique:
            uses[name] += 1
            candidate = f"{name}{separator}{uses[name] + 1}"
        unique[candidate] = None
    return list(unique)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
