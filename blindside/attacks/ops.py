"""OPS, operator-perturbation-based stochastic optimisation (Guo et al., CVPR 2025)."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor

from blindside.attacks.gradients import Gradient, Probe, Sampler
from blindside.attacks.transforms import ResizePad, Rotate
from blindside.attacks.transforms.draws import random_integer
from blindside.errors import InputError

RADII = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0)  # of the noises, as shares of the budget
OPERATIONS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda images: images,
    lambda images: images.roll(random_integer(0, images.shape[2]), 2),
    lambda images: images.roll(random_integer(0, images.shape[3]), 3),
    lambda images: images.flip(2),
    lambda images: images.flip(3),
    *(partial(Rotate(degrees), copy=0) for degrees in (5, -5, 15, -15, 45, -45, 90, -90, 180)),
    *(partial(torch.div, other=divisor) for divisor in range(2, 9)),
    *(partial(ResizePad(tenths / 10, probability=1), copy=0) for tenths in range(11, 30, 2)),
)


class NoisyChains(Sampler):
    """The image itself, and noisy copies of it, each under many chains of two to four random operations.

    Args:
        noises: The noises in a step. They come from a pool that has this many at each of six radii.
        chains: The chains that each noise meets.
    """

    def __init__(self, noises: int = 30, chains: int = 30) -> None:
        if min(noises, chains) < 1:
            raise InputError(f"noises and chains must be at least 1; got {noises} and {chains}")
        self.noises, self.chains = noises, chains

    def bind(self, probe: Probe) -> Gradient:
        # The pool holds seeds, since its noises would take gigabytes.
        pool = [(radius * probe.eps, random_integer(0, 2**32)) for radius in RADII * self.noises]
        generator = torch.Generator(probe.clean.device)

        @lru_cache(maxsize=1)  # its chains come one after another
        def noise(radius: float, seed: int) -> Tensor:
            return torch.empty_like(probe.clean).uniform_(
                -radius, radius, generator=generator.manual_seed(seed)
            )

        def gradient(adversarial: Tensor) -> Tensor:
            drawn = torch.randperm(len(pool))[: self.noises].tolist()

            def copier(images: Tensor, copy: int) -> Tensor:
                if copy == 0:
                    return images
                images = images + noise(*pool[drawn[(copy - 1) // self.chains]])
                for _ in range(random_integer(2, 5)):
                    images = OPERATIONS[random_integer(0, len(OPERATIONS))](images)
                return images

            return probe(adversarial, copier, 1 + self.noises * self.chains)[1]

        return gradient
