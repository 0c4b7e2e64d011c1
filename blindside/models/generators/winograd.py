"""A 3 x 3 convolution by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016), with a quarter of the products.

A tile of 6 x 6 inputs and the kernel are both transformed to 36 values, multiplied value by value, and
transformed back to 4 x 4 outputs. It loses about one digit, so it needs float32.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # in 24ths
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def winograd(features: Tensor, weight: Tensor, padding: int) -> Tensor:
    """`F.conv2d(features, weight, padding=padding)`, channels-last."""
    count, channels = features.shape[:2]
    height, width = (side + 2 * padding - 2 for side in features.shape[2:])
    if padding or height % 4 or width % 4:
        features = F.pad(features, (padding, padding + -width % 4, padding, padding + -height % 4))
    tiles = _Tiles.apply(features.permute(0, 2, 3, 1))
    kernels = _both_axes(_KERNEL, weight.permute(2, 3, 0, 1), 1 / 24**2).view(36, -1, channels)
    products = _both_axes(_INPUT, tiles).view(36, -1, channels) @ kernels.mT
    output = _both_axes(_OUTPUT, products).view(4, 4, *tiles.shape[2:5], -1).permute(2, 3, 0, 4, 1, 5)
    return output.reshape(count, 4 * tiles.shape[3], 4 * tiles.shape[4], -1)[:, :height, :width].permute(
        0, 3, 1, 2
    )


def _both_axes(matrix: list[list[int]], values: Tensor, scale: float = 1) -> Tensor:
    """Apply `matrix` along both sides of the squares that lead `values`."""
    one = values.new_tensor(matrix)
    return scale * torch.kron(one, one) @ values.reshape(one.shape[1] ** 2, -1)


class _Tiles(torch.autograd.Function):
    """N x H x W x C to 6 x 6 x N x rows x columns x C. `unfold`'s own backward pass is far slower."""

    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        ctx.shape = features.shape
        return _windows(features).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        total = gradient.new_zeros(ctx.shape)
        for rows in (slice(4), slice(4, 6)):  # neighbours overlap, but no two of one such part do
            for columns in (slice(4), slice(4, 6)):
                _windows(total)[rows, columns].add_(gradient[rows, columns])
        return total


def _windows(features: Tensor) -> Tensor:
    return features.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
