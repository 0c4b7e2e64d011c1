"""Transforms that cut the image into blocks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.attacks.transforms.base import BatchedTransform, Draws, Transform
from blindside.attacks.transforms.draws import noise_like, random_integer, random_seeds, random_uniform
from blindside.attacks.transforms.geometry import require_resizing
from blindside.attacks.transforms.sampling import pick, positions
from blindside.errors import InputError

ROWS, COLUMNS = 2, 3
ROLL_DOWN, ROLL_ACROSS, FLIP_DOWN, FLIP_ACROSS, FLIP_BOTH, DIM, ADD_NOISE = OPERATIONS = range(7)


class BlockOperations(BatchedTransform):
    """SIA (Wang et al., ICCV 2023): every block stays in place, and takes one random operation.

    Args:
        copies: The copies in a step.
        strips: The blocks along each axis.
    """

    def __init__(self, copies: int = 20, strips: int = 3) -> None:
        super().__init__(copies)
        self.strips = require_strips(strips)

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        """The cuts down and across; each block's operation and its amount, from 0 to 1; the noise's seed."""
        count, device = len(numbers), images.device
        down, across = (
            torch.rand(count, side - 1, device=device).argsort()[:, : self.strips - 1].sort().values + 1
            for side in images.shape[-2:]
        )
        blocks = count, down.shape[1] + 1, across.shape[1] + 1
        operations = torch.randint(len(OPERATIONS), blocks, device=device)
        return down, across, operations, torch.rand(blocks, device=device), random_seeds(count)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        down, across, operations, amounts, seeds = draws
        height, width = stack.shape[-2:]
        rows, columns = positions(height, width, stack.device)
        row, top, heights = (one[:, :, None] for one in _pieces(down, height))
        column, left, widths = (one[:, None] for one in _pieces(across, width))
        block = column.add(row, alpha=operations.shape[2]).flatten(1)
        operation, amount = (
            one.flatten(1).gather(1, block).view(-1, height, width) for one in (operations, amounts)
        )

        def moved(own: Tensor, start: Tensor, length: Tensor, roll: int, flip: int) -> Tensor:
            offset = own - start
            rolled = (offset - (amount * length).long() * (operation == roll)) % length
            return start + torch.where(
                (operation == flip) | (operation == FLIP_BOTH), length - 1 - offset, rolled
            )

        rows = moved(rows, top, heights, ROLL_DOWN, FLIP_DOWN)
        stack = pick(stack, rows, moved(columns, left, widths, ROLL_ACROSS, FLIP_ACROSS))
        operation, amount = operation[:, None, None], amount[:, None, None]
        noisy = stack.add(noise_like(stack, seeds).sub_(0.5), alpha=2 * 16 / 255).clamp(0, 1)
        return torch.where(operation == ADD_NOISE, noisy, stack * amount.where(operation == DIM, 1))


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
        rows = [
            torch.cat([self._scale(block) for block in row.split(widths, COLUMNS)], COLUMNS)
            for row in images.split(self._lengths(images.shape[ROWS], down), ROWS)
        ]
        return torch.cat(rows, ROWS)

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


class MaskCell(BatchedTransform):
    """Blacks out one random cell of a grid with `strips` cells along each axis."""

    def __init__(self, strips: int, copies: int = 5) -> None:
        super().__init__(copies)
        self.strips = require_strips(strips)

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        """The cell's place down and across."""
        return tuple(torch.randint(self.strips, (2, len(numbers), 1, 1), device=images.device))

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        outside = []
        sides = stack.shape[-2:]
        for own, cell, side in zip(positions(sides[0], sides[1], stack.device), draws, sides, strict=True):
            length, longer = divmod(side, self.strips)  # the first cells take a spare pixel each
            start = cell * length + cell.clamp_max(longer)
            outside.append((own < start) | (own >= start + length + (cell < longer)))
        return stack * (outside[0] | outside[1])[:, None, None]


def _pieces(cuts: Tensor, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """For K rows of rising cuts, each position's piece, and that piece's start and length: all K x side."""
    piece = (torch.arange(side, device=cuts.device)[:, None] >= cuts[:, None]).sum(2)
    edges = F.pad(F.pad(cuts, (1, 0)), (0, 1), value=side)
    return piece, edges.gather(1, piece), edges.diff().gather(1, piece)


def _between(cuts: list[int], side: int) -> list[int]:
    """The lengths of the pieces that these cuts leave. None is empty, however small the image."""
    return [end - start for start, end in pairwise(sorted({0, *cuts, side}))]


def require_strips(strips: int) -> int:
    if strips < 1:
        raise InputError(f"strips must be at least 1; got {strips}")
    return strips
