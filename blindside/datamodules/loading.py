"""Batches: their order, their share among processes, and their seeded augmentation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from blindside.datamodules.framing import RandomCrop
from blindside.datamodules.selection import Selection, to_pixels
from blindside.errors import InputError


class Batch(NamedTuple):
    """N images of a `Selection`."""

    images: Tensor  # float32 N×3×S×S in [0, 1], whole 8-bit levels
    labels: Tensor  # int64 N; -1 where unlabelled
    indices: Tensor  # int64 N; positions in the selection


class Order(NamedTuple):
    """A batch to load. The seed travels with it, since a persistent worker never hears of a new epoch."""

    indices: list[int]
    seed: tuple[int, ...] = ()


@dataclass
class Shuffled(Sampler[Order]):
    """This rank's part of each full training batch. The ranks together see what one process would."""

    count: int
    batch_size: int
    rank: int
    world: int
    seed: int
    resumed: tuple[int, int] = (0, 0)  # an epoch, and how many of its batches an earlier launch trained on
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return max(1, self.count // self.batch_size)

    def __iter__(self) -> Iterator[Order]:
        seed = (self.seed, self.epoch)
        order = np.random.default_rng(seed).permutation(self.count)
        if self.count < self.batch_size:
            order = np.resize(order, self.count + -self.count % self.world)
        done = self.resumed[1] if self.epoch == self.resumed[0] else 0
        for batch in order[: len(self) * self.batch_size].reshape(len(self), -1)[done:]:
            yield Order(batch[self.rank :: self.world].tolist(), seed)


def in_order(count: int, batch_size: int, rank: int, world: int, first: int = 0) -> list[Order]:
    """This rank's turns at the batches that one process would form. A rank left short repeats the last."""
    starts = list(range(first, count, batch_size))
    starts += starts[-1:] * (-len(starts) % world)
    return [Order(list(range(start, min(start + batch_size, count)))) for start in starts[rank::world]]


@dataclass(frozen=True)
class Batches(Dataset[Batch | InputError]):
    """Loads an `Order`. An error is returned, because torch would add a worker's traceback to its message."""

    selection: Selection
    augment: RandomCrop | None = None

    def __getitem__(self, order: Order) -> Batch | InputError:
        try:
            with torch.random.fork_rng(devices=[]):
                images = to_pixels([self._framed(index, order.seed) for index in order.indices])
        except InputError as error:
            return error
        return Batch(
            images, torch.from_numpy(self.selection.labels[order.indices]), torch.tensor(order.indices)
        )

    def _framed(self, index: int, seed: tuple[int, ...]) -> Image.Image:
        picture = self.selection.picture(index)
        if self.augment is None:
            return self.selection.frame(picture)
        torch.default_generator.manual_seed(int(np.random.SeedSequence([*seed, index]).generate_state(1)[0]))
        return self.augment(picture)


class Loader(DataLoader[Any]):
    """A loader of `Batches` that raises their errors."""

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # As a generator this starts no worker until a batch is wanted. On resuming, Lightning calls `iter`
        # before `set_epoch`, and workers started then would load the first epoch again.
        for batch in super().__iter__():
            if isinstance(batch, InputError):
                raise batch
            yield batch
