"""Cutting and resizing a whole batch of pictures on a device, with Pillow's antialiased filters."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blindside.core.transfer import send
from blindside.datamodules.crops import Boxes, Filter, RandomCrop

RADIUS = {"bilinear": 1, "bicubic": 2}
ALIGNMENT = 8  # tensor cores want sides that are multiples of this
MOST_PIXELS = 2**26  # resized at once, with their padding: 600 MB of working memory in float16


@dataclass(frozen=True)
class Pictures:
    """RGB pictures of any sizes, one after another in a single tensor.

    Attributes:
        levels: The flat uint8 tensor, with the channels last. It ends in `spare_bytes` of padding.
        starts: Where each picture begins in it.
        sizes: N x 2 heights and widths.
    """

    levels: Tensor
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]

    @classmethod
    def of_batch(cls, levels: Tensor) -> "Pictures":
        """From N x 3 x H x W uint8."""
        count, _, height, width = levels.shape
        flat = torch.cat([levels.permute(0, 2, 3, 1).flatten(), levels.new_zeros(spare_bytes(width))])
        return cls(flat, np.arange(count) * height * width * 3, np.tile([height, width], (count, 1)))

    def __getitem__(self, index: int) -> Tensor:
        """One picture, as H x W x 3."""
        (height, width), start = self.sizes[index], self.starts[index]
        return self.levels[start : start + height * width * 3].view(height, width, 3)

    def part(self, indices: list[int] | slice) -> "Pictures":
        """Some of the pictures, without a copy."""
        return replace(self, starts=self.starts[indices], sizes=self.sizes[indices])

    def crop(self, crop: RandomCrop, draws: NDArray[np.float64], dtype: torch.dtype) -> Tensor:
        """The crop of every picture as N x H x W x 3 uint8, computed in `dtype` where the pictures are."""
        with torch.autocast(self.levels.device.type, enabled=False):
            return self._resized(crop.boxes(self.sizes, draws), crop, dtype)

    def _resized(self, boxes: Boxes, crop: RandomCrop, dtype: torch.dtype) -> Tensor:
        count, tallest, widest = len(self.starts), _aligned(boxes.height.max()), _aligned(boxes.width.max())
        if count > 1 and count * tallest * widest > MOST_PIXELS:  # every box is padded to the largest
            halves = slice(count // 2), slice(count // 2, None)
            return torch.cat([self.part(half)._resized(boxes.part(half), crop, dtype) for half in halves])
        device, (height, width) = self.levels.device, crop.shape
        row_bytes = 3 * self.sizes[:, 1]
        corner = self.starts + boxes.top * row_bytes + 3 * boxes.left
        table = np.stack([corner, row_bytes, boxes.height, boxes.width, boxes.flip])
        corners, strides, heights, widths, flips = send(torch.from_numpy(table), device)[:, :, None]

        # Below a box its last row repeats, and to its right lies whatever follows. Neither gets any weight.
        rows = corners + strides * torch.arange(tallest, device=device).minimum(heights - 1)
        padded = self.levels.unfold(0, 3 * widest, 1)[rows].unflatten(2, (widest, 3))
        planes = padded.transpose(2, 3).to(dtype, memory_format=torch.contiguous_format)

        columns = torch.arange(width, device=device)
        columns = torch.where(flips == 1, width - 1 - columns, columns)
        across = _weights(columns, widths, widest, crop.filter, dtype)
        down = _weights(torch.arange(height, device=device)[None], heights, tallest, crop.filter, dtype)
        # As in torch's and Pillow's uint8 resizing, each of the two passes is rounded to 8 bits.
        narrowed = planes.flatten(1, 2).bmm(across.mT).round_().clamp_(0, 255)
        resized = down.bmm(narrowed.view(count, tallest, 3 * width)).round_().clamp_(0, 255)
        return resized.to(torch.uint8).view(count, height, 3, width).transpose(2, 3)


def spare_bytes(widest: int) -> int:
    """The padding after the last picture, since each row is read at the length of its batch's widest."""
    return 3 * _aligned(widest)


def _aligned(length: int) -> int:
    return math.ceil(length / ALIGNMENT) * ALIGNMENT


def _weights(outputs: Tensor, lengths: Tensor, longest: int, filter: Filter, dtype: torch.dtype) -> Tensor:
    """N x size x `longest` matrices that resize lines of N x 1 `lengths`, a row for each of the `outputs`."""
    size, radius = outputs.shape[1], RADIUS[filter]
    scales = (lengths.float() / size)[:, :, None]
    stretches = scales.clamp(min=1)  # a wider filter is what keeps a shrunken picture from aliasing
    centres = (outputs[:, :, None] + 0.5) * scales - 0.5
    taps = _aligned(math.ceil(2 * radius * max(1, longest / size)))
    first = (centres - radius * stretches).ceil_().clamp_(min=0).long()
    sources = first + torch.arange(taps, device=outputs.device)
    distances = ((sources - centres) / stretches).abs_().clamp_(max=radius)
    weights = 1 - distances
    if filter == "bicubic":  # Keys's kernel with a = -1/2
        weights *= torch.where(
            distances < 1, 1 + distances * (1 - 1.5 * distances), 0.5 * (2 - distances).square()
        )
    weights *= sources < lengths[:, :, None]
    weights /= weights.sum(2, keepdim=True)
    matrices = weights.new_zeros((len(lengths), size, longest + taps), dtype=dtype)
    return matrices.scatter_(2, sources, weights.to(dtype))[:, :, :longest]
