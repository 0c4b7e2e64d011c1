"""Transforms that move the whole image. They fill with black, and all but one interpolate bilinearly."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as vision

from blindside.attacks.transforms.base import BatchedTransform, Draws, Stages
from blindside.attacks.transforms.draws import random_integer, random_uniform, send
from blindside.attacks.transforms.sampling import grid_of, positions, rotated, sample
from blindside.errors import InputError

# An enlarged image's height and width, and the padding at its left, right, top and bottom.
Placement = tuple[tuple[int, int], tuple[int, int, int, int]]


class ResizePad(BatchedTransform):
    """DIM (Xie et al., CVPR 2019): enlarge at random, pad at a random offset, and shrink back.

    Args:
        ratio: The padded side over the image's.
        probability: The chance that a copy is transformed at all.
    """

    mode, shrink = "bilinear", True

    def __init__(self, ratio: float = 1.1, probability: float = 0.5) -> None:
        require_resizing(ratio, probability)
        self.ratio, self.probability = ratio, probability

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        return self._resize(images, self._place(images))

    def batched_stages(self, numbers: Sequence[int]) -> Stages | None:
        return super().batched_stages(numbers) if self.shrink else None

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        return ([self._place(images) for _ in numbers],)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        # Three operations a copy are fewer than it takes to build both resizings into one map.
        return _stacked([self._resize(*pair) for pair in zip(stack, draws[0], strict=True)])

    def _place(self, images: Tensor) -> Placement | None:
        if random_uniform(0, 1) >= self.probability:
            return None
        height, width = images.shape[-2:]
        full_height, full_width = int(height * self.ratio), int(width * self.ratio)
        new_height = random_integer(height, full_height)
        new_width = min(round(width * new_height / height), full_width)
        rows, columns = full_height - new_height, full_width - new_width
        top, left = random_integer(0, rows + 1), random_integer(0, columns + 1)
        return (new_height, new_width), (left, columns - left, top, rows - top)

    def _resize(self, images: Tensor, placement: Placement | None) -> Tensor:
        if placement is None:
            return images
        size, padding = placement
        padded = F.pad(F.interpolate(images, size, mode=self.mode), padding)
        return F.interpolate(padded, images.shape[-2:], mode=self.mode) if self.shrink else padded


class NearestResizePad(ResizePad):
    """DIM by nearest neighbour. The defaults are those of Logit (Zhao et al., NeurIPS 2021).

    Args:
        ratio: The padded side over the image's. The default takes 299 px to 330.
        probability: The chance that a copy is transformed at all.
        shrink: Return to the image's size, as RDI does. Otherwise the surrogate gets the larger image.
    """

    mode = "nearest"

    def __init__(self, ratio: float = 1.104, probability: float = 0.7, shrink: bool = False) -> None:
        super().__init__(ratio, probability)
        self.shrink = shrink


class Rotate(BatchedTransform):
    """Rotations by `degrees`, by half of that, by a quarter, and so on."""

    def __init__(self, degrees: float, copies: int = 5) -> None:
        super().__init__(copies)
        self.degrees = degrees

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        return ([self.degrees / 2**number for number in numbers],)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        return sample(stack, _stacked([_rotation(*stack.shape[-2:], one, stack.device) for one in draws[0]]))


class Zoom(BatchedTransform):
    """Centre crops, resized back. Their share of each side rises evenly from above `smallest` to 1."""

    def __init__(self, smallest: float, copies: int = 5) -> None:
        super().__init__(copies)
        if not 0 <= smallest < 1:
            raise InputError(f"smallest must be in [0, 1); got {smallest}")
        self.smallest = smallest

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        return ([self.smallest + (1 - self.smallest) * (number + 1) / self.copies for number in numbers],)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        return _stacked([self._zoom(*pair) for pair in zip(stack, draws[0], strict=True)])

    def _zoom(self, images: Tensor, share: float) -> Tensor:
        crop = vision.center_crop(images, [max(1, round(side * share)) for side in images.shape[-2:]])
        return F.interpolate(crop, images.shape[-2:], mode="bilinear")


class Shift(BatchedTransform):
    """Diagonal shifts that rise evenly to `pixels`."""

    def __init__(self, pixels: float, copies: int = 5) -> None:
        super().__init__(copies)
        self.pixels = pixels

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        return (send([self.pixels * (number + 1) / self.copies for number in numbers], images.device),)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        (height, width), offsets = stack.shape[-2:], draws[0].view(-1, 1, 1)
        rows, columns = positions(height, width, stack.device)
        return sample(stack, grid_of(rows - offsets, columns - offsets, height, width))


def require_resizing(ratio: float, probability: float) -> None:
    if ratio < 1 or not 0 <= probability <= 1:
        raise InputError(f"ratio must be at least 1 and probability in [0, 1]; got {ratio} and {probability}")


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _rotation(height: int, width: int, degrees: float, device: torch.device) -> Tensor:
    """The grid that turns an image anticlockwise about its centre."""
    (rows, columns), y, x = positions(height, width, device), (height - 1) / 2, (width - 1) / 2
    down, across = rotated(rows - y, columns - x, torch.full((), math.radians(degrees), device=device))
    return grid_of(down + y, across + x, height, width)


def _stacked(copies: list[Tensor]) -> Tensor:
    """`torch.stack`, which would copy a lone tensor too."""
    return torch.stack(copies) if len(copies) > 1 else copies[0][None]
