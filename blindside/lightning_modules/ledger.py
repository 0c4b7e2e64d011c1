"""Per-image values, collected over batches and processes with every image counted once."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blindside.datamodules import Batch
from blindside.threat import to_bytes


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[NDArray[Any], NDArray[Any]]]] = defaultdict(list)

    def add(self, key: Hashable, indices: Tensor, values: Tensor) -> None:
        self._entries[key].append((indices.cpu().numpy().copy(), values.detach().cpu().numpy().copy()))

    def add_examples(self, batch: Batch, adversarial: Tensor, total: int) -> None:
        """Keep this batch's share of eight images spread over all `total`, under the key `examples`."""
        chosen = torch.isin(batch.indices, torch.linspace(0, total - 1, 8).round().to(batch.indices))
        pairs = torch.stack([batch.images[chosen], adversarial[chosen]], 1)
        self.add("examples", batch.indices[chosen], to_bytes(pairs))

    def collect(self) -> dict[Any, NDArray[Any]]:
        """Each key's first value for each image, in image order. Every rank must call it."""
        ledgers: list[Any] = [self._entries]
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            ledgers = [None] * torch.distributed.get_world_size()
            torch.distributed.all_gather_object(ledgers, self._entries)
        collected = {}
        for key in self._entries:
            entries = [entry for ledger in ledgers for entry in ledger[key]]
            indices, values = map(np.concatenate, zip(*entries, strict=True))
            collected[key] = values[np.unique(indices, return_index=True)[1]]
        self._entries.clear()
        return collected
