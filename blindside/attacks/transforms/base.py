"""The contract of a transform, and how several combine."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from blindside.attacks.gradients import Gradient, Probe, Sampler
from blindside.errors import InputError


class Transform(Sampler):
    """Makes its copies one at a time, so that only a chunk of them is ever in memory."""

    copies = 1

    def __init__(self, copies: int = 1) -> None:
        if copies < 1:
            raise InputError(f"{type(self).__name__} needs at least 1 copy; got {copies}")
        self.copies = copies

    @abstractmethod
    def __call__(self, images: Tensor, copy: int) -> Tensor:
        """Copy number `copy` of float32 N x 3 x H x W images: differentiable, and as a rule that size."""

    def bind(self, probe: Probe) -> Gradient:
        return lambda adversarial: probe(adversarial, self, self.copies)[1]


class Chain(Transform):
    """Each transform on every copy of the one before it, with a fresh random draw for each."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        super().__init__(math.prod(transform.copies for transform in transforms))
        self.transforms = transforms

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        for transform in self.transforms:
            copy, own = divmod(copy, transform.copies)
            images = transform(images, own)
        return images


# Drawn on the CPU from torch's generator: the attack's seed fixes them, and a GPU need not wait for them.
def random_integer(low: int, high: int) -> int:
    """Uniform from `low` up to, but without, `high`; `low` if there is no such number."""
    return int(torch.randint(low, max(high, low + 1), ()))


def random_uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))
