"""Checks that an evaluation's numbers will mean what they say, made before anything is crafted."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from blindside.core.precision import float32
from blindside.datamodules import Selection
from blindside.errors import InputError
from blindside.models import Classifier

# Published datasets repeat a few images across their splits (Flowers102 has four such pairs).
DUPLICATES = 0.01
PROBE_IMAGES = 256


def overlap(images: NDArray[np.uint64], others: NDArray[np.uint64]) -> int:
    return int(np.isin(images, others).sum())


def describe_protocol(scored: Selection, fitted: NDArray[np.uint64] | None) -> dict[str, Any]:
    """Whether the attack was fitted to the images that it is scored on, judged by their content."""
    if fitted is None:
        return {}
    seen = overlap(scored.image_ids, fitted)
    protocol = (
        "same-images" if seen == len(scored) else "held-out" if seen <= DUPLICATES * len(scored) else "mixed"
    )
    return {"protocol": protocol, "seen_by_attacker": seen}


def describe_victim(
    victim: Classifier, scored: Selection, fitted: NDArray[np.uint64] | None
) -> dict[str, Any]:
    """How the victim's training images, if they are known, overlap the scored ones and the attacker's."""
    if not victim.provenance.split:
        return {}
    trained = victim.provenance.images
    shared = None if fitted is None else overlap(fitted, trained)
    return {"seen_by_victim": overlap(scored.image_ids, trained), "shared_training_images": shared}


def require_unseen(victim: Classifier, scored: Selection) -> None:
    seen = overlap(scored.image_ids, victim.provenance.images)
    if seen > DUPLICATES * len(scored):
        raise InputError(
            f"{victim.spec} was trained on {seen} of the {len(scored)} scored images "
            f"({victim.provenance.split} overlaps {scored.name}): "
            "score another split, or add --model.allow_overlap true"
        )


def near_chance(classes: int) -> float:
    """The accuracy, in percent, up to which a model with this many outputs may as well be guessing."""
    chance = 100 / classes
    return chance + min(max(chance / 2, 2), (100 - chance) / 5)


@torch.no_grad()
def require_accuracy(
    victims: list[Classifier], scored: Selection, floor: float | None, batch_size: int
) -> None:
    """Stop if a victim is near chance on a sample of the clean images: it has nothing to lose."""
    sample = torch.linspace(0, len(scored) - 1, min(PROBE_IMAGES, len(scored))).round().long()
    correct = [0] * len(victims)
    for indices in sample.split(batch_size):
        images, labels, _ = torch.utils.data.default_collate([scored[index] for index in indices.tolist()])
        for number, victim in enumerate(victims):
            with float32(victim.mean.device.type):
                correct[number] += int(
                    (victim(images.to(victim.mean.device)).argmax(1).cpu() == labels).sum()
                )
    for victim, count in zip(victims, correct, strict=True):
        accuracy, classes = 100 * count / len(sample), len(victim.classes)
        if floor is not None and accuracy < floor:
            raise InputError(f"{victim.spec} has {accuracy:.1f}% clean accuracy, below min_clean_accuracy")
        if floor is None and accuracy <= near_chance(classes):
            raise InputError(
                f"{victim.spec} has {accuracy:.1f}% clean accuracy on {len(sample)} images, near chance "
                f"({100 / classes:.1f}%): its class order, normalisation or input size is probably wrong, "
                "or it is untrained; to score it anyway, add --model.min_clean_accuracy 0"
            )
