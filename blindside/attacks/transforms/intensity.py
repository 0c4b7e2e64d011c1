"""Transforms that change the pixels' values, and leave them in place or mirror them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torchvision.transforms import functional as vision

from blindside.attacks.transforms.base import BatchedTransform, Draws, Transform
from blindside.attacks.transforms.draws import (
    noise_like,
    per_copy,
    random_integer,
    random_seeds,
    random_uniform,
    send,
)
from blindside.errors import InputError


class Scale(BatchedTransform):
    """SI (Lin et al., ICLR 2020): the images at full brightness, at half, at a quarter, and so on."""

    def __init__(self, copies: int = 5) -> None:
        super().__init__(copies)

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        return (per_copy([0.5**number for number in numbers], images.device),)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        return stack * draws[0]


class Admix(BatchedTransform):
    """Adds `share` of another image of the batch, which takes no gradient. A lone image adds itself."""

    def __init__(self, copies: int = 3, share: float = 0.2) -> None:
        super().__init__(copies)
        self.share = share

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        """How far each copy rolls the batch to find the other images."""
        return (torch.randint(1, max(len(images), 2), (len(numbers), 1), device=images.device),)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        copies, own = (torch.arange(count, device=stack.device) for count in stack.shape[:2])
        return stack.add(stack.detach()[copies[:, None], (own - draws[0]) % len(own)], alpha=self.share)


class Dropout(BatchedTransform):
    """One copy for each of `rates`, with that share of its values set to zero and the rest unscaled."""

    def __init__(self, rates: Sequence[float]) -> None:
        super().__init__(len(rates))
        if not all(0 <= rate < 1 for rate in rates):
            raise InputError(f"dropout rates must be in [0, 1); got {list(rates)}")
        self.rates = rates

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        return per_copy([self.rates[number] for number in numbers], images.device), random_seeds(len(numbers))

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        rates, seeds = draws
        return stack * (noise_like(stack, seeds) >= rates)


class FlipOrJitter(Transform):
    """One of five, as S4ST draws them: a flip, or a new contrast, brightness, saturation or hue."""

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        choice = random_integer(0, 5)
        if choice == 3:
            return images.flip(random_integer(2, 4))
        if choice == 4:
            return vision.adjust_hue(images, random_uniform(-0.5, 0.5))
        adjust = (vision.adjust_contrast, vision.adjust_brightness, vision.adjust_saturation)[choice]
        return adjust(images, random_uniform(0, 2))


class Spectrum(BatchedTransform):
    """Adds Gaussian `noise`, then multiplies each DCT coefficient by a random factor within 1 ± `spread`."""

    def __init__(self, spread: float = 0.5, noise: float = 16 / 255, copies: int = 10) -> None:
        super().__init__(copies)
        if spread < 0 or noise < 0:
            raise InputError(f"spread and noise must be at least 0; got {spread} and {noise}")
        self.spread, self.noise = spread, noise

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        """The seeds of the noise, and those of the factors."""
        return random_seeds(len(numbers)), random_seeds(len(numbers))

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        rows, columns = (_dct_matrix(side, stack.device) for side in stack.shape[-2:])
        spectrum = rows @ stack.add(noise_like(stack, draws[0], Tensor.normal_), alpha=self.noise) @ columns.T
        factors = noise_like(stack, draws[1]).mul_(2 * self.spread).add_(1 - self.spread)
        return rows.T @ (factors * spectrum) @ columns


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _dct_matrix(side: int, device: torch.device) -> Tensor:
    """The orthonormal DCT-II as a matrix, which torch can differentiate through."""
    return send(dct(np.eye(side, dtype=np.float32), axis=0, norm="ortho"), device)
