"""Which class an untargeted attack pushes each image away from."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import Goal

# dataset: the true labels, matched to the surrogate's classes by name.
# predicted: the surrogate's own prediction for the clean image.
# published: the dataset's label indices, whatever they mean to the surrogate, as in MF-CLIP's baselines.
Labels = Literal["dataset", "predicted", "published"]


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
                f"{error}; to attack its own predictions, add --model.labels predicted"
            ) from error
    elif labels == "published" and surrogate.count_outputs(image_size) < len(classes):
        raise InputError(f"{surrogate.spec} has fewer outputs than the data's {len(classes)} classes")
    return labels


@torch.no_grad()
def untargeted_goal(labels: Labels, surrogate: Classifier, images: Tensor, truth: Tensor) -> Goal:
    return Goal(surrogate(images).argmax(1) if labels == "predicted" else truth)
