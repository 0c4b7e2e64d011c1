"""`last.ckpt`, which exists only to resume its own run: a training's state, or the scores of a test."""

from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.utilities import rank_zero_only

from blindside.callbacks.preemption import Preemptible
from blindside.datamodules import ImageDataModule
from blindside.errors import InputError
from blindside.lightning_modules import Evaluation
from blindside.runs.folder import RunDir
from blindside.training.checkpoint_io import AtomicCheckpointIO

MINUTES = 5.0


class LastCheckpoint(Preemptible, Checkpoint):
    """Saves a training every few minutes, on a signal, and at the ends of epochs as far as that is cheap."""

    def __init__(self, run: RunDir, minutes: float = MINUTES) -> None:
        super().__init__(run.checkpoint, minutes)

    def save(self, trainer: Trainer) -> None:
        try:
            trainer.save_checkpoint(self.path, weights_only=False)
        except InputError:
            trainer.strategy.barrier()  # where the other ranks are
            raise

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.listen(trainer)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Resumed from an epoch's last batch, Lightning skips an epoch. Accumulated gradients are not saved.
        stepped = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        if stepped and not trainer.is_last_batch and not _stopping(trainer) and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            self.checkpoint(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        last = _stopping(trainer) or trainer.current_epoch + 1 == trainer.max_epochs
        if not trainer.fast_dev_run:  # type: ignore[attr-defined]
            self.checkpoint(trainer, wanted=self.saving.is_cheap or last)

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Under `max_steps`, Lightning would end the saved epoch a second time, and so skip one's data.
        loop = checkpoint["loops"]["fit_loop"]
        epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
        if trainer.max_steps > 0 and epochs["current"]["processed"] > epochs["current"]["completed"]:
            for counts in epochs.values():
                counts["completed"] += 1
            batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)


def _stopping(trainer: Trainer) -> bool:
    return trainer.should_stop or trainer.global_step == trainer.max_steps


class ScoreCheckpoint(Preemptible):
    """Saves a test's scores so far. A resumed test leaves out the batches that have theirs."""

    def __init__(self, run: RunDir, minutes: float = MINUTES) -> None:
        super().__init__(run.checkpoint, minutes)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        assert isinstance(pl_module, Evaluation)
        self.evaluation = pl_module
        if self.path.is_file():
            data: ImageDataModule = trainer.datamodule  # type: ignore[attr-defined]
            done = pl_module.resume(AtomicCheckpointIO().load_checkpoint(self.path))
            data.resume_test(done)
            if trainer.is_global_zero:
                print(f"\nResuming from step {done // data.batch_size}: {done} images are scored", flush=True)

    def save(self, trainer: Trainer) -> None:
        progress = self.evaluation.progress()
        if trainer.is_global_zero:
            AtomicCheckpointIO().save_checkpoint(progress, self.path)

    def on_test_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, *batch: Any, **_: Any
    ) -> None:
        # Before a batch, so that a saved test always has one left.
        if self.is_listening:
            self.checkpoint(trainer)
        else:
            self.listen(trainer)

    @rank_zero_only
    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.path.unlink(missing_ok=True)
