"""Weights & Biases: a run that lives in its run folder, and gets what the folder gets."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from blindside.lightning_modules import Evaluation
from blindside.runs.folder import RunDir
from blindside.runs.results import as_rows


def sweep_trial() -> str | None:
    """The id of this trial, if a sweep's agent started the process."""
    return os.environ.get("WANDB_RUN_ID") if os.environ.get("WANDB_SWEEP_ID") else None


def wandb_defaults(run: RunDir, job: str, experiment: Path | None = None) -> dict[str, Any]:
    """`WandbLogger` arguments under which the same command continues the same W&B run.

    The runs in one `experiment` folder, by default the run's parent, form a group.
    """
    folder = run.path.resolve()
    experiment = experiment.resolve() if experiment else folder.parent
    os.environ.setdefault("WANDB_DATA_DIR", str(folder / "wandb"))  # tables and artefacts are staged there
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # it reports its own crashes even when offline
    id_file = folder / "wandb" / "id"
    group = f"{experiment.name}-{hashlib.sha256(os.fsencode(experiment)).hexdigest()[:6]}"
    return {
        "save_dir": str(run),
        "name": folder.name,
        "id": sweep_trial() or (id_file.is_file() and id_file.read_text()) or uuid.uuid4().hex[:12],
        "group": os.environ.get("WANDB_RUN_GROUP", group),
        "job_type": job,
    }


class WandbMirror(Callback):
    """Sends the configuration, previews, results and weights. It follows the callbacks that write them."""

    def __init__(self, logger: WandbLogger, run: RunDir, config: str) -> None:
        self.logger, self.run, self.config = logger, run, config
        self.sent_preview = 0  # its modification time

    @rank_zero_only
    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.logger.log_hyperparams(yaml.safe_load(self.config))
        id_file = self.run.path / "wandb" / "id"
        id_file.parent.mkdir(parents=True, exist_ok=True)
        id_file.write_text(self.logger.experiment.id)

    on_test_start = on_fit_start

    @rank_zero_only
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self.run.examples.is_file() or trainer.sanity_checking:
            return
        if (drawn := self.run.examples.stat().st_mtime_ns) != self.sent_preview:
            self.logger.log_image("examples", [str(self.run.examples)], step=trainer.global_step)
            self.sent_preview = drawn

    on_train_end = on_validation_end

    @rank_zero_only
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.add_artefact("model", self.run.weights)

    @rank_zero_only
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
        self.on_validation_end(trainer, pl_module)
        self._log_results(pl_module.results)
        self.add_artefact("results", self.run.results, self.run.predictions)

    def _log_results(self, results: pd.DataFrame) -> None:
        columns = ["target_name", "attack", "method", "victim", "defense", "eps", "step", "white_box"]
        per_target = results.loc[results["target_name"].notna(), [*columns, "targeted_success"]]
        for name, table in {"results": results, "per_target": per_target}.items():
            if not table.empty:
                self.logger.log_table(name, list(table), [list(row.values()) for row in as_rows(table)])

    def add_artefact(self, kind: str, *paths: Path) -> None:
        import wandb

        if files := [path for path in paths if path.is_file()]:
            artefact = wandb.Artifact(f"{kind}-{self.logger.experiment.id}", kind)
            for file in files:
                artefact.add_file(str(file), skip_cache=True)
            self.logger.experiment.log_artifact(artefact)

    def add_report(self, page: Path) -> None:
        import wandb

        self.logger.experiment.log({"report": wandb.Html(page.read_text("utf-8"), inject=False)})


@contextmanager
def finishing(mirrors: list[WandbMirror]) -> Iterator[None]:
    """End the W&B run. Lightning never does, so a second run in this process would log into the first."""
    status = 1
    try:
        yield
        status = 0
    finally:
        if mirrors:
            import wandb

            wandb.finish(status)
