"""An audit's `test`: every attack on the same images, for as many images as there is time for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from blindside import callbacks
from blindside.audit.attacks import audit_attacks
from blindside.audit.budget import Clock
from blindside.audit.journal import Journal
from blindside.audit.planning import SPLIT_FILE
from blindside.audit.progress import Progress
from blindside.audit.worst_case import worst_cases
from blindside.callbacks.wandb_run import wandb_defaults
from blindside.core.precision import device_type, fastest_precision
from blindside.datamodules import ImageDataModule, splitting
from blindside.datamodules.loading import SHOWN_IMAGES, Batches, InOrder, Loader, Order
from blindside.lightning_modules import Evaluation
from blindside.models import Classifier
from blindside.reporting.report import write_report
from blindside.runner.lightning_cli import TRAINER_DEFAULTS, running
from blindside.runs.folder import RunDir
from blindside.runs.results import WORST_CASE, as_rows, make_table

MASKED = "PGD does less harm than transfer. The victim may hide its gradients, which is no defence."


class UntilDeadline(InOrder):
    """Ends early once there is no time for another batch. A launch's first batch is always given."""

    def __init__(self, order: list[int], done: int, batch_size: int, clock: Clock) -> None:
        super().__init__(order, batch_size, rank=0, world=1, done=done)
        self.order, self.clock = order, clock

    def __iter__(self) -> Iterator[Order]:
        batch_seconds = 0.0
        for number, batch in enumerate(super().__iter__()):
            if number and self.clock.left < batch_seconds / 2:
                return
            start = self.clock.spent
            yield batch
            batch_seconds = self.clock.spent - start

    def shown(self) -> list[int]:
        return sorted(self.order[:SHOWN_IMAGES])


class RandomOrder(ImageDataModule):
    """Wherever the scoring stops, the images so far are a fair sample: those of that `test_limit`."""

    def __init__(self, clock: Clock, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.clock = clock
        self.workers = 0  # a worker would ask for batches ahead of time

    def test_dataloader(self) -> Loader:
        order = splitting.shuffled(self.scored.samples, self.split_seed).tolist()
        orders = UntilDeadline(order, self._scored_before, self.batch_size, self.clock)
        return self._loader(Batches(self.scored), orders)


class AuditBookkeeping(Callback):
    """Keeps the journal current, and adds the worst cases before the results are written."""

    def __init__(self, journal: Journal, clock: Clock, out: Path) -> None:
        self.journal, self.clock, self.out = journal, clock, out

    def on_test_batch_end(self, *_: Any) -> None:
        self.journal.spent = self.clock.spent  # so that `kill -9` does not give the minutes back
        self.journal.save(self.out)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
        rows = as_rows(pl_module.table)
        table = pl_module.table = make_table([*rows, *worst_cases(rows)])
        left = table[table["target"].isna()].groupby("attack")["adversarial_correct"].min()
        if left.get("pgd", 0) > left[WORST_CASE] and MASKED not in self.journal.notes:
            self.journal.notes.append(MASKED)
            self.journal.save(self.out)


def score(
    victim: Classifier, journal: Journal, files: dict[str, str], clock: Clock, out: Path, wandb: str | None
) -> None:
    """Write the results and their report."""
    settings, plan, run = journal.settings, journal.plan, RunDir(out)
    data = RandomOrder(
        clock,
        settings["dataset"],
        settings["data"],
        plan.image_size,
        plan.batch_size,
        split_file=str(out / SPLIT_FILE),
        **journal.table_options,
    )
    evaluation = Evaluation(
        victim,
        attacks=list(audit_attacks(plan, files, data.classes)),
        eps=settings["eps"],
        min_clean_accuracy=0,
        seed=settings["seed"],
    )
    options: dict[str, Any] = {"project": "blindside", "offline": wandb == "offline"}
    loggers = [WandbLogger(**options, **wandb_defaults(run, "Audit", experiment=out))] if wandb else []
    mirrors = [callbacks.WandbMirror(logger, run, yaml.safe_dump(settings)) for logger in loggers]
    with running(), callbacks.finishing(mirrors):
        Trainer(
            precision=fastest_precision(device_type()),
            logger=loggers or False,
            enable_progress_bar=False,
            enable_checkpointing=False,
            plugins=[LightningEnvironment()],
            callbacks=[
                Progress("Attacking and scoring", clock.left),
                AuditBookkeeping(journal, clock, out),
                callbacks.ScoreCheckpoint(run, minutes=0.5),
                callbacks.Previews(run),
                callbacks.RunCard(run),
                callbacks.WriteResults(run, quiet=True),
                *mirrors,
            ],
            **TRAINER_DEFAULTS,
        ).test(evaluation, datamodule=data, verbose=False)
        page = write_report([out], out)
        for mirror in mirrors:
            mirror.add_report(page)
