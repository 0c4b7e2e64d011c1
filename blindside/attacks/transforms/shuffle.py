"""BSR's transform, as one map of pixels for each copy."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from blindside.attacks.transforms.base import BatchedTransform, Draws
from blindside.attacks.transforms.blocks import require_strips
from blindside.attacks.transforms.sampling import grid_of, pick, rotated, sample
from blindside.errors import InputError


class BlockShuffle(BatchedTransform):
    """BSR (Wang et al., CVPR 2024): shuffle strips along one axis, rotate each, and shuffle its blocks.

    Args:
        copies: The copies in a step.
        strips: The blocks along each axis.
        degrees: The largest rotation, either way.
        narrowest: The strips' widths are in proportion to uniform draws from this to 1.
    """

    def __init__(
        self, copies: int = 20, strips: int = 3, degrees: float = 24, narrowest: float = 0.5
    ) -> None:
        super().__init__(copies)
        if not 0 <= narrowest <= 1:
            raise InputError(f"narrowest must be in [0, 1]; got {narrowest}")
        self.strips, self.degrees, self.narrowest = require_strips(strips), degrees, narrowest

    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        """Whether the strips are upright; each shuffle's shares and order; and each strip's angle in radians.

        A copy has one shuffle of its strips, and then one of each strip's blocks.
        """
        shape, device = (len(numbers), 1 + self.strips, self.strips), images.device
        upright = torch.rand(len(numbers), 1, 1, device=device) < 0.5
        # Whole numbers, because CUDA's running sums of floats are not deterministic.
        shares = torch.randint(max(1, int(self.narrowest * 2**20)), 2**20 + 1, shape, device=device)
        order = torch.rand(shape, device=device).argsort()
        reach = math.radians(abs(self.degrees))
        return upright, shares, order, images.new_empty(len(numbers), self.strips).uniform_(-reach, reach)

    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        # The map is worked out on a square with level strips, and then transposed for upright ones.
        upright, shares, order, angles = draws
        height, width = stack.shape[-2:]
        down, across = torch.where(upright, width, height), torch.where(upright, height, width)
        sides = torch.cat([down, across.expand(-1, self.strips, 1)], 1)
        slots, sources, firsts, lasts = _shuffle(sides, shares, order, max(height, width))
        strip, rows = slots[:, 0], sources[:, 0, :, None]
        columns = sources[:, 1:].gather(1, strip[..., None].expand(-1, -1, strip.shape[1]))

        def turned(level: Tensor, other: Tensor) -> Tensor:
            return torch.where(upright, other.mT, level)[:, :height, :width]

        if not self.degrees:
            return pick(stack, turned(rows, columns), turned(columns, rows))
        first, last, angle = (one.gather(1, strip)[..., None] for one in (firsts[:, 0], lasts[:, 0], angles))
        y, x = (first + last) / 2, (across - 1) / 2
        rows, columns = rotated(rows - y, columns - x, angle)
        rows, columns = rows + y, columns + x
        # Beyond a strip's edge is black, not the next strip: its last row fades out over one pixel.
        inside = rows.clamp(first.float(), last.float())
        fade = (1 - (rows - inside).abs()).relu()
        grid = grid_of(turned(inside, columns), turned(columns, inside), height, width)
        return sample(stack, grid) * turned(fade, fade)[:, None, None]


def _shuffle(sides: Tensor, shares: Tensor, order: Tensor, length: int) -> tuple[Tensor, ...]:
    """Cut each side into pieces in proportion to `shares`, and lay them out in `order`.

    Returns:
        For each of `length` positions, the slot that it lies in and the position that it comes from. Then for
        each slot, the first and last position of the piece that fills it.
    """
    sums = shares.cumsum(-1)
    ends = (sides * (sums / sums[..., -1:])).round().long()
    widths = ends.diff(prepend=torch.zeros_like(sides)).gather(-1, order)
    ends, new_ends = ends.gather(-1, order), widths.cumsum(-1)
    positions = torch.arange(length, device=sides.device)
    slots = (positions[:, None] >= new_ends[..., None, :-1]).sum(-1)
    return slots, positions + (ends - new_ends).gather(-1, slots), ends - widths, ends - 1
