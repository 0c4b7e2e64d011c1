"""The products of `fit` and `test`. Each run's last one is written last, so it marks the run as finished."""

from collections.abc import Iterator
from contextlib import contextmanager

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from blindside.callbacks.chores import Chore
from blindside.core.files import replacing
from blindside.errors import InputError
from blindside.lightning_modules import Evaluation, Training
from blindside.reporting.console import print_results
from blindside.reporting.examples import draw_examples
from blindside.runs.folder import RunDir
from blindside.runs.gallery import Examples, write_gallery
from blindside.runs.results import write_results


@contextmanager
def _others_waiting(trainer: Trainer) -> Iterator[None]:
    """Hold every rank until all are through: `srun --wait` kills the first soon after another exits."""
    try:
        yield
    finally:
        trainer.strategy.barrier()


class ExportWeights(Callback):
    def __init__(self, run: RunDir) -> None:
        self.run = run

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # An untrained network must never pass for a trained one.
        if isinstance(pl_module, Training) and trainer.global_step and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            with _others_waiting(trainer):
                if trainer.is_global_zero:
                    pl_module.export(self.run.weights)
                    print(f"Wrote {self.run.weights}")


class WriteResults(Callback):
    def __init__(self, run: RunDir, quiet: bool = False) -> None:
        self.run, self.quiet = run, quiet

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
        with _others_waiting(trainer):
            if trainer.is_global_zero:
                write_gallery(self.run, pl_module.gallery)
                write_results(self.run, pl_module.table)

    @rank_zero_only
    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Not in on_test_end, where the progress bar is still drawn.
        if isinstance(pl_module, Evaluation) and not self.quiet:
            print_results(pl_module.results, pl_module.attack_names)
            print(f"Wrote {self.run.results}")


class WholeSplit(Callback):
    """Refuses the settings that seem to score a sample of the split, and do not."""

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        advice = "to score fewer images, use `data.test_limit`"
        if trainer.datamodule.fraction < 1:  # type: ignore[attr-defined]
            raise InputError(f"`data.fraction` only affects training: {advice}")
        if trainer.num_test_batches[0] < len(trainer.test_dataloaders or ()):
            raise InputError(f"the trainer's limit would score only the first classes: {advice}")


class Previews(Callback):
    """Keeps `examples.png` current. Of validations in quick succession it draws a few, and the last."""

    def __init__(self, run: RunDir) -> None:
        self.run, self.drawing = run, Chore()
        self.waiting: Examples | None = None

    @rank_zero_only
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self.waiting = getattr(pl_module, "examples", None)
            if self.drawing.is_cheap:
                self._draw()

    on_test_end = on_validation_end

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._draw()

    def _draw(self) -> None:
        if self.waiting is not None:
            with self.drawing.timed(), replacing(self.run.examples) as scratch:
                draw_examples(self.waiting).save(scratch, "PNG")
            self.waiting = None
