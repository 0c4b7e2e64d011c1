"""Input defences. Each is applied to the clean images too, before the victim's own resizing."""

import io
import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from blindside.core.pixels import to_bytes
from blindside.errors import InputError


class Defense(ABC):
    """N x 3 x H x W images in [0, 1] in, and out."""

    @abstractmethod
    def __call__(self, images: Tensor) -> Tensor: ...

    @property
    def name(self) -> str:
        """The `defense` column. Two settings of one defence need different names."""
        return type(self).__name__.lower()


class Jpeg(Defense):
    """An 8-bit round trip through Pillow's JPEG codec, with only the quality set.

    Args:
        quality: From 1 to 100.
    """

    def __init__(self, quality: int = 75) -> None:
        if not 1 <= quality <= 100:
            raise InputError(f"JPEG quality must be from 1 to 100; got {quality}")
        self.quality = quality

    @property
    def name(self) -> str:
        return f"jpeg-{self.quality}"

    def __call__(self, images: Tensor) -> Tensor:
        decoded = []
        for pixels in to_bytes(images).permute(0, 2, 3, 1).cpu().numpy():
            file = io.BytesIO()
            Image.fromarray(pixels).save(file, "JPEG", quality=self.quality)
            decoded.append(np.asarray(Image.open(file)))
        return torch.from_numpy(np.stack(decoded)).to(images.device).permute(0, 3, 1, 2) / 255


class Gaussian(Defense):
    """A Gaussian blur, with zero padding.

    Args:
        sigma: Its standard deviation, in pixels.
        size: The kernel's odd side. By default it spans two standard deviations each way.
    """

    def __init__(self, sigma: float = 1.0, size: int | None = None) -> None:
        if not 0 < sigma < math.inf:
            raise InputError(f"the Gaussian's sigma must be above 0; got {sigma}")
        self.sigma = sigma
        self.size = _require_odd(max(3, math.ceil(4 * sigma) // 2 * 2 + 1) if size is None else size)

    @property
    def name(self) -> str:
        return f"gaussian-{self.size}-sigma-{self.sigma:g}"

    def __call__(self, images: Tensor) -> Tensor:
        offsets = torch.arange(self.size, device=images.device) - self.size // 2
        weights = (-((offsets / self.sigma) ** 2) / 2).softmax(0)
        kernel = weights.outer(weights).expand(3, 1, -1, -1)
        return F.conv2d(images, kernel, padding="same", groups=3).clamp(0, 1)


class _Window(Defense):
    """A filter whose only setting is its window."""

    def __init__(self, size: int = 3) -> None:
        self.size = _require_odd(size)

    @property
    def name(self) -> str:
        return f"{super().name}-{self.size}"


class Median(_Window):
    """Each channel's median over a window, with reflected borders.

    Args:
        size: The window's odd side.
    """

    def __call__(self, images: Tensor) -> Tensor:
        if self.size // 2 >= min(images.shape[-2:]):
            raise InputError(f"{self.name} is too wide for images of {list(images.shape[-2:])} pixels")
        padded = F.pad(images, [self.size // 2] * 4, "reflect")
        windows = padded.unfold(2, self.size, 1).unfold(3, self.size, 1)
        # One image at a time: flattening copies every pixel size² times.
        return torch.stack([image.flatten(-2).median(-1).values for image in windows])


class Average(_Window):
    """Each channel's mean over a window, with zero padding.

    Args:
        size: The window's odd side.
    """

    def __call__(self, images: Tensor) -> Tensor:
        return F.avg_pool2d(images, self.size, stride=1, padding=self.size // 2)


def _require_odd(size: int) -> int:
    if size < 3 or size % 2 == 0:
        raise InputError(f"a smoothing defence's size must be odd and at least 3; got {size}")
    return size
