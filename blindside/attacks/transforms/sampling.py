"""Moving the pixels of K copies at once. A stack is K x N x 3 x H x W, and a copy's images move alike."""

import torch
from torch import Tensor
from torch.nn import functional as F


def pick(stack: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Each pixel takes the one at its whole row and column, which are K x H x W."""
    index = columns.add(rows, alpha=stack.shape[-1]).flatten(1)[:, None, None]
    return stack.flatten(3).gather(3, index.expand(*stack.shape[:3], -1)).view(stack.shape)


def sample(stack: Tensor, grid: Tensor) -> Tensor:
    """Bilinear, and black outside. `grid` is K x H x W x 2: x and y, from -1 to 1 between the outer edges."""
    grids = grid[:, None].expand(-1, stack.shape[1], -1, -1, -1).flatten(0, 1)
    return F.grid_sample(stack.flatten(0, 1), grids, align_corners=False).view(stack.shape)


def grid_of(rows: Tensor, columns: Tensor, height: int, width: int) -> Tensor:
    """The grid that samples at these fractional rows and columns."""
    x, y = (columns + 0.5) * (2 / width), (rows + 0.5) * (2 / height)
    return torch.stack(torch.broadcast_tensors(x, y), -1) - 1


def positions(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each pixel's row, as H x 1, and its column, as W."""
    return torch.arange(height, device=device)[:, None], torch.arange(width, device=device)


def rotated(down: Tensor, across: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Where pixels this far from a centre come from, if the image turns anticlockwise by `angle` radians."""
    cosine, sine = angle.cos(), angle.sin()
    return (cosine * down).addcmul(sine, across), (-sine * down).addcmul(cosine, across)
