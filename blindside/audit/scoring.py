"""An audit's `test`: every attack on the same images, as one ordinary `Evaluation`."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import yaml
from lightning import LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from blindside import callbacks
from blindside.audit.attacks import audit_attacks
from blindside.audit.failures import keep_failures
from blindside.audit.plan import Plan
from blindside.audit.progress import Progress, progress_bar
from blindside.audit.victims import Victim
from blindside.callbacks.wandb_run import wandb_defaults
from blindside.core.precision import device_type, fastest_precision
from blindside.datamodules import ImageDataModule, splitting
from blindside.datamodules.batches import Batches
from blindside.datamodules.loading import SHOWN_IMAGES, InOrder, Loader
from blindside.lightning_modules import Evaluation
from blindside.reporting.report import write_report
from blindside.runner.lightning_cli import TRAINER_DEFAULTS, running
from blindside.runs.folder import RunDir


class FirstInOrder(InOrder):
    """Batches of `order`, of which only the first `count` images are reported."""

    def __init__(self, order: list[int], count: int, batch_size: int, done: int) -> None:
        super().__init__(order, batch_size, rank=0, world=1, done=done)
        self.order, self.count = order, count

    def shown(self) -> list[int]:
        return sorted(self.order[:SHOWN_IMAGES])


class FirstImages(ImageDataModule):
    """The first images of a random order, in whole batches, so that no image's attack depends on their count.

    Attributes:
        count: How many are reported. They are those of that `test_limit`.
    """

    count: int

    @property
    def order(self) -> list[int]:
        whole = math.ceil(self.count / self.batch_size) * self.batch_size
        return splitting.shuffled(self.scored.samples, self.split_seed)[:whole].tolist()

    @property
    def scored_earlier(self) -> list[int]:
        """The positions that keep their scores from an earlier launch."""
        return self.order[: self._scored_before]

    def setup(self, stage: str) -> None:
        """The audit has already checked the files and chosen their shape."""

    def resume_test(self, scored: int) -> None:
        self._scored_before = min(scored, self.count - 1) // self.batch_size * self.batch_size

    def test_dataloader(self) -> Loader:
        orders = FirstInOrder(self.order, self.count, self.batch_size, self._scored_before)
        return self._loader(Batches(self.scored), orders)


class AuditScores(callbacks.ScoreCheckpoint):
    """Keeps the scores for good, so that more images can join them; and the images that fooled a victim."""

    def __init__(self, run: RunDir, data: FirstImages) -> None:
        super().__init__(run, minutes=0.5)
        self.path, self.run, self.data = run.scores, run, data

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A batch that is crafted again overwrites its images, so its earlier scores go too."""
        self.evaluation.scorer.ledger.keep(self.data.scored_earlier)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.evaluation.scorer.ledger.keep(self.data.order[: self.data.count])
        self.save(trainer)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        keep_failures(self.evaluation, self.data.order[: self.data.count], self.run)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Unlike a test's checkpoint, the file stays."""


def count_clean(victims: Sequence[Victim], batches: Loader) -> dict[str, int]:
    """How many of the images each victim gets right."""
    correct = {victim.model.spec: 0 for victim in victims}
    for pixels, labels, _ in progress_bar("Measuring clean accuracy", batches):
        for victim in victims:
            right = victim.scores(pixels).argmax(1) == torch.tensor(victim.outputs)[labels]
            correct[victim.model.spec] += int(right.sum())
    return correct


def score(victims: Sequence[Victim], plan: Plan, data: FirstImages, run: RunDir, wandb: str | None) -> None:
    """Write the results, the images that fooled a victim, and the report."""
    evaluation = Evaluation(
        [victim.model for victim in victims],
        attacks=[*audit_attacks(plan, run, data.image_size)],
        eps=plan.settings["eps"],
        min_clean_accuracy=0,
        seed=plan.settings["seed"],
        save_images="all",  # a targeted attack that misses may still fool a victim
        worst_case=True,
    )
    options: dict[str, Any] = {"project": "blindside", "offline": wandb == "offline"}
    loggers = [WandbLogger(**options, **wandb_defaults(run, "Audit", experiment=run.path))] if wandb else []
    mirrors = [callbacks.WandbMirror(logger, run, yaml.safe_dump(plan.settings)) for logger in loggers]
    with running(), callbacks.finishing(mirrors):
        Trainer(
            precision=fastest_precision(device_type()),
            logger=loggers or False,
            default_root_dir=run.path,
            enable_progress_bar=False,
            enable_checkpointing=False,
            plugins=[LightningEnvironment()],
            callbacks=[
                Progress("Attacking and scoring"),
                AuditScores(run, data),
                callbacks.Previews(run),
                callbacks.RunCard(run),
                callbacks.WriteResults(run, quiet=True),
                *mirrors,
            ],
            **TRAINER_DEFAULTS,
        ).test(evaluation, datamodule=data, verbose=False)
        page = write_report([run.path], run.path)
        for mirror in mirrors:
            mirror.add_report(page)
