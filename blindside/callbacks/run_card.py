"""`run.json`: where a run ran, for how long, and what the report needs to link it to others."""

import json
import time
from contextlib import suppress
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from blindside.core.files import write_json
from blindside.lightning_modules import Evaluation, Training
from blindside.models.provenance import hash_weights, versions
from blindside.runs.folder import RunDir

FORMAT = 1


class RunCard(Callback):
    """Its seconds add up over the launches, but for one that was killed outright."""

    def __init__(self, run: RunDir) -> None:
        self.run, self.start = run, time.monotonic()

    @rank_zero_only
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, Training) and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            parents = [parent.hash for parent in pl_module.parents.values()]
            self._write(trainer, weights_hash=hash_weights(pl_module.trained.state_dict()), parents=parents)

    @rank_zero_only
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
        self._write(trainer, classes={victim.spec: victim.classes for victim in pl_module.victims})

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        with suppress(OSError):  # on a full disk, the checkpoint's error is the one to give
            self._write(trainer)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if self.run.checkpoint.is_file():
            self.on_save_checkpoint(trainer, pl_module, {})

    @rank_zero_only
    def _write(self, trainer: Trainer, **particulars: Any) -> None:
        earlier = 0.0
        with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged card loses only the count
            earlier = float(json.loads(self.run.card.read_bytes())["seconds"])
        now = time.monotonic()
        seconds, device = earlier + now - self.start, trainer.strategy.root_device
        write_run_card(self.run, device, seconds, trainer.world_size, **particulars)
        self.start = now


def write_run_card(
    run: RunDir, device: torch.device, seconds: float, processes: int = 1, **particulars: Any
) -> None:
    hardware = {
        "cpu": torch.cpu.get_capabilities().get("cpu_name"),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "processes": processes,
    }
    card = {"format": FORMAT, "versions": versions(), "hardware": hardware, "seconds": round(seconds, 2)}
    write_json(run.card, card | particulars)
