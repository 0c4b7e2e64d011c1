"""Per-image values, collected over batches and processes with every image counted once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blindside.core.pixels import to_bytes
from blindside.datamodules import Batch


class Entry(NamedTuple):
    """Images' positions in their split, and a value for each."""

    positions: NDArray[Any]
    values: NDArray[Any]


class Ledger:
    """Values under a key and an image's position, so that an image which DDP repeats counts once."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[Entry]] = defaultdict(list)

    def is_empty(self) -> bool:
        return not self._entries

    def add(self, key: Hashable, indices: Tensor, values: Tensor) -> None:
        self._entries[key].append(Entry(indices.cpu().numpy().copy(), values.detach().cpu().numpy().copy()))

    def add_examples(self, key: Hashable, batch: Batch, adversarial: Tensor, shown: Tensor) -> None:
        """Keep the clean and adversarial pixels of this batch's share of the `shown` indices."""
        chosen = torch.isin(batch.indices, shown.to(batch.indices))
        pairs = torch.stack([batch.images[chosen], adversarial[chosen]], 1)
        self.add(key, batch.indices[chosen], to_bytes(pairs))

    def keep(self, positions: Sequence[int]) -> None:
        """Forget all the images but these."""
        for key, entries in self._entries.items():
            wanted = [np.isin(entry.positions, positions) for entry in entries]
            self._entries[key] = [
                Entry(entry.positions[own], entry.values[own])
                for entry, own in zip(entries, wanted, strict=True)
            ]

    def gather(self) -> dict[Any, Entry]:
        """Each key's first value for each image so far, in image order. Every rank must call it."""
        ledgers: list[Any] = [self._entries]
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            ledgers = [None] * torch.distributed.get_world_size()
            torch.distributed.all_gather_object(ledgers, self._entries)
        gathered = {}
        for key in self._entries:
            entries = [entry for ledger in ledgers for entry in ledger[key]]
            indices, values = map(np.concatenate, zip(*entries, strict=True))
            distinct, first = np.unique(indices, return_index=True)
            gathered[key] = Entry(distinct, values[first])
        return gathered

    def collect(self) -> dict[Any, NDArray[Any]]:
        """The gathered values. It empties the ledger."""
        collected = {key: values for key, (_, values) in self.gather().items()}
        self._entries.clear()
        return collected
