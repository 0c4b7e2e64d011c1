"""What an evaluation leaves: counts and their provenance. Every rate is derived here, and only here."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Predictions = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Counts:
    """Numbers of images. Every rate is a percentage of all `images`, whether classified correctly or not."""

    images: int
    changed: int
    clean_correct: int | None = None
    adversarial_correct: int | None = None
    hit_target: int | None = None

    @classmethod
    def of(
        cls,
        clean: Predictions,
        adversarial: Predictions,
        labels: Predictions | None = None,
        target: int | None = None,
    ) -> Self:
        return cls(
            images=len(clean),
            changed=int((adversarial != clean).sum()),
            clean_correct=None if labels is None else int((clean == labels).sum()),
            adversarial_correct=None if labels is None else int((adversarial == labels).sum()),
            hit_target=None if target is None else int((adversarial == target).sum()),
        )

    @property
    def clean_accuracy(self) -> float | None:
        return self._rate(self.clean_correct)

    @property
    def adversarial_accuracy(self) -> float | None:
        return self._rate(self.adversarial_correct)

    @property
    def accuracy_drop(self) -> float | None:
        """Clean minus adversarial accuracy, which may be negative. MF-CLIP's success rate."""
        if self.clean_correct is None or self.adversarial_correct is None:
            return None
        return self._rate(self.clean_correct - self.adversarial_correct)

    @property
    def fooling_rate(self) -> float | None:
        """Images whose prediction changed. Needs no labels."""
        return self._rate(self.changed)

    @property
    def targeted_success(self) -> float | None:
        """Images predicted as the target, those that belong to it included. CGNC's success rate."""
        return self._rate(self.hit_target)

    def _rate(self, count: int | None) -> float | None:
        return None if count is None else 100 * count / self.images


WORST_CASE = "worst-case"  # an audit's `attack` that takes each image's worst outcome
RATES = ("clean_accuracy", "adversarial_accuracy", "accuracy_drop", "fooling_rate", "targeted_success")
IDENTITY = ("attack", "surrogate", "victim", "defense", "eps", "target", "white_box")
COLUMNS = (
    *IDENTITY,
    "images",
    *RATES,
    *("target_name", "protocol", "split", "split_fingerprint", "image_size", "seed", "labels", "generator"),
    *("framing", "normalization", "precision", "batch_size"),
    *("changed", "clean_correct", "adversarial_correct", "hit_target"),
    *("seen_by_attacker", "seen_by_victim", "shared_training_images"),
    *("seconds", "surrogate_passes", "peak_memory_mb", "linf", "l2", "psnr", "ssim"),
    *("victim_hash", "surrogate_hash", "generator_hash", "method", "victim_code"),
)


@dataclass(frozen=True)
class Record:
    """One row of `results.csv`, with the predictions behind it. `eps` is in 8-bit levels."""

    attack: str
    surrogate: str | None
    victim: str
    defense: str | None
    eps: int
    target: int | None
    white_box: bool
    clean: Predictions = field(repr=False)
    adversarial: Predictions = field(repr=False)
    labels: Predictions | None = field(repr=False)
    details: dict[str, Any] = field(default_factory=dict)  # further columns: provenance, cost, visibility

    @property
    def counts(self) -> Counts:
        return Counts.of(self.clean, self.adversarial, self.labels, self.target)

    def row(self) -> dict[str, Any]:
        """A value for each of `COLUMNS`; None where one does not apply."""
        counts = self.counts
        row = dict.fromkeys(COLUMNS) | {name: getattr(self, name) for name in IDENTITY} | self.details
        row |= asdict(counts) | {rate: getattr(counts, rate) for rate in RATES}
        return {name: round(value, 4) if isinstance(value, float) else value for name, value in row.items()}


@dataclass(frozen=True)
class Examples:
    """A few clean images and their adversarial versions, N x 3 x H x W in uint8."""

    clean: NDArray[np.uint8]
    adversarial: NDArray[np.uint8]
