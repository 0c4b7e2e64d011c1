"""The products of `fit` and `test`. Each run's last one is written last, so it marks the run as finished."""

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from blindside.core.files import replacing
from blindside.errors import InputError
from blindside.lightning_modules import Evaluation, Training
from blindside.reporting.console import print_results
from blindside.reporting.examples import draw_examples
from blindside.runs.folder import RunDir
from blindside.runs.gallery import write_gallery
from blindside.runs.results import write_results


class ExportWeights(Callback):
    def __init__(self, run: RunDir) -> None:
        self.run = run

    @rank_zero_only
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # An untrained network must never pass for a trained one.
        if isinstance(pl_module, Training) and trainer.global_step and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            pl_module.export(self.run.weights)
            print(f"Wrote {self.run.weights}")


class WriteResults(Callback):
    def __init__(self, run: RunDir, quiet: bool = False) -> None:
        self.run, self.quiet = run, quiet

    @rank_zero_only
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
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
    """Keeps `examples.png` current."""

    def __init__(self, run: RunDir) -> None:
        self.run = run

    @rank_zero_only
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        examples = getattr(pl_module, "examples", None)
        if examples is not None and not trainer.sanity_checking:
            with replacing(self.run.examples) as scratch:
                draw_examples(examples).save(scratch, "PNG")

    on_test_end = on_validation_end
