"""The check of clean accuracy that opens an audit, and the likely cause where it fails."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import binom
from torch import Tensor

from blindside.core.precision import float32
from blindside.errors import InputError
from blindside.evaluation.checks import near_chance
from blindside.models import Classifier
from blindside.models.classifier import IMAGENET_STATISTICS

NORMALISATIONS = {
    "ImageNet's normalisation": IMAGENET_STATISTICS,
    "pixels from 0 to 1": ((0, 0, 0), (1, 1, 1)),
    "pixels from -1 to 1": ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "pixels from 0 to 255": ((0, 0, 0), (0.00392157, 0.00392157, 0.00392157)),
}
RETRIED = 48  # images, under each other normalisation


def check_accuracy(
    victim: Classifier, images: Tensor, labels: Tensor, stated: Collection[str]
) -> tuple[float, str]:
    """The accuracy on these images, and any doubt about it. `labels` index the victim's outputs.

    A model that is fed wrongly has little to lose, and would look robust. So this stops well above chance
    too if the cause is plain, unless the user has `stated` the `classes` or the `normalisation` in doubt.
    """
    truth, predicted = labels.numpy(), _predict(victim, images)
    right, outputs = predicted == truth, len(victim.classes)
    accuracy = 100 * float(right.mean())
    lucky = binom.sf(right.sum() - 1, len(right), 1 / outputs) > 0.05 and accuracy <= 50
    guessing = accuracy <= near_chance(outputs) or lucky
    found = f"{victim.spec} has {accuracy:.1f}% clean accuracy on {len(right)} images"
    found += f", near chance ({100 / outputs:.1f}%)" if guessing else ""

    doubt, traded = "", _traded(truth, predicted)
    if traded or _misordered(truth, predicted):
        label = traded[0] if traded else np.bincount(truth[~right]).argmax()
        answer = np.bincount(predicted[~right & (truth == label)]).argmax()
        doubt = (
            f"{found}, yet it tells the classes apart, so the class order is probably wrong: it calls "
            f"{victim.classes[label]!r} {victim.classes[answer]!r} (output {answer}, from 0)."
        )
        if traded or guessing or "classes" not in stated:
            raise InputError(f"{doubt} Give --classes FILE with one name a line, in output order")
    cures = _better_normalisations(victim, images[:RETRIED], truth, right)
    if better := max(cures, key=lambda cure: cure[0], default=None):
        cause = f"the normalisation is probably wrong: it gets {better[0]:.0f}% with {better[1]}"
        if guessing or "normalisation" not in stated:
            raise InputError(f"{found}, and {cause}")
        return accuracy, f"{found}, and {cause}."
    if guessing:
        raise InputError(
            f"{found}: the likely causes are the class order (--classes) and the normalisation "
            "(--mean, --std), although no common normalisation helps; or the input size, or BGR channels"
        )
    return accuracy, doubt


@torch.no_grad()
def _predict(victim: Classifier, images: Tensor) -> NDArray[np.int64]:
    with float32(images.device.type):
        return torch.cat([victim(batch).argmax(1) for batch in images.split(16)]).cpu().numpy()


def _traded(truth: NDArray[np.int64], predicted: NDArray[np.int64]) -> list[int]:
    """Classes that are never recognised, and whose usual answers lead round in a ring among them."""
    usual = {}
    for label in np.unique(truth).tolist():
        counts = np.bincount(answers := predicted[truth == label])
        if label not in answers and counts.max() >= max(4, 0.6 * len(answers)):
            usual[label] = int(counts.argmax())
    while loose := [label for label, answer in usual.items() if answer not in usual]:
        del usual[loose[0]]
    return list(usual.values())


def _misordered(truth: NDArray[np.int64], predicted: NDArray[np.int64]) -> bool:
    """Whether images of one class get one answer, far more often than they get the right one."""
    pairs = np.triu_indices(len(truth), 1)
    kin, agree = (truth[:, None] == truth)[pairs], (predicted[:, None] == predicted)[pairs]
    if min(kin.sum(), (~kin).sum()) < 6:
        return False
    # Two images that are each right with probability p agree at least p² of the time, and seldom over p.
    telling = agree[kin].mean() - agree[~kin].mean()
    return bool(telling > 0.25 and (predicted == truth).mean() < 0.6 * telling)


def _better_normalisations(
    victim: Classifier, images: Tensor, truth: NDArray[np.int64], right: NDArray[np.bool_]
) -> Iterator[tuple[float, str]]:
    own, truth, right = victim.preprocessing, truth[: len(images)], right[: len(images)]
    if right.mean() >= 0.85:
        return
    for name, (mean, std) in NORMALISATIONS.items():
        if (mean, std) == (own.mean, own.std):
            continue
        trial = Classifier(victim.network, replace(own, mean=mean, std=std)).to(images.device)
        now = _predict(trial, images) == truth
        gained, lost = (now & ~right).sum(), (right & ~now).sum()
        if binom.sf(gained - 1, gained + lost, 0.5) < 0.01:  # McNemar's test
            flags = f"--mean {' '.join(map(str, mean))} --std {' '.join(map(str, std))}"
            yield 100 * float(now.mean()), f"{name}, which is {flags}"
