"""Transforms that change the pixels' values, and leave them in place or mirror them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torchvision.transforms import functional as vision

from blindside.attacks.transforms.base import Transform, random_integer, random_uniform
from blindside.errors import InputError


class Scale(Transform):
    """SI (Lin et al., ICLR 2020): the images at full brightness, at half, at a quarter, and so on."""

    def __init__(self, copies: int = 5) -> None:
        super().__init__(copies)

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        return images / 2**copy


class Admix(Transform):
    """Adds `share` of another image of the batch, which takes no gradient. A lone image adds itself."""

    def __init__(self, copies: int = 3, share: float = 0.2) -> None:
        super().__init__(copies)
        self.share = share

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        return images + self.share * images.detach().roll(random_integer(1, len(images)), 0)


class Dropout(Transform):
    """One copy for each of `rates`, with that share of its values set to zero and the rest unscaled."""

    def __init__(self, rates: Sequence[float]) -> None:
        super().__init__(len(rates))
        if not all(0 <= rate < 1 for rate in rates):
            raise InputError(f"dropout rates must be in [0, 1); got {list(rates)}")
        self.rates = rates

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        return images * (torch.rand_like(images) >= self.rates[copy])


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


class Spectrum(Transform):
    """Adds Gaussian `noise`, then multiplies each DCT coefficient by a random factor within 1 ± `spread`."""

    def __init__(self, spread: float = 0.5, noise: float = 16 / 255, copies: int = 10) -> None:
        super().__init__(copies)
        if spread < 0 or noise < 0:
            raise InputError(f"spread and noise must be at least 0; got {spread} and {noise}")
        self.spread, self.noise = spread, noise

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        rows, columns = (_dct_matrix(side, images.device) for side in images.shape[-2:])
        spectrum = rows @ (images + self.noise * torch.randn_like(images)) @ columns.T
        factors = torch.empty_like(spectrum).uniform_(1 - self.spread, 1 + self.spread)
        return rows.T @ (factors * spectrum) @ columns


@lru_cache(maxsize=4)
def _dct_matrix(side: int, device: torch.device) -> Tensor:
    """The orthonormal DCT-II as a matrix, which torch can differentiate through."""
    return torch.from_numpy(dct(np.eye(side, dtype=np.float32), axis=0, norm="ortho")).to(device)
