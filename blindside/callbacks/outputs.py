"""The products of `fit` and `test`."""

from pathlib import Path

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from blindside.errors import InputError
from blindside.files import replacing
from blindside.lightning_modules import Evaluation, Training
from blindside.records import COLUMNS
from blindside.reporting.console import print_results
from blindside.reporting.examples import draw_examples
from blindside.reporting.results import read_inputs, write_results


class ExportWeights(Callback):
    def __init__(self, run_dir: Path) -> None:
        self.path = run_dir / "weights.safetensors"

    @rank_zero_only
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # An untrained network must never pass for a trained one.
        if isinstance(pl_module, Training) and trainer.global_step and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            pl_module.export(self.path)
            print(f"Wrote {self.path}")


class WriteResults(Callback):
    def __init__(self, run_dir: Path) -> None:
        self.run_dir = run_dir

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, Evaluation) and not read_inputs(self.run_dir) <= pl_module.inputs:
            raise InputError(
                f"{self.run_dir} holds results of other weights or images: choose a new --run_dir"
            )

    @rank_zero_only
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not isinstance(pl_module, Evaluation):
            return
        write_results(self.run_dir, pl_module.records, pl_module.data.scored.keys, pl_module.classes)
        for logger in _wandb_loggers(trainer):
            logger.log_table(
                "results", list(COLUMNS), [list(record.row().values()) for record in pl_module.records]
            )

    @rank_zero_only
    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if isinstance(pl_module, Evaluation):  # not in on_test_end, where the progress bar is still drawn
            print_results(pl_module.records)
            print(f"Wrote {self.run_dir / 'results.csv'}")


class Previews(Callback):
    """Keeps `examples.png` current, and sends each version to W&B if it is in use."""

    def __init__(self, run_dir: Path) -> None:
        self.path = run_dir / "examples.png"

    @rank_zero_only
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        examples = getattr(pl_module, "examples", None)
        if examples is None or trainer.sanity_checking:
            return
        picture = draw_examples(examples)
        with replacing(self.path) as scratch:
            picture.save(scratch, "PNG")
        for logger in _wandb_loggers(trainer):
            logger.log_image("examples", [picture], step=trainer.global_step)

    on_test_end = on_validation_end


def _wandb_loggers(trainer: Trainer) -> list[WandbLogger]:
    return [logger for logger in trainer.loggers if isinstance(logger, WandbLogger)]
