"""The user's models as victims: loading them, matching their outputs to the folders, and checking them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from blindside.core.classes import name_key
from blindside.core.precision import float32
from blindside.core.seeds import same_draws
from blindside.core.settings import as_list
from blindside.datamodules import ImageDataModule, splitting
from blindside.datamodules.catalog import Catalog, Samples
from blindside.datamodules.naming import class_numbers, from_numbers
from blindside.errors import InputError
from blindside.evaluation.checkup import SAMPLED, CleanSample, check_victim
from blindside.models import Classifier, ModelSpec
from blindside.models.specs import load_described, unwrap
from blindside.objectives import CrossEntropy, Goal

VictimSource = str | os.PathLike[str] | ModelSpec | nn.Module


@dataclass(frozen=True)
class Victim:
    """A model, and its output for each of the audit's classes."""

    model: Classifier
    outputs: list[int]

    def check(self, data: ImageDataModule, samples: Samples, floor: float | None, seed: int) -> None:
        """Stop if an attack on this model would measure nothing."""
        pool = data.selection("sample", relabelled(samples, dict(enumerate(self.outputs))))
        chosen = splitting.shuffled(samples, seed)[:SAMPLED].tolist()
        pixels, labels, _ = torch.utils.data.default_collate([pool[position] for position in chosen])
        check_victim(self.model, CleanSample.gather([(pixels, labels)]), floor, as_options, pool)

    @torch.no_grad()
    def scores(self, images: Tensor) -> Tensor:
        """Its logits, as a test takes them. A randomised model makes the same draws each time."""
        device = self.model.mean.device
        with same_draws(0, device), float32(device.type):
            return self.model(images.to(device)).cpu()

    def signature(self, shape: tuple[int, int]) -> list[float]:
        """Some of its scores for a fixed image. They change with a module's settings, which no hash sees."""
        images = torch.rand(2, 3, *shape, generator=torch.Generator().manual_seed(0))
        return self.scores(images)[0, :16].clamp(-1e9, 1e9).tolist()

    @torch.enable_grad()
    def has_gradients(self, images: Tensor) -> bool:
        images = images.to(self.model.mean.device, copy=True).requires_grad_()
        loss = CrossEntropy().bind(self.model, images, Goal(images.new_zeros(len(images), dtype=torch.long)))
        try:
            with float32(images.device.type):
                (gradient,) = torch.autograd.grad(loss(images).sum(), images)
        except (InputError, RuntimeError):  # ONNX, quantised layers, a detour through NumPy
            return False
        return bool(gradient.isfinite().all() and gradient.any())


def load_victim(victim: VictimSource, settings: dict[str, Any], classes: Sequence[str]) -> Classifier:
    """The model, with the given `settings` where it has none of its own. `classes` are the data's."""
    given = {name: value for name, value in settings.items() if value is not None and value is not False}
    if isinstance(victim, nn.Module):
        return load_described(ModelSpec(type(unwrap(victim)).__name__, **given), module=victim)
    model = victim if isinstance(victim, ModelSpec) else ModelSpec(os.fspath(victim))
    unset = {name: value for name, value in given.items() if getattr(model, name) == getattr(ModelSpec, name)}
    return load_described(replace(model, **unset), classes)


def match_classes(
    models: Sequence[Classifier], catalog: Catalog, samples: Samples, image_size: int
) -> tuple[list[Victim], list[str], Samples]:
    """The victims; the audit's classes, as the first victim names them; and the samples with those labels."""
    present, first = sorted(set(samples.labels.tolist())), models[0]
    outputs, *_ = [_name_outputs(model, catalog, present, image_size) for model in models]
    # A lone class is joined by others, to be mistaken for.
    attacked = sorted({*outputs, *(range(min(10, len(first.classes))) if len(present) == 1 else ())})
    classes = [first.classes[output] for output in attacked]
    labels = {label: attacked.index(output) for label, output in zip(present, outputs, strict=True)}
    others = [Victim(model, _find_outputs(model, classes)) for model in models[1:]]
    return [Victim(first, attacked), *others], classes, relabelled(samples, labels)


def relabelled(samples: Samples, new: dict[int, int]) -> Samples:
    return replace(samples, labels=torch.tensor([new[label] for label in samples.labels.tolist()]).numpy())


def as_options(settings: dict[str, Any]) -> str:
    """A victim's settings, as the audit's command takes them."""
    words = []
    for name, value in settings.items():
        words += [f"--{name}", *([] if value is True else map(str, as_list(value)))]
    return " ".join(words)


def _name_outputs(victim: Classifier, catalog: Catalog, present: Sequence[int], image_size: int) -> list[int]:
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
    if numbers and set(map(name_key, folders)) - set(map(name_key, victim.classes)):
        return list(from_numbers(catalog, numbers, victim.classes, first=0).relabel or ())
    return _find_outputs(victim, folders)


def _find_outputs(victim: Classifier, classes: Sequence[str]) -> list[int]:
    position = {name_key(name): index for index, name in enumerate(victim.classes)}
    if unknown := [name for name in classes if name_key(name) not in position]:
        raise InputError(
            f"{len(unknown)} of the data's {len(classes)} classes, such as {unknown[0]!r}, are not among "
            f"those of {victim.spec}, which begin with {victim.classes[0]!r}: "
            "rename the folders, or correct --classes"
        )
    return [position[name_key(name)] for name in classes]
