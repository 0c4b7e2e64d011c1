"""The one check of a victim, before a test and an audit alike.

A model that is fed wrongly has little accuracy to lose, and would look robust. So this stops well above
chance too, if the cause is plain.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import binom, wilcoxon
from torch import Tensor
from torch.nn import functional as F

from blindside.core.pixels import to_bytes
from blindside.core.precision import float32
from blindside.core.seeds import same_draws
from blindside.core.spec import Channels
from blindside.datamodules import Selection
from blindside.datamodules.catalog import UNLABELLED
from blindside.datamodules.loading import spread
from blindside.errors import InputError
from blindside.evaluation.class_order import telling_mistake
from blindside.models import Classifier, Preprocessing
from blindside.models.classifier import IMAGENET_STATISTICS
from blindside.models.probe import trial_images

SAMPLED = 256  # images, whatever the size of the dataset
REPEATED = 32  # of those, to see whether the answers vary
RETRIED = 16  # of its mistakes, and as many of its right answers, under each other preprocessing
BATCH = 16
CLEAR_GAIN = 0.05  # the share of the sample that another preprocessing must gain
FEWEST_MISTAKES = 5  # with fewer, luck could explain even mending them all
FEW_IMAGES = 10  # on fewer, a sound model often does no better than luck
LEVEL = 0.00392157
NORMALISATIONS: dict[tuple[tuple[float, ...], tuple[float, ...]], str] = {
    IMAGENET_STATISTICS: "ImageNet's normalisation",
    ((0, 0, 0), (1, 1, 1)): "pixels from 0 to 1",
    ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)): "pixels from -1 to 1",
    ((0, 0, 0), (LEVEL, LEVEL, LEVEL)): "pixels from 0 to 255",
    (IMAGENET_STATISTICS[0], (LEVEL, LEVEL, LEVEL)): "Caffe's normalisation",
}
ANYWAY = "to score it anyway, add `model.min_clean_accuracy 0`"
Spelling = Callable[[dict[str, Any]], str]  # how the user would give a model these settings


@dataclass(frozen=True)
class CleanSample:
    """A few images as bytes, and their labels, which index the victim's outputs."""

    images: Sequence[Tensor]
    labels: NDArray[np.int64]

    @classmethod
    def gather(cls, batches: Iterable[tuple[Tensor, Tensor]]) -> Self:
        pairs = [
            pair
            for images, labels in batches
            for pair in zip(to_bytes(images).cpu(), labels.tolist(), strict=True)
        ]
        pairs = [pairs[position] for position in spread(len(pairs), SAMPLED)]
        return cls([image for image, _ in pairs], np.array([label for _, label in pairs]))

    def is_right(self, logits: Tensor) -> NDArray[np.bool_]:
        return (logits.argmax(1).numpy() == self.labels) & ~logits.isnan().any(1).numpy()

    def some(self, count: int, where: NDArray[np.bool_] | None = None) -> "CleanSample":
        """Evenly spaced ones, since the images may be sorted by class."""
        allowed = np.arange(len(self.labels)) if where is None else np.flatnonzero(where)
        positions = allowed[spread(len(allowed), count)]
        return CleanSample([self.images[position] for position in positions], self.labels[positions])


def as_mapping(settings: dict[str, Any]) -> str:
    return json.dumps({"spec": "...", **settings}).replace('"', "")


def check_victim(
    victim: Classifier,
    sample: CleanSample,
    floor: float | None = None,
    spell: Spelling = as_mapping,
    pool: Selection | None = None,
) -> float | None:
    """Stop, with the cause and the cure, if an attack on this victim would measure nothing.

    Args:
        victim: With its class names, if the images have labels.
        sample: The clean images.
        floor: The least accuracy in percent; by default, just above chance. With 0, only a victim that
            returns NaN or answers at random is refused.
        spell: Words the cure.
        pool: All the images that the sample is from, if they are known.

    Returns:
        Its accuracy on the sample in percent, or None if that was not measured.
    """
    _require_steady(victim, sample.some(REPEATED), spell)
    if floor == 0:
        return None
    if (sample.labels == UNLABELLED).any():
        _require_responsive(victim, sample.some(REPEATED))
        return None
    logits = _numbers(victim, sample)
    truth, predicted = sample.labels, logits.argmax(1).numpy()
    right, outputs = predicted == truth, len(victim.classes)
    accuracy = 100 * float(right.mean())
    is_lucky = binom.sf(right.sum() - 1, len(right), 1 / outputs) > 0.05 and accuracy <= 50
    is_few = len(right) < FEW_IMAGES
    is_guessing = floor is None and (accuracy <= near_chance(outputs) or (is_lucky and not is_few))
    found = f"{victim.spec} has {accuracy:.1f}% clean accuracy on {len(right)} images"
    found += f", near chance ({100 / outputs:.1f}%)" if is_guessing else ""

    mistake = telling_mistake(truth, predicted)
    if not victim.is_as_trained and (better := _better_input(victim, sample, logits)):
        fault, cure = _difference(victim.preprocessing, better[0], spell)
        doubt = ", unless the class order is" if mistake else ""
        raise InputError(
            f"{found}, and {fault} probably wrong{doubt}: it gets {better[1]:.0f}% with {cure}; {ANYWAY}"
        )
    if mistake and (is_guessing or not victim.is_as_trained):
        label, answer = (victim.classes[index] for index in mistake)
        raise InputError(
            f"{found}, yet it tells the classes apart, so the class order is probably wrong: it calls "
            f"{label!r} {answer!r}. List its classes in output order, with {spell({'classes': 'FILE'})}; "
            f"{ANYWAY}"
        )
    causes = f"its class order, normalisation or input size is probably wrong, or it is untrained; {ANYWAY}"
    causes = f"so few images may be to blame; otherwise {causes}" if is_few else causes
    is_padded = victim.reader.width == 2 and bool(((logits.amin(1) == 0) & (logits.amax(1) <= 1)).all())
    if len(set(predicted)) == 1 and (is_padded or _misses_the_rest(victim, sample, predicted[0], pool)):
        causes = "it puts a 0 beside one probability, so let it return that alone" if is_padded else causes
        raise InputError(
            f"{found}, and gives every image one answer, {victim.classes[predicted[0]]!r}: {causes}"
        )
    if is_guessing:
        raise InputError(f"{found}: {causes}")
    if accuracy < (floor or 0):
        raise InputError(f"{found}, below `model.min_clean_accuracy`")
    if len(set(predicted)) == 1:
        _require_responsive(victim, sample.some(REPEATED))
    return accuracy


def near_chance(classes: int) -> float:
    """The accuracy, in percent, up to which a model with this many outputs may as well be guessing."""
    chance = 100 / classes
    return chance + min(max(chance / 2, 2), (100 - chance) / 5)


@torch.no_grad()
def _logits(victim: Classifier, sample: CleanSample, seed: int = 0, size: int = BATCH) -> Tensor:
    device = victim.mean.device
    alike = [torch.stack(list(images)) for _, images in groupby(sample.images, Tensor.size)]
    with float32(device.type), same_draws(seed, device):
        return torch.cat([victim(batch.to(device) / 255).cpu() for one in alike for batch in one.split(size)])


def _numbers(victim: Classifier, sample: CleanSample, seed: int = 0, size: int = BATCH) -> Tensor:
    """The logits, if none is NaN."""
    logits = _logits(victim, sample, seed, size)
    if logits.isnan().any():
        raise InputError(
            f"{victim.spec} returns NaN for clean images: its weights hold NaN, it overflows in half "
            "precision, or it is given pixels in another range than it expects. Try it in float32, and "
            "check its mean and std"
        )
    return logits


def _require_steady(victim: Classifier, sample: CleanSample, spell: Spelling) -> None:
    """A randomised victim gets the same draws for an image and its attacked copies, so they must repeat."""
    # In small batches, since a victim may toss one coin for a whole batch.
    first, again = (_numbers(victim, sample, seed, size=4) for seed in (0, 0 if victim.randomized else 1))
    if torch.allclose(first, again, rtol=1e-3, atol=1e-4):
        return
    if victim.randomized:
        raise InputError(
            f"{victim.spec} cannot repeat its clean answers, so its noise would count as an attack's harm: "
            "give it as a PyTorch model that draws from the global generator of torch, NumPy or `random`"
        )
    raise InputError(
        f"{victim.spec} answers at random, and its own noise would count as an attack's harm: switch off "
        "what stays in training mode, such as F.dropout; or, for a deliberate defence, add "
        f"{spell({'randomized': True})}"
    )


def _misses_the_rest(victim: Classifier, sample: CleanSample, answer: int, pool: Selection | None) -> bool:
    """Whether it gives its one answer for other classes too. The sample may hold few or none of those."""
    if pool is None:
        return bool((sample.labels != answer).any())
    rest = np.flatnonzero(pool.labels != answer)
    images = [to_bytes(pool[index][0]) for index in rest[spread(len(rest), REPEATED)].tolist()]
    return bool(images) and bool((_numbers(victim, replace(sample, images=images)).argmax(1) == answer).all())


def _require_responsive(victim: Classifier, sample: CleanSample) -> None:
    """One answer may be right for images of one class or of unknown ones. One score for anything is not."""
    _, height, width = sample.images[0].shape
    others = to_bytes(trial_images((height, width), torch.device("cpu")))
    logits = _logits(victim, replace(sample, images=[*sample.images, *others]))
    if (logits == logits[0]).all():
        raise InputError(
            f"{victim.spec} gives every image one answer, even noise: check its weights; {ANYWAY}"
        )


def _better_input(
    victim: Classifier, sample: CleanSample, logits: Tensor
) -> tuple[Preprocessing, float] | None:
    """A common preprocessing that is clearly better than the one that gave `logits`, and its accuracy.

    Each is tried on a few images, and only the most promising on all.
    """
    right = sample.is_right(logits)
    if (~right).sum() < max(FEWEST_MISTAKES, CLEAR_GAIN * len(right)):
        return None
    mistakes, successes = sample.some(RETRIED, ~right), sample.some(RETRIED, right)
    promise = {}
    for form in _other_inputs(victim.preprocessing):
        mended = mistakes.is_right(_logits_under(form, victim, mistakes)).mean()
        if mended >= 0.25:
            kept = successes.is_right(_logits_under(form, victim, successes)).mean() if right.any() else 0
            promise[form] = mended * (~right).mean() + kept * right.mean()
    best = max(promise, key=promise.__getitem__, default=None)
    if best is None or promise[best] <= right.mean():
        return None
    other = _logits_under(best, victim, sample)
    answers = other.argmax(1).numpy()
    if not _helps_all_classes(sample.labels, sample.is_right(other), right):
        return None
    if telling_mistake(sample.labels, answers) or not _is_clear(sample, other, logits):
        return None
    return best, 100 * float(sample.is_right(other).mean())


def _other_inputs(own: Preprocessing) -> Iterator[Preprocessing]:
    """The smaller changes come first, and so win a tie."""
    statistics = [(own.mean, own.std), *([] if own.dtype == "uint8" else NORMALISATIONS)]
    orders = (
        [own.channels]
        if own.channels == "grey"
        else [own.channels, "rgb" if own.channels == "bgr" else "bgr"]
    )
    for (mean, std), channels in list(product(dict.fromkeys(statistics), orders))[1:]:
        yield replace(own, mean=mean, std=std, channels=cast(Channels, channels))


def _logits_under(form: Preprocessing, victim: Classifier, sample: CleanSample) -> Tensor:
    own = victim.preprocessing
    victim.expect(form)
    try:
        return _logits(victim, sample)
    except Exception:  # a network may reject pixels outside its range
        return torch.full((len(sample.labels), 1), torch.nan)
    finally:
        victim.expect(own)


def _helps_all_classes(labels: NDArray[np.int64], now: NDArray[np.bool_], before: NDArray[np.bool_]) -> bool:
    """Wrong input pushes a model towards one answer, which looks like a gain if that class is common."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    recalls, earlier = (np.bincount(classes, right) / counts for right in (now, before))
    return bool((recalls > 0).sum() > 1 and recalls.mean() - earlier.mean() >= CLEAR_GAIN)


def _is_clear(sample: CleanSample, other: Tensor, own: Tensor) -> bool:
    """Whether the `other` logits are right for many more images, and for more than luck explains."""
    now, before = sample.is_right(other), sample.is_right(own)
    gained, lost = (now & ~before).sum(), (before & ~now).sum()
    luck = binom.sf(gained - 1, gained + lost, 0.5)  # McNemar's test
    if gained - lost < CLEAR_GAIN * len(now) or luck >= 0.05:
        return False
    if luck < (0.001 if lost else 0.01):  # the best of a dozen tries often wins more than it loses
        return True
    # A few dozen images seldom settle it by their answers alone, so the losses on all of them may confirm it.
    losses = [F.cross_entropy(one, torch.from_numpy(sample.labels), reduction="none") for one in (other, own)]
    return bool(wilcoxon(*(one.numpy() for one in losses), alternative="less").pvalue < 0.001)


def _difference(own: Preprocessing, better: Preprocessing, spell: Spelling) -> tuple[str, str]:
    """What is wrong, and its cure, in words."""
    ways, settings = {}, dict[str, Any]()
    if (better.mean, better.std) != (own.mean, own.std):
        ways["the normalisation"] = NORMALISATIONS[better.mean, better.std]
        settings |= {"mean": better.mean, "std": better.std}
    if better.channels != own.channels:
        ways["the channel order"] = f"{str(better.channels).upper()} channels"
        settings["channels"] = better.channels
    fault = " and ".join(ways) + (" are" if len(ways) > 1 else " is")
    return fault, f"{' and '.join(ways.values())}, which is {spell(settings)}"
