"""Which class an attack pushes each image away from, or towards."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from blindside.core.classes import find_class
from blindside.errors import InputError
from blindside.models import Classifier, Generator
from blindside.objectives import Goal

# dataset: the true labels, matched to the surrogate's classes by name.
# predicted: the surrogate's own prediction for the clean image.
# published: the dataset's label indices, whatever they mean to the surrogate, as in MF-CLIP's baselines.
Labels = Literal["dataset", "predicted", "published"]
# One class, by name or index, or one for each image.
GivenTargets = Tensor | Sequence[int | str] | int | str


def settle_labels(labels: Labels, surrogate: Classifier, classes: Sequence[str], image_size: int) -> Labels:
    """Check that the surrogate can use these labels, and align it to them. Unlabelled data has none."""
    if not classes:
        if labels == "published":
            raise InputError("labels: published needs labelled data")
        return "predicted"
    if labels == "dataset":
        try:
            surrogate.align(classes, image_size)
        except InputError as error:
            raise InputError(
                f"{error.message}; to attack its own predictions, add `model.labels predicted`"
            ) from error
    elif labels == "published" and surrogate.count_outputs(image_size) < len(classes):
        raise InputError(f"{surrogate.spec} has fewer outputs than the data's {len(classes)} classes")
    return labels


@torch.no_grad()
def untargeted_goal(labels: Labels, surrogate: Classifier, images: Tensor, truth: Tensor) -> Goal:
    """Away from the `truth`, or from the surrogate's own predictions."""
    return Goal(surrogate(images).argmax(1) if labels == "predicted" else truth)


def targeted_goal(targets: GivenTargets, classes: Sequence[str], images: Tensor) -> Goal:
    """Towards one of `classes`, by name or index, or towards an index for each image."""
    if isinstance(targets, str):
        targets = find_class(classes, targets)
    elif isinstance(targets, Sequence):
        targets = [find_class(classes, one) if isinstance(one, str) else one for one in targets]
    indices = torch.as_tensor(targets)
    if indices.dim() == 0:
        indices = indices.repeat(len(images))
    return Goal(class_indices(indices, len(classes), images), targeted=True)


def generator_goal(generator: Generator, images: Tensor, targets: GivenTargets | None) -> Goal | None:
    """A generator's goal. Without `targets`, the images take its own in turn."""
    own = generator.targets
    if own is None:
        if targets is not None:
            raise InputError("this generator is untargeted, so it cannot take targets")
        return None
    if targets is None:
        targets = torch.tensor(own.indices).repeat(len(images))[: len(images)]
    goal = targeted_goal(targets, own.classes, images)
    if others := set(goal.labels.tolist()) - set(own.indices):
        raise InputError(f"the generator was not trained for class {min(others)}; its targets: {own}")
    return goal


def class_indices(values: Tensor | Sequence[int], classes: int, images: Tensor) -> Tensor:
    """A caller's labels or targets, checked, on the images' device."""
    indices = torch.as_tensor(values, device=images.device)
    if indices.is_floating_point() or indices.shape != (len(images),):
        raise InputError(
            f"{len(images)} images need as many class indices, not {indices.dtype} of {list(indices.shape)}"
        )
    if not 0 <= indices.min() <= indices.max() < classes:
        raise InputError(
            f"class indices run from 0 to {classes - 1}, and these from {indices.min()} to {indices.max()}"
        )
    return indices.long()
