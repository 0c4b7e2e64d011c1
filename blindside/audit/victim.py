"""The user's model as a victim, and which of its outputs each of the folders stands for."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from blindside.core.classes import name_key
from blindside.core.precision import float32
from blindside.core.seeds import same_draws
from blindside.core.settings import as_list
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.naming import class_numbers, from_numbers
from blindside.errors import InputError
from blindside.models import Classifier, ModelSpec
from blindside.models.specs import load_described, unwrap

VictimSource = str | os.PathLike[str] | ModelSpec | nn.Module


def frozen_victim(victim: VictimSource, settings: dict[str, Any], classes: Sequence[str]) -> Classifier:
    """The victim, with those of a `ModelSpec`'s `settings` that were given. `classes` are the data's."""
    given = {name: value for name, value in settings.items() if value is not None and value is not False}
    if isinstance(victim, nn.Module):
        return load_described(ModelSpec(type(unwrap(victim)).__name__, **given), module=victim)
    model = victim if isinstance(victim, ModelSpec) else ModelSpec(os.fspath(victim))
    return load_described(replace(model, **given), classes)


def as_options(settings: dict[str, Any]) -> str:
    """A victim's settings, as the audit's command takes them."""
    words = []
    for name, value in settings.items():
        words += [f"--{name}", *([] if value is True else map(str, as_list(value)))]
    return " ".join(words)


def name_outputs(victim: Classifier, catalog: Catalog, present: Sequence[int], image_size: int) -> list[int]:
    """Give the victim its class names, and return its output for each of the `present` labels."""
    outputs, folders = victim.count_outputs(image_size), [catalog.classes[label] for label in present]
    numbers = class_numbers(folders)
    if not victim.classes:
        if len(catalog.classes) == outputs or (outputs, len(catalog.classes)) == (1001, 1000):
            victim.name_outputs(catalog.classes, image_size)
        elif len(folders) == outputs or numbers:
            victim.classes = tuple(folders if len(folders) == outputs else map(str, range(outputs)))
        else:
            raise InputError(
                f"{victim.spec} has {outputs} outputs and no class names, and the data has {len(folders)} "
                f"classes: add --classes FILE, with one name a line in output order{victim.reader.choice}"
            )
    position = {name_key(name): index for index, name in enumerate(victim.classes)}
    unknown = [name for name in folders if name_key(name) not in position]
    if unknown and numbers:
        return list(from_numbers(catalog, numbers, victim.classes, first=0).relabel or ())
    if unknown:
        raise InputError(
            f"{len(unknown)} of the data's {len(folders)} classes, such as {unknown[0]!r}, are not among "
            f"those of {victim.spec}, which begin with {victim.classes[0]!r}: "
            "rename the folders, or correct --classes"
        )
    return [position[name_key(name)] for name in folders]


@torch.no_grad()
def signature(victim: Classifier, image_size: int) -> list[float]:
    """Some of its scores for a fixed image. They change with a module's settings, which no hash sees."""
    device = victim.mean.device
    with same_draws(0, device), float32(device.type):
        logits = victim(torch.rand(2, 3, image_size, image_size).to(device))[0, :16]
    return (
        logits.exp() if victim.reader.scores == "probabilities" and victim.reader.width != 1 else logits
    ).tolist()
