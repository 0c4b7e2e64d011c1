"""Checks that a test's numbers will mean what they say."""

from collections.abc import Sequence

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_warn
from numpy.typing import NDArray

from blindside.core.precision import float32
from blindside.datamodules import Selection, StageData
from blindside.errors import InputError
from blindside.evaluation.attackers import Attacker
from blindside.models import Classifier
from blindside.runs.results import Row

# Published datasets repeat a few images across their splits (Flowers102 has four such pairs).
DUPLICATES = 0.01
PROBE_IMAGES = 256


def describe_overlaps(scored: Selection, fitted: NDArray[np.uint64] | None, victim: Classifier) -> Row:
    """Which images the attack was `fitted` to, the victim was trained on and the test scores, by content."""
    row = Row()
    if fitted is not None:
        seen = row["seen_by_attacker"] = _overlap(scored.image_ids, fitted)
        if seen == len(scored):
            row["protocol"] = "same-images"
        else:
            row["protocol"] = "held-out" if seen <= DUPLICATES * len(scored) else "mixed"
    if victim.provenance.split:
        row["seen_by_victim"] = _overlap(scored.image_ids, victim.provenance.images)
        if fitted is not None:
            row["shared_training_images"] = _overlap(fitted, victim.provenance.images)
    return row


def require_unseen(attackers: Sequence[Attacker], scored: Selection) -> None:
    """Stop if a black-box victim was trained on the scored images."""
    attacks = [one for one in attackers if not one.is_noise] or attackers
    black_boxes = [
        victim for attacker in attacks for victim in attacker.victims if not attacker.knows(victim)
    ]
    for victim in dict.fromkeys(black_boxes):
        seen = _overlap(scored.image_ids, victim.provenance.images)
        if seen > DUPLICATES * len(scored):
            raise InputError(
                f"{victim.spec} was trained on {seen} of the {len(scored)} scored images "
                f"({victim.provenance.split} overlaps {scored.name}): "
                "score another split, or add `model.allow_overlap true`"
            )


def warn_of_shrinking(victims: Sequence[Classifier], image_size: int) -> None:
    for victim in victims:
        if 2 * min(victim.preprocessing.size or [image_size]) <= image_size:
            rank_zero_warn(
                f"{victim.spec} shrinks the {image_size} px images by half or more, which "
                "averages much of any perturbation away: lower the data's image_size"
            )


def near_chance(classes: int) -> float:
    """The accuracy, in percent, up to which a model with this many outputs may as well be guessing."""
    chance = 100 / classes
    return chance + min(max(chance / 2, 2), (100 - chance) / 5)


@torch.no_grad()
def require_accuracy(victims: Sequence[Classifier], data: StageData, floor: float | None) -> None:
    """Stop if a victim is near chance on a sample of the clean images: it has nothing to lose."""
    correct, total = [0] * len(victims), 0
    for images, labels in data.sample(PROBE_IMAGES):
        total += len(images)
        for number, victim in enumerate(victims):
            device = victim.mean.device
            with float32(device.type):
                correct[number] += int(
                    (victim(images.to(device).float()).argmax(1) == labels.to(device)).sum()
                )
    for victim, count in zip(victims, correct, strict=True):
        accuracy, classes = 100 * count / total, len(victim.classes)
        if floor is not None and accuracy < floor:
            raise InputError(f"{victim.spec} has {accuracy:.1f}% clean accuracy, below min_clean_accuracy")
        if floor is None and accuracy <= near_chance(classes):
            raise InputError(
                f"{victim.spec} has {accuracy:.1f}% clean accuracy on {total} images, near chance "
                f"({100 / classes:.1f}%): its class order, normalisation or input size is probably wrong, "
                "or it is untrained; to score it anyway, add `model.min_clean_accuracy 0`"
            )


def _overlap(images: NDArray[np.uint64], others: NDArray[np.uint64]) -> int:
    return int(np.isin(images, others).sum())
