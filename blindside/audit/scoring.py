"""An audit's `test`: every attack on the same images, for as many images as there is time for."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from lightning import Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from numpy.typing import NDArray
from torch import Tensor

from blindside import callbacks
from blindside.attacks import Noise
from blindside.audit import arsenal
from blindside.audit.budget import Clock
from blindside.audit.journal import Journal
from blindside.audit.planning import SPLIT_FILE
from blindside.audit.progress import Progress
from blindside.audit.worst_case import worst_cases
from blindside.callbacks.wandb_run import wandb_defaults
from blindside.core.precision import device_type, fastest_precision
from blindside.datamodules import Batch, ImageDataModule, splitting
from blindside.datamodules.loading import Batches, Loader, Order
from blindside.lightning_modules import Evaluation
from blindside.lightning_modules.attacker import Attacker
from blindside.lightning_modules.trial import Trial
from blindside.models import Classifier
from blindside.records import WORST_CASE
from blindside.reporting.report import write_report
from blindside.runner.lightning_cli import TRAINER_DEFAULTS, running

SHOWN = 8
MASKED = "PGD does less harm than transfer. The victim may hide its gradients, which is no defence."


class RandomOrder(ImageDataModule):
    """Wherever the scoring stops, the images so far are a fair sample: those of that `test_limit`."""

    @property
    def order(self) -> NDArray[np.intp]:
        return splitting.shuffled(self.scored.samples, self.split_seed)

    def test_dataloader(self) -> Loader:
        order = self.order.tolist()
        starts = range(self.already_scored, len(order), self.batch_size)
        return self.loader(Batches(self.scored), [Order(order[at : at + self.batch_size]) for at in starts])


class Scoring(Evaluation):
    def __init__(
        self, victim: Classifier, journal: Journal, files: dict[str, str], clock: Clock, out: Path
    ) -> None:
        super().__init__(victim, Noise(), eps=journal.settings["eps"], min_clean_accuracy=0)
        self.journal, self.files, self.clock, self.out = journal, files, clock, out
        self.done, self.batch_seconds = 0, 0.0

    @property
    def shown(self) -> Tensor:
        assert isinstance(self.data, RandomOrder)
        return torch.from_numpy(np.sort(self.data.order[:SHOWN]))

    def plan(self, surrogate: Classifier | None, victims: list[Classifier]) -> list[Trial]:
        plan, data = self.journal.plan, self.data
        noise = Attacker(Noise(), data.classes, [None, *plan.targets])
        attackers = [*arsenal.black_box(plan, self.files, data), noise]
        attackers += [arsenal.white_box(victims[0], data)] if plan.white_box else []
        return [Trial(number, attacker, victims) for number, attacker in enumerate(attackers)]

    def on_test_start(self) -> None:
        super().on_test_start()
        self.done = self.data.already_scored

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        if self.done and self.clock.left < self.batch_seconds / 2:
            raise StopIteration  # Lightning's way to end the loop
        start = self.clock.spent
        super().test_step(batch, batch_idx)
        self.done, self.batch_seconds = self.done + len(batch.indices), self.clock.spent - start

    def progress(self) -> dict[str, Any]:
        self.journal.spent = self.clock.spent  # so that `kill -9` does not give the minutes back
        self.journal.save(self.out)
        return super().progress()

    def on_test_epoch_end(self) -> None:
        self.data.scored = self.data.select("test", limit=self.done)
        super().on_test_epoch_end()
        self.records += worst_cases(self.records)
        left = {one.attack: one.counts.adversarial_correct or 0 for one in self.records if one.target is None}
        if left.get("pgd", 0) > left[WORST_CASE] and MASKED not in self.journal.notes:
            self.journal.notes.append(MASKED)
            self.journal.save(self.out)


def score(
    victim: Classifier, journal: Journal, files: dict[str, str], clock: Clock, out: Path, wandb: str | None
) -> None:
    """Write the results and their report."""
    settings, plan = journal.settings, journal.plan
    data = RandomOrder(
        settings["dataset"],
        settings["data"],
        plan.image_size,
        plan.batch_size,
        split_file=str(out / SPLIT_FILE),
    )
    options: dict[str, Any] = {"project": "blindside", "offline": wandb == "offline"}
    loggers = [WandbLogger(**options, **wandb_defaults(out, "Audit", experiment=out))] if wandb else []
    mirrors = [callbacks.WandbMirror(logger, out, yaml.safe_dump(settings)) for logger in loggers]
    with running(), callbacks.finishing(mirrors):
        Trainer(
            precision=fastest_precision(device_type()),
            logger=loggers or False,
            enable_progress_bar=False,
            enable_checkpointing=False,
            plugins=[LightningEnvironment()],
            callbacks=[
                Progress("Attacking and scoring", clock.left),
                callbacks.ScoreCheckpoint(out, minutes=0.5),
                callbacks.Previews(out),
                callbacks.RunCard(out),
                callbacks.WriteResults(out, quiet=True),
                *mirrors,
            ],
            **TRAINER_DEFAULTS,
        ).test(Scoring(victim, journal, files, clock, out), datamodule=data, verbose=False)
        page = write_report([out], out)
        for mirror in mirrors:
            mirror.add_report(page)
