"""The user's model as a victim, and which of its outputs each of the folders stands for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from blindside.core.class_lists import read_class_list
from blindside.core.classes import imagenet_classes, name_key, standard_names
from blindside.core.precision import float32
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.naming import class_numbers, from_numbers
from blindside.errors import InputError
from blindside.models import Classifier, ModelSpec, load_classifier
from blindside.models.exported import Exported
from blindside.models.specs import unwrap

ClassList = str | os.PathLike[str] | Sequence[str] | None


def read_classes(classes: ClassList) -> tuple[str, ...]:
    """Names in output order, from a file, a list or the word `imagenet`. WordNet ids become names."""
    if not isinstance(classes, str | os.PathLike):
        return standard_names(tuple(map(str, () if classes is None else classes)))
    return imagenet_classes() if classes == "imagenet" else read_class_list(Path(classes).expanduser())


# Its name and source go into a victim's `code`, so after any change a started audit would refuse to continue.
class Adapted(nn.Module):
    """A user's module, fed in the type of its weights. Its scores may lead a tuple, or be `logits`."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, images: Tensor) -> Tensor:
        dtypes = {weight.dtype for weight in self.parameters() if weight.is_floating_point()}
        output = self.module(images.to(dtypes.pop()) if len(dtypes) == 1 else images)
        output = output["logits"] if isinstance(output, Mapping) else output
        return output[0] if isinstance(output, tuple | list) else output


def frozen_victim(
    victim: str | os.PathLike[str] | nn.Module, classes: Sequence[str], size: int | None
) -> Classifier:
    """The victim, frozen. A user's module is copied."""
    if not isinstance(victim, nn.Module):
        spec = os.fspath(victim)
        return load_classifier(ModelSpec(spec, size=size) if ModelSpec(spec).library else spec, classes)
    victim = unwrap(victim)
    carried = getattr(victim, "classes", ())
    names = read_classes(carried) if isinstance(carried, list | tuple) else ()
    return load_classifier(Classifier(Adapted(victim), classes=names, spec=type(victim).__name__))


def describe(
    victim: Classifier, size: int | None, mean: Sequence[float] | None, std: Sequence[float] | None
) -> None:
    """Tell the victim what its weights do not say."""
    if any(values is not None and len(values) != 3 for values in (mean, std)):
        raise InputError("the mean and the std are three numbers each: red, green and blue")
    if (size is not None and size < 1) or (std is not None and not min(std) > 0):
        raise InputError("the size and the std must be positive")
    own = victim.preprocessing
    if ModelSpec(victim.spec).library == "clip":
        size = None  # it was built for it, in whole patches
    if size and own.size not in (None, (size, size)) and isinstance(victim.network, Exported):
        raise InputError(f"{victim.spec} was exported for {own.size[0]} x {own.size[1]} px: drop --size")
    victim.expect(
        replace(
            own,
            size=(size, size) if size else own.size,
            mean=own.mean if mean is None else tuple(map(float, mean)),
            std=own.std if std is None else tuple(map(float, std)),
        )
    )


def name_outputs(
    victim: Classifier, listed: Sequence[str], catalog: Catalog, present: Sequence[int], image_size: int
) -> list[int]:
    """Give the victim its class names, and return its output for each of the `present` labels."""
    outputs, folders = victim.count_outputs(image_size), [catalog.classes[label] for label in present]
    if outputs < 2:
        raise InputError(f"{victim.spec} has one output, z: make it return a score for each class, (0, z)")
    if listed and len(listed) != outputs:
        raise InputError(f"{victim.spec} has {outputs} outputs, but {len(listed)} classes are listed")
    numbers = class_numbers(folders)
    if listed or victim.classes:
        victim.classes = tuple(listed or victim.classes)
    elif len(catalog.classes) == outputs:
        victim.classes = catalog.classes
    elif len(folders) == outputs:
        victim.classes = tuple(folders)
    elif numbers:
        victim.classes = tuple(map(str, range(outputs)))
    else:
        raise InputError(
            f"{victim.spec} has {outputs} outputs and no class names, and the data has {len(folders)} "
            "classes: add --classes FILE, with one name a line in output order"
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
    with torch.random.fork_rng(), float32(victim.mean.device.type):
        torch.manual_seed(0)
        return victim(torch.rand(2, 3, image_size, image_size).to(victim.mean.device))[0, :16].tolist()
