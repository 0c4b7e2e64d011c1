"""Transforms that cut the image into blocks."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.attacks.transforms.base import Transform, random_integer, random_uniform
from blindside.attacks.transforms.geometry import require_resizing
from blindside.errors import InputError

ROWS, COLUMNS = 2, 3


class BlockOperations(Transform):
    """SIA (Wang et al., ICCV 2023): every block stays in place, and takes one random operation.

    Args:
        copies: The copies in a step.
        strips: The blocks along each axis.
    """

    OPERATIONS: tuple[Callable[[Tensor], Tensor], ...] = (
        lambda block: block.roll(random_integer(0, block.shape[ROWS]), ROWS),
        lambda block: block.roll(random_integer(0, block.shape[COLUMNS]), COLUMNS),
        lambda block: block.flip(ROWS),
        lambda block: block.flip(COLUMNS),
        lambda block: block.flip(ROWS, COLUMNS),
        lambda block: block * random_uniform(0, 1),
        lambda block: (block + block.new_empty(block.shape).uniform_(-16 / 255, 16 / 255)).clamp(0, 1),
    )

    def __init__(self, copies: int = 20, strips: int = 3) -> None:
        super().__init__(copies)
        self.strips = require_strips(strips)

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        heights, widths = (self._lengths(side) for side in images.shape[-2:])
        return _each_block(images, heights, widths, self._operate)

    def _lengths(self, side: int) -> list[int]:
        return _between((torch.randperm(side - 1)[: self.strips - 1] + 1).tolist(), side)

    def _operate(self, block: Tensor) -> Tensor:
        return self.OPERATIONS[random_integer(0, len(self.OPERATIONS))](block)


class BlockScaling(Transform):
    """S4ST (Liu et al., TPAMI 2026): each of 2 x 3 or 3 x 2 blocks zooms in or out, and stays in place.

    Args:
        ratio: A block's scale is uniform from the inverse of this, to this.
        probability: The chance that a block is scaled at all.
    """

    def __init__(self, ratio: float = 1.9, probability: float = 0.9) -> None:
        require_resizing(ratio, probability)
        self.ratio, self.probability = ratio, probability

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        down, across = (2, 3) if random_integer(0, 2) else (3, 2)
        widths = self._lengths(images.shape[COLUMNS], across)
        return _each_block(images, self._lengths(images.shape[ROWS], down), widths, self._scale)

    def _lengths(self, side: int, strips: int) -> list[int]:
        """Uniform cuts that leave each strip 30 px, or in a smaller image as much as it can."""
        least = min(30, side // strips)
        spare = sorted(random_integer(0, side - strips * least + 1) for _ in range(strips - 1))
        return _between([cut + least * number for number, cut in enumerate(spare, 1)], side)

    def _scale(self, block: Tensor) -> Tensor:
        if random_uniform(0, 1) >= self.probability:
            return block
        scale, (height, width) = random_uniform(1 / self.ratio, self.ratio), block.shape[2:]
        rows, columns = (max(1, int(side * min(scale, 1 / scale))) for side in (height, width))
        top, left = random_integer(0, height - rows + 1), random_integer(0, width - columns + 1)
        if scale > 1:
            window = block[..., top : top + rows, left : left + columns]
            return F.interpolate(window, (height, width), mode="bilinear")
        shrunk = F.interpolate(block, (rows, columns), mode="bilinear", antialias=True)
        return F.pad(shrunk, (left, width - columns - left, top, height - rows - top))


class MaskCell(Transform):
    """Blacks out one random cell of a grid with `strips` cells along each axis."""

    def __init__(self, strips: int, copies: int = 5) -> None:
        super().__init__(copies)
        self.strips = require_strips(strips)

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        cell = mask = images.new_ones(1, 1, *images.shape[-2:])
        for axis in (ROWS, COLUMNS):
            cell = cell.tensor_split(self.strips, axis)[random_integer(0, self.strips)]
        cell.zero_()
        return images * mask


def _each_block(
    images: Tensor, heights: list[int], widths: list[int], change: Callable[[Tensor], Tensor]
) -> Tensor:
    rows = [
        torch.cat([change(block) for block in row.split(widths, COLUMNS)], COLUMNS)
        for row in images.split(heights, ROWS)
    ]
    return torch.cat(rows, ROWS)


def _between(cuts: list[int], side: int) -> list[int]:
    """The lengths of the pieces that these cuts leave. None is empty, however small the image."""
    return torch.tensor(sorted({0, *cuts, side})).diff().tolist()


def require_strips(strips: int) -> int:
    if strips < 1:
        raise InputError(f"strips must be at least 1; got {strips}")
    return strips
