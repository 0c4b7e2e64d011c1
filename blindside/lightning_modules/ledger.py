"""Per-image values, collected over batches and processes with every image counted once."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[NDArray[Any], NDArray[Any]]]] = defaultdict(list)

    def add(self, key: Hashable, indices: Tensor, values: Tensor) -> None:
        self._entries[key].append((indices.cpu().numpy().copy(), values.detach().cpu().numpy().copy()))

    def collect(self) -> dict[Any, NDArray[Any]]:
        """Each key's values in image order, less the repeats that pad the ranks. Every rank must call it."""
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
