"""Batches: their order, their share among processes, and their seeded augmentation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from blindside.datamodules.framing import RandomCrop
from blindside.datamodules.selection import Selection, to_pixels
from blindside.errors import InputError

SHOWN_IMAGES = 8


class Batch(NamedTuple):
    """N images, as every step of a LightningModule gets them."""

    images: Tensor  # float32 N×3×S×S in [0, 1], whole 8-bit levels
    labels: Tensor  # int64 N; -1 where unlabelled
    indices: Tensor  # int64 N; positions in the split


class Order(NamedTuple):
    """A batch to load. The seed travels with it, since a persistent worker never hears of a new epoch."""

    indices: list[int]
    seed: tuple[int, ...] = ()


class Orders(DistributedSampler[Order]):
    """One rank's share of the batches of `count` images. As a DistributedSampler, Lightning leaves it be."""

    def __init__(self, count: int, batch_size: int, rank: int, world: int) -> None:
        super().__init__(range(count), world, rank, shuffle=False)  # type: ignore[arg-type]
        self.count, self.batch_size, self.world = count, batch_size, world

    def shown(self) -> list[int]:
        """The positions of the few images that are kept as examples."""
        return spread(self.count, SHOWN_IMAGES)


class Shuffled(Orders):
    """This rank's part of each full training batch. The ranks together see what one process would.

    Args:
        resumed: An epoch, and how many of its batches an earlier launch trained on.
    """

    def __init__(
        self, count: int, batch_size: int, rank: int, world: int, seed: int, resumed: tuple[int, int] = (0, 0)
    ) -> None:
        super().__init__(count, batch_size, rank, world)
        self.seed, self.resumed = seed, resumed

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

    def weight(self, images: int) -> float:
        """The factor on the loss of a rank that has this many of a batch's images."""
        if self.count < self.batch_size:  # such a dataset is padded to even shares
            return 1
        return images * self.world / self.batch_size


class InOrder(Orders):
    """This rank's turns at the batches that one process would form. A rank left short repeats the last."""

    def __init__(
        self, positions: Sequence[int], batch_size: int, rank: int, world: int, done: int = 0
    ) -> None:
        """The first `done` of the positions are left out."""
        super().__init__(len(positions), batch_size, rank, world)
        starts = list(range(done, len(positions), batch_size))
        while len(starts) % world:
            starts.append(starts[-1])
        self.batches = [positions[start : start + batch_size] for start in starts[rank::world]]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Order]:
        return (Order(list(batch)) for batch in self.batches)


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

    @property
    def selection(self) -> Selection:
        return cast(Batches, self.dataset).selection

    @property
    def orders(self) -> Orders:
        return cast(Orders, self.sampler)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # As a generator this starts no worker until a batch is wanted. On resuming, Lightning calls `iter`
        # before `set_epoch`, and workers started then would load the first epoch again.
        for batch in super().__iter__():
            if isinstance(batch, InputError):
                raise batch
            yield batch


def spread(total: int, count: int) -> list[int]:
    """Up to `count` positions, evenly spaced over `total`."""
    return torch.linspace(0, total - 1, min(count, total)).round().long().tolist()
