"""Checks that a test's numbers will mean what they say."""

from collections.abc import Sequence

import numpy as np
from lightning.pytorch.utilities import rank_zero_warn
from numpy.typing import NDArray

from blindside.datamodules import Selection
from blindside.errors import InputError
from blindside.evaluation.attackers import Attacker
from blindside.models import Classifier
from blindside.runs.results import Row

# Published datasets repeat a few images across their splits (Flowers102 has four such pairs).
DUPLICATES = 0.01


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


def require_proportions(victims: Sequence[Classifier], shape: tuple[int, int]) -> None:
    """Stop if a victim would stretch the images. It may be off by a pixel, from rounding."""
    height, width = shape
    for victim in victims:
        rows, columns = victim.preprocessing.size or shape
        if abs(height * columns - width * rows) >= max(rows, columns):
            raise InputError(
                f"{victim.spec} takes {rows} x {columns} px, and would stretch the {height} x {width} px "
                "images: score it apart from models of other proportions, as "
                f"{{spec: ..., size: [{rows}, {columns}]}}"
            )


def _overlap(images: NDArray[np.uint64], others: NDArray[np.uint64]) -> int:
    return int(np.isin(images, others).sum())
