"""Making a batch: from the files or from memory, by a worker or on the device."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from blindside.core.transfer import from_levels, send
from blindside.datamodules.crops import RandomCrop, uniform_draws
from blindside.datamodules.held import Held, hold
from blindside.datamodules.resources import Limits
from blindside.datamodules.selection import Selection
from blindside.errors import InputError


class Batch(NamedTuple):
    """N images, as every step of a LightningModule gets them."""

    images: Tensor  # float32 N×3×S×S in [0, 1], whole 8-bit levels
    labels: Tensor  # int64 N; -1 where unlabelled
    indices: Tensor  # int64 N; positions in the split


class CroppedBatch(Batch):
    """A batch that also has `crops`: like its images, but cut from the whole pictures for CGNC's view."""

    crops: Tensor

    def pack(self) -> "Parcel":
        return Parcel(*self, self.crops)


class Parcel(NamedTuple):
    """A `CroppedBatch` on its way to a step. Lightning and DDP rebuild a tuple from its fields alone."""

    images: Tensor
    labels: Tensor
    indices: Tensor
    crops: Tensor

    def unpack(self) -> CroppedBatch:
        batch = CroppedBatch(self.images, self.labels, self.indices)
        batch.crops = self.crops
        return batch


class Levels(NamedTuple):
    """A batch in 8 bits, which is a quarter of the bytes to pass between processes and to a GPU."""

    images: list[Tensor]  # N×H×W×3 uint8: the images, and then any crops for the augmented view
    labels: Tensor
    indices: Tensor

    def as_floats(self, device: torch.device) -> Batch | Parcel:
        images, *crops = (
            from_levels(send(levels, device).permute(0, 3, 1, 2).contiguous()) for levels in self.images
        )
        batch = Batch(images, send(self.labels, device), send(self.indices, device))
        return Parcel(*batch, crops[0]) if crops else batch


class Order(NamedTuple):
    """A batch to load. The seed travels with it, since a persistent worker never hears of a new epoch."""

    indices: list[int]
    seed: tuple[int, ...] = ()


@dataclass
class Batches(Dataset[Levels | InputError]):
    """Loads an `Order`. An error is returned, because torch would add a worker's traceback to its message.

    Attributes:
        cuts: How the images are cut from the pictures, and then how the augmented view's crops are, if there
            are any. None is the evaluation framing.
        limits: The memory in which the split may be held, until that has been tried.
    """

    selection: Selection
    cuts: tuple[RandomCrop | None, ...] = (None,)
    limits: Limits | None = None
    held: Held | None = None

    def hold(self, device: torch.device) -> None:
        """Decode the split into memory, if it fits. Workers that start afterwards share it."""
        if self.limits:
            self.held = hold(
                self.selection, self.limits, device, framed=None in self.cuts, whole=any(self.cuts)
            )
            self.limits = None

    def __getitem__(self, order: Order) -> Levels | InputError:
        draws = [
            uniform_draws(order.seed, order.indices, use) if cut else np.empty((len(order.indices), 0))
            for use, cut in enumerate(self.cuts)
        ]
        try:
            if self.held:
                images = [self.held.cut(order.indices, *pair) for pair in zip(self.cuts, draws, strict=True)]
            else:
                each = [self._read(index, rows) for index, *rows in zip(order.indices, *draws, strict=True)]
                images = [torch.stack(cut) for cut in zip(*each, strict=True)]
        except InputError as error:
            return error
        labels = torch.from_numpy(self.selection.labels[order.indices])
        return Levels(images, labels, torch.tensor(order.indices))

    def _read(self, index: int, draws: list[NDArray[np.float64]]) -> list[Tensor]:
        """Every cut of one picture, which is decoded once."""
        picture = self.selection.picture(index)
        return [
            cut.cut([_levels(picture)], row[None])[0] if cut else _levels(self.selection.frame(picture))
            for cut, row in zip(self.cuts, draws, strict=True)
        ]


def _levels(picture: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(picture))
