"""The callback that times the batches of `fit` and `test`."""

import json
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from benchmarks.suite import LAPS
from blindside.datamodules import Batch


class Stopwatch(Callback):
    """Notes the time and the images so far after the first, the middle and the last batch.

    It waits for the device at those three only, so the host runs ahead between them as it usually does.
    """

    def __init__(self) -> None:
        self.batches = self.images = 0
        self.laps: list[tuple[float, int]] = []

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, *_: Any
    ) -> None:
        self._count(batch, trainer.max_steps, pl_module.device)

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, *_: Any
    ) -> None:
        self._count(batch, int(sum(trainer.num_test_batches)), pl_module.device)

    def _count(self, batch: Batch, total: int, device: torch.device) -> None:
        self.batches += 1
        self.images += len(batch.labels)
        if self.batches in (1, total // 2, total):
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            self.laps.append((time.time(), self.images))
            Path(LAPS).write_text(json.dumps(self.laps))
