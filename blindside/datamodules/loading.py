"""Loaders: the order of the batches, their share among processes, and their delivery."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler

from blindside.datamodules.batches import Batch, Batches, Order
from blindside.datamodules.selection import Selection
from blindside.errors import InputError

SHOWN_IMAGES = 8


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


class Loader(DataLoader[Any]):
    """A loader of `Batches` that raises their errors, and turns their levels into floats on `device`."""

    device = torch.device("cpu")

    @property
    def selection(self) -> Selection:
        return cast(Batches, self.dataset).selection

    @property
    def orders(self) -> Orders:
        return cast(Orders, self.sampler)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # As a generator this starts no worker until a batch is wanted. On resuming, Lightning calls `iter`
        # before `set_epoch`, and workers started then would load the first epoch again.
        batches = cast(Batches, self.dataset)
        batches.hold(self.device)
        on_device = batches.held and batches.held.on_device
        for levels in (batches[order] for order in self.orders) if on_device else super().__iter__():
            if isinstance(levels, InputError):
                raise levels
            yield cast(Batch, levels.as_floats(self.device))


def spread(total: int, count: int) -> list[int]:
    """Up to `count` positions, evenly spaced over `total`."""
    return torch.linspace(0, total - 1, min(count, total)).round().long().tolist()
