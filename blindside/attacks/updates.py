"""From a step's gradient to the direction of the step: smoothing over space, then momentum over time."""

from abc import ABC, abstractmethod
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.attacks.gradients import unit_mean
from blindside.errors import InputError


class Smoothing(ABC):
    """A filter on each step's gradient."""

    @abstractmethod
    def __call__(self, gradient: Tensor) -> Tensor:
        """An N x 3 x H x W gradient in, and out."""


class GaussianSmoothing(Smoothing):
    """TI (Dong et al., CVPR 2019): blurring the gradient stands in for averaging it over shifted images.

    Args:
        size: The kernel's side. It spans three standard deviations each way.
    """

    def __init__(self, size: int = 15) -> None:
        if size < 3 or size % 2 == 0:
            raise InputError(f"the smoothing kernel's size must be odd and at least 3; got {size}")
        self.size = size

    def __call__(self, gradient: Tensor) -> Tensor:
        for kernel in _gaussian_kernels(self.size, gradient.device):
            gradient = F.conv2d(gradient, kernel, padding="same", groups=3)
        return gradient


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _gaussian_kernels(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """One down and one across, for each of three channels."""
    kernel = (-(torch.linspace(-3, 3, size, device=device) ** 2) / 2).softmax(0).repeat(3)
    return kernel.view(3, 1, size, 1), kernel.view(3, 1, 1, size)


class GreySmoothing(GaussianSmoothing):
    """The same blur, and one across the colours: models agree more about brightness than about hue.

    Args:
        size: The kernel's side.
        grey: The share of each channel's gradient that is replaced by the mean of the three.
    """

    def __init__(self, size: int = 5, grey: float = 0.7) -> None:
        super().__init__(size)
        if not 0 <= grey <= 1:
            raise InputError(f"grey must be from 0 to 1; got {grey}")
        self.grey = grey

    def __call__(self, gradient: Tensor) -> Tensor:
        return super().__call__(gradient.lerp(gradient.mean(1, keepdim=True), self.grey))


class Update(ABC):
    """How the gradients of the steps add up."""

    @abstractmethod
    def __call__(self, gradient: Tensor, velocity: Tensor) -> Tensor:
        """The next velocity, which starts at zero. The images step against its sign."""


class Momentum(Update):
    """MI-FGSM (Dong et al., CVPR 2018).

    Args:
        decay: The share of the velocity that carries over. With 0, each step follows its own gradient.
        normalize: Divide each image's gradient by its mean magnitude, so that all steps weigh the same.
    """

    def __init__(self, decay: float = 1.0, normalize: bool = True) -> None:
        if decay < 0:
            raise InputError(f"momentum's decay must be at least 0; got {decay}")
        self.decay, self.normalize = decay, normalize

    def __call__(self, gradient: Tensor, velocity: Tensor) -> Tensor:
        return (unit_mean(gradient) if self.normalize else gradient).add(velocity, alpha=self.decay)
