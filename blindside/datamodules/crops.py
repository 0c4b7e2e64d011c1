"""Random resized crops: where each one lies, and cutting it out on a CPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

Filter = Literal["bicubic", "bilinear"]
TRIES = 10  # for a box that fits inside the picture
WIDEST = 4 / 3  # a box's long side over its short one
DRAWS = 2 * TRIES + 3  # an area and a shape for each try; then the top, the left and the flip


class Boxes(NamedTuple):
    """A part of each of N pictures, in pixels. `flip` is 1 where the part is mirrored."""

    top: NDArray[np.int64]
    left: NDArray[np.int64]
    height: NDArray[np.int64]
    width: NDArray[np.int64]
    flip: NDArray[np.int64]

    def part(self, rows: slice) -> "Boxes":
        return Boxes(*(column[rows] for column in self))


@dataclass(frozen=True)
class RandomCrop:
    """torchvision's `RandomResizedCrop`, and a flip.

    Attributes:
        shape: The height and the width of the result.
        min_area: The smallest share of a picture that a box keeps.
        flip: Mirror half of the crops.
    """

    shape: tuple[int, int]
    min_area: float
    flip: bool
    filter: Filter

    def boxes(self, sizes: NDArray[np.int64], draws: NDArray[np.float64]) -> Boxes:
        """A box in each picture, from N x 2 heights and widths and the pictures' `uniform_draws`.

        The draws are spent as torchvision spends those of torch's generator, so a seed gives its boxes.
        """
        words = (draws * 2**32).astype(np.int64)
        shares = words % 2**24 / 2**24
        full_height, full_width = sizes[:, :1], sizes[:, 1:]
        area = full_height * full_width * (self.min_area + (1 - self.min_area) * shares[:, 0 : 2 * TRIES : 2])
        aspect = WIDEST ** (2 * shares[:, 1 : 2 * TRIES : 2] - 1)
        # After the tries comes the largest box of an allowed shape, which always fits and is centred.
        heights = np.hstack([np.sqrt(area / aspect), np.minimum(full_height, full_width * WIDEST)])
        widths = np.hstack([np.sqrt(area * aspect), np.minimum(full_width, full_height * WIDEST)])
        tries = np.rint([heights, widths]).astype(np.int64)
        first = ((tries > 0) & (tries <= sizes.T[:, :, None])).all(0).argmax(1)
        rows, found = np.arange(len(sizes)), first < TRIES
        chosen, spent = tries[:, rows, first], 2 * (first + found)
        room = sizes.T - chosen
        top, left = np.where(found, words[rows, [spent, spent + 1]] % (room + 1), room // 2)
        flip = (shares[rows, spent + 2 * found] < 0.5) & self.flip
        return Boxes(top, left, chosen[0], chosen[1], flip.astype(np.int64))

    def cut(self, pictures: Sequence[Tensor], draws: NDArray[np.float64]) -> Tensor:
        """The crops of H x W x 3 uint8 pictures on the CPU, as N x H x W x 3."""
        boxes = self.boxes(np.array([picture.shape[:2] for picture in pictures]), draws)
        crops = []
        for picture, top, left, height, width, flip in zip(pictures, *np.array(boxes).tolist(), strict=True):
            part = picture[None, top : top + height, left : left + width].permute(0, 3, 1, 2)
            # With uint8 and the channels last, torch takes a fifth of Pillow's time.
            resized = F.interpolate(part, self.shape, mode=self.filter, antialias=True)
            crops.append((resized.flip(3) if flip else resized).permute(0, 2, 3, 1))
        return torch.cat(crops)


def view_crop(shape: tuple[int, int]) -> RandomCrop:
    """The crop that begins the `augmented` view in CGNC's release."""
    return RandomCrop(shape, min_area=0.08, flip=False, filter="bilinear")


def uniform_draws(seed: Sequence[int], indices: Sequence[int], use: int = 0) -> NDArray[np.float64]:
    """N x `DRAWS` numbers in [0, 1). A row depends on the seed, its index and the `use` alone."""
    stream, rows = np.random.RandomState(0), []  # the same Mersenne Twister as torch's
    for index in indices:
        stream.seed(int(np.random.SeedSequence([*seed, index, use]).generate_state(1)[0]))
        rows.append(stream.randint(2**32, size=DRAWS, dtype=np.uint32))
    return np.array(rows) / 2**32
