"""Decoding a small split once, to keep it in memory for all epochs."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from blindside.core.transfer import send
from blindside.datamodules.crops import RandomCrop
from blindside.datamodules.resampling import Pictures, spare_bytes
from blindside.datamodules.resources import Limits
from blindside.datamodules.selection import Selection

THREADS = 8
MOST_IMAGES = 100_000  # each launch decodes them before its first step, and even tiny ones take 0.3 ms
SAMPLE = 16  # pictures, which tell whether a split is far too large to try


@dataclass(frozen=True)
class Held:
    """A split in memory. Workers share what is on the host; what is on the device needs none.

    Attributes:
        framed: The images in their evaluation framing, as N x H x W x 3 uint8, if the batches need them.
        whole: The pictures at their own sizes, if the batches are cropped from them.
    """

    framed: Tensor | None
    whole: Pictures | None
    on_device: bool = False

    def cut(self, indices: list[int], crop: RandomCrop | None, draws: NDArray[np.float64]) -> Tensor:
        """The crops of these pictures, or without a `crop` the framed images, as N x H x W x 3 uint8."""
        if crop is None:
            assert self.framed is not None
            return self.framed.index_select(0, send(torch.tensor(indices), self.framed.device))
        assert self.whole
        if self.on_device:  # float16 holds every level exactly, and a GPU multiplies it many times faster
            return self.whole.part(indices).crop(crop, draws, torch.float16)
        return crop.cut([self.whole[index] for index in indices], draws)


def hold(
    selection: Selection, limits: Limits, device: torch.device, *, framed: bool, whole: bool
) -> Held | None:
    """Decode the `framed` images, the `whole` pictures or both. None if they exceed the limit."""
    shape = (len(selection), *selection.frame.shape, 3)
    size = int(np.prod(shape)) if framed else 0
    if size > limits.host or len(selection) > MOST_IMAGES:
        return None
    pictures = frames = None
    if whole:
        if (pictures := _whole_pictures(selection, limits.host - size)) is None:
            return None
        size += len(pictures.levels)
    if framed:
        levels = np.empty(shape, np.uint8)
        for index, image in enumerate(_decoded(lambda at: selection.frame(selection.picture(at)), shape[0])):
            levels[index] = image
        frames = torch.from_numpy(levels)
    if size > limits.device:
        return Held(frames, pictures)
    return Held(
        None if frames is None else frames.to(device),
        None if pictures is None else replace(pictures, levels=pictures.levels.to(device)),
        on_device=True,
    )


def _whole_pictures(selection: Selection, limit: int) -> Pictures | None:
    count = len(selection)
    sample = (selection.picture(index) for index in range(0, count, 1 + count // SAMPLE))
    if np.median([3 * picture.height * picture.width for picture in sample]) * count > 1.5 * limit:
        return None
    levels = np.empty(limit, np.uint8)  # only the pages that are written take memory
    starts, sizes, end = np.empty(count, np.int64), np.empty((count, 2), np.int64), 0
    for index, picture in enumerate(_decoded(selection.picture, count)):
        starts[index], sizes[index] = end, picture.shape[:2]
        end += picture.size
        if end > limit:
            return None
        levels[starts[index] : end] = picture.ravel()
    levels.resize(end + spare_bytes(sizes[:, 1].max()), refcheck=False)
    return Pictures(torch.from_numpy(levels), starts, sizes)


def _decoded(read: Callable[[int], Image.Image], count: int) -> Iterator[NDArray[np.uint8]]:
    """Every image in turn. The threads read only a few ahead, since a photo can take 50 MB."""
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, count, 2 * THREADS):
            yield from pool.map(lambda at: np.asarray(read(at)), range(count)[start : start + 2 * THREADS])
