"""Fitting an audit's work to its minutes, from the measured pace of this machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# Of the time that is left when a stage begins, in proportion to those that follow it.
SHARES = {
    "clip": 10,
    "scratch": 10,
    "pretrained": 4,
    "untargeted": 12,
    "robust": 6,
    "targeted": 8,
    "scoring": 50,
}
WRAP_UP = 8  # seconds, for the result files and the report
FEWEST_STEPS = 30  # a generator that cannot have these is not trained
# Roughly, in forward passes of CLIP: one image in a generator's training; under all the untargeted attacks;
# and under the targeted ones, for each target. Then, in the victim's passes, its PGD and its scoring.
GENERATOR_PASSES, UNTARGETED_PASSES, TARGETED_PASSES, VICTIM_PASSES = 3, 40, 20, 35


class Clock:
    """The seconds that an audit has spent, over all of its launches."""

    def __init__(self, minutes: float, spent: float = 0) -> None:
        self.budget, self.start = 60 * minutes, time.monotonic() - spent

    @property
    def spent(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        return self.budget - WRAP_UP - self.spent

    def share(self, stage: str, beginning: str | None = None) -> float:
        """The seconds for a stage, if it or the earlier stage `beginning` begins now."""
        later = list(SHARES.values())[list(SHARES).index(beginning or stage) :]
        return max(self.left, 0) * SHARES[stage] / sum(later)


@dataclass(frozen=True)
class Pace:
    """Seconds for one image: to decode it, for a forward pass of CLIP, and for one of the victim."""

    decode: float
    clip: float
    victim: float

    def fitted_images(self, budget: float) -> int:
        """Every stage checks them all, and CLIP's head starts from a pass over them."""
        return max(16, int(0.05 * budget / (2 * self.decode + self.clip)))

    def scored_images(self, seconds: float, targets: int) -> int:
        """About how many there is time for."""
        passes = UNTARGETED_PASSES + targets * TARGETED_PASSES
        return int(seconds / (self.decode + passes * self.clip + VICTIM_PASSES * self.victim))

    def trains_generator(self, seconds: float, batch_size: int) -> bool:
        return seconds >= FEWEST_STEPS * batch_size * (self.decode + GENERATOR_PASSES * self.clip)


@torch.no_grad()
def seconds_per_image(model: Callable[[Tensor], Tensor], images: Tensor) -> float:
    """The better of two passes, since the first prepares its kernels."""
    times = []
    for _ in range(2):
        start = time.monotonic()
        model(images).cpu()
        times.append(time.monotonic() - start)
    return max(min(times), 1e-6) / len(images)
