"""The products of `fit` and `test`. Each run's last one is written last, so it marks the run as finished."""

from pathlib import Path

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from blindside.core.files import replacing
from blindside.lightning_modules import Evaluation, Training
from blindside.reporting.console import print_results
from blindside.reporting.examples import draw_examples
from blindside.reporting.results import write_gallery, write_results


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
    def __init__(self, run_dir: Path, quiet: bool = False) -> None:
        self.run_dir, self.quiet = run_dir, quiet

    @rank_zero_only
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, Evaluation):
            write_gallery(self.run_dir, pl_module.shown.tolist(), pl_module.gallery)
            write_results(self.run_dir, pl_module.records, pl_module.data.scored.keys, pl_module.classes)

    @rank_zero_only
    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Not in on_test_end, where the progress bar is still drawn.
        if isinstance(pl_module, Evaluation) and not self.quiet:
            print_results(pl_module.records)
            print(f"Wrote {self.run_dir / 'results.csv'}")


class Previews(Callback):
    """Keeps `examples.png` current."""

    def __init__(self, run_dir: Path) -> None:
        self.path = run_dir / "examples.png"

    @rank_zero_only
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        examples = getattr(pl_module, "examples", None)
        if examples is not None and not trainer.sanity_checking:
            with replacing(self.path) as scratch:
                draw_examples(examples).save(scratch, "PNG")

    on_test_end = on_validation_end
