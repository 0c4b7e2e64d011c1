"""What every training stage shares: optimiser, schedule, random draws, provenance and export."""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.cli import OptimizerCallable
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from blindside.core.seeds import run_seed, seed_for
from blindside.datamodules import Batch, ImageDataModule
from blindside.errors import InputError
from blindside.lightning_modules.ledger import Ledger
from blindside.lightning_modules.schedule import BudgetCosine
from blindside.models import Classifier
from blindside.models.probe import probe
from blindside.models.provenance import Parent, Provenance
from blindside.models.weights import read_provenance


class Training(LightningModule, ABC):
    """Subclasses write `build`, `loss` and `export`. Only the network in training is a submodule."""

    def __init__(
        self, optimizer: OptimizerCallable | None = None, cosine_cycles: int = 0, compile: bool = False
    ) -> None:
        """Set up the optimisation.

        Args:
            optimizer: Any torch optimiser, by class path; Adam by default.
            cosine_cycles: Equal cosine cycles down to zero, stepped once an epoch. 0 keeps the rate constant.
                With `max_epochs: -1` they follow `max_steps` or `max_time`, whichever is further along.
            compile: Run the networks through `torch.compile`. It takes minutes to start.
        """
        super().__init__()
        if cosine_cycles < 0:
            raise InputError(f"cosine_cycles must be 0 or more, not {cosine_cycles}")
        # Not a default in the signature: jsonargparse would carry its settings over to a recipe's optimiser.
        self.make_optimizer: OptimizerCallable = optimizer or torch.optim.Adam
        self.cosine_cycles, self.compiled = cosine_cycles, compile
        self.parents: dict[str, Parent] = {}
        self.inherited: list[Provenance] = []
        self.ledger = Ledger()
        self.schedule: BudgetCosine | None = None

    @abstractmethod
    def build(self, data: ImageDataModule) -> list[nn.Module]:
        """Load and check all that the stage needs, and return the networks that a step runs."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def export(self, path: Path) -> None:
        """Write the trained network as a weight file."""

    @property
    def trained(self) -> nn.Module:
        """The network whose weights `export` writes."""
        return self

    @property
    def data(self) -> ImageDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def provenance(self) -> Provenance:
        selection = self.data.training
        images = np.unique(
            np.concatenate([selection.image_ids, *(origin.images for origin in self.inherited)])
        )
        return Provenance(
            selection.name,
            selection.fingerprint,
            self.data.image_size,
            run_seed(),
            parents=self.parents,
            images=images,
        )

    def setup(self, stage: str) -> None:
        if 0 in (self.trainer.max_epochs, self.trainer.max_steps, self.trainer.limit_train_batches):
            raise InputError("the trainer's limits allow no training step")
        for network in self.build(self.data):
            if isinstance(network, Classifier):
                probe(network, self.data.image_size)
            if self.compiled:
                network.compile()

    def configure_optimizers(self) -> OptimizerLRScheduler:
        try:
            optimizer = self.make_optimizer(weight for weight in self.parameters() if weight.requires_grad)
        except ValueError as error:
            raise InputError(f"model.optimizer: {error}") from error
        _prefer_fused(optimizer)
        if not self.cosine_cycles:
            return optimizer
        if (self.trainer.max_epochs or 0) < 1:
            self.schedule = BudgetCosine(self.trainer, optimizer, self.cosine_cycles)
            return optimizer
        period = math.ceil((self.trainer.max_epochs or 1) / self.cosine_cycles)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, period)]

    def on_train_start(self) -> None:
        if self.trainer.ckpt_path and self.trainer.is_global_zero:
            print(f"\nResuming from step {self.global_step}", flush=True)
        self.train()  # Lightning keeps whatever mode it was handed

    def on_train_epoch_start(self) -> None:
        self.train()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        if self.schedule:
            self.schedule.update()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # Ranks draw different targets and masks, and a resumed run draws what the whole run would have.
        torch.manual_seed(seed_for(self.current_epoch, batch_idx, self.global_rank))
        loss = self.loss(batch)
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.images))
        self.log("train/lr", rate, batch_size=len(batch.images))
        return loss * self.data.weight(batch)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        # Checked only as often as the loss is logged, because reading it makes a GPU wait.
        logged = (batch_idx + 1) % max(self.trainer.log_every_n_steps, 1) == 0  # type: ignore[attr-defined]
        if (logged or self.trainer.is_last_batch) and not outputs["loss"].isfinite():
            raise InputError(f"the loss is not finite at step {self.global_step}: lower the learning rate")

    def report(self, metrics: dict[str, float], prog_bar: bool = False) -> None:
        """Log validation metrics that are already the same on every rank."""
        self.log_dict({f"val/{name}": value for name, value in metrics.items()}, prog_bar, sync_dist=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["inputs"] = self._inputs()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._require_inputs(checkpoint.get("inputs", {}))

    def confirm_finished(self, weights: Path) -> None:
        """Check that an earlier launch made `weights` from the models and images that this one would use."""
        self.build(self.data)
        if origin := read_provenance(weights):  # a stage of the user's may write another kind of file
            hashes = {role: parent["hash"] for role, parent in origin["parents"].items()}
            self._require_inputs(hashes | {"training data": origin["split_fingerprint"]})

    def _require_inputs(self, saved: dict[str, str]) -> None:
        if changed := [role for role, value in self._inputs().items() if saved.get(role) != value]:
            raise InputError(f"the {changed[0]} changed since this run began: choose a new --run_dir")

    def _inputs(self) -> dict[str, str]:
        hashes = {role: parent.hash for role, parent in self.parents.items()}
        return hashes | {"training data": self.data.training.fingerprint}


def _prefer_fused(optimizer: torch.optim.Optimizer) -> None:
    """Update each weight in one pass over memory, unless the recipe has chosen an implementation."""
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW):
        return
    for group in optimizer.param_groups:
        chosen = group["fused"] is not None or group["foreach"] is not None or group["differentiable"]
        if not chosen and all(one.dtype == torch.float32 and not one.is_mps for one in group["params"]):
            group["fused"] = True
