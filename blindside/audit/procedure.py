"""An audit from start to end."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from torch import nn

from blindside.audit import images, stages
from blindside.audit.budget import Clock
from blindside.audit.findings import Findings
from blindside.audit.journal import Journal
from blindside.audit.planning import AuditRequest, open_audit
from blindside.audit.scoring import score
from blindside.audit.surrogates import Surrogates
from blindside.audit.victim import ClassList, describe, frozen_victim, name_outputs, read_classes, signature
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.core.precision import device_type
from blindside.datamodules import ImageDataModule, splitting
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.generators.targets import TargetChoice
from blindside.models.probe import probe
from blindside.reporting.report import write_report
from blindside.runner.imports import import_modules
from blindside.runs.folder import RunDir
from blindside.runs.reader import has_whole_results

MINUTES = 20.0
IMAGES_A_MINUTE = 2000  # more are not even opened


def audit(
    victim: str | os.PathLike[str] | nn.Module,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    classes: ClassList = None,
    size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    minutes: float = MINUTES,
    min_accuracy: float | None = None,
    eps: str | float = DEFAULT_EPS,
    targets: TargetChoice | None = None,
    dataset: str = "folder",
    seed: int = 0,
    surrogates: Surrogates | None = None,
    wandb: Literal["offline", "online"] | None = None,
    spent: float = 0,
    table: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
) -> Findings:
    """Measure how a classifier stands up to an attacker who never sees it. The same call continues.

    Args:
        victim: A model SPEC, or a module from N x 3 x H x W RGB in [0, 1] to a score for each class.
        data: A folder of labelled images that the victim did not learn from.
        out: The folder for the report and all the work behind it.
        classes: The victim's class names in output order, a file of them, or `imagenet`.
        size: The side of the victim's input, where its file does not say.
        mean: What to subtract from [0, 1] RGB before the victim sees it.
        std: What to divide by after that.
        minutes: The time budget.
        min_accuracy: The percentage that the worst-case accuracy must reach for the audit to have `passed`.
        eps: The most that a pixel may change.
        targets: The classes that targeted attacks aim at; by default up to three, evenly spaced.
        dataset: A packaged dataset's name, to read `data` in that layout.
        seed: Decides the split and the attacks' random draws.
        surrogates: Other models for the attacker to start from.
        wandb: Log every stage to Weights & Biases.
        spent: Seconds of the budget that the caller has used already.
        table: The table of labels, where `data` leaves a doubt; or `none` to ignore all tables.
        image_column: The heading of its column of images.
        label_column: The heading of its column of classes.

    Raises:
        InputError: For bad input, and for a victim that is near chance on clean images.
    """
    if not 0 < minutes < math.inf:
        raise InputError(f"minutes must be a positive number, not {minutes}")
    if min_accuracy is not None and not (min_accuracy == 0 or 1 <= min_accuracy <= 100):
        raise InputError(f"min_accuracy is a percentage from 1 to 100, such as 50; not {min_accuracy}")
    if not (budget := parse_eps(eps)) or not 0 <= seed < 2**32:
        raise InputError(f"eps must be above 0, and the seed from 0 to 2^32 - 1; got {eps} and {seed}")
    if wandb not in (None, "offline", "online"):
        raise InputError(f"wandb is offline or online, not {wandb}")
    clock, folder, root = Clock(minutes, spent), _absolute(out), _absolute(data)
    RunDir(folder).require_writable()
    if folder.is_relative_to(root):
        raise InputError(f"--out {out} is inside --data {data}, and would be read as a class: move it out")
    import_modules([])
    source = ImageDataModule(dataset, root, table=table, image_column=image_column, label_column=label_column)
    listed = read_classes(classes)
    samples, notes = images.labelled_images(source, listed)
    present = np.unique(samples.labels).tolist()
    pool = source.selection("all", splitting.subset(samples, math.ceil(IMAGES_A_MINUTE * minutes), seed))

    model = frozen_victim(victim, listed or source.classes, size)
    describe(model, size, mean, std)
    side = min(model.preprocessing.size or [images.natural_size(pool)])
    probe(model.to(device_type()), side)
    outputs = name_outputs(model, listed, source.catalog, present, side)
    samples, left_out = images.unseen_once(pool, model)
    given = {"classes": bool(listed), "normalisation": mean is not None or std is not None}
    request = AuditRequest(
        model,
        source.at_size(side),
        images.relabelled(samples, present, outputs),
        budget,
        seed,
        targets,
        surrogates or Surrogates(),
        stated=[name for name, is_given in given.items() if is_given],
        notes=notes + left_out,
    )
    settings = request.settings(pool, minutes)
    with RunDir(folder).locked():
        if journal := Journal.resume(folder, settings, signature(model, side)):
            clock, model.spec = Clock(minutes, journal.spent), journal.plan.victim
        else:
            journal = open_audit(request, settings, clock, folder)
        journal.min_accuracy = min_accuracy
        journal.save(folder)
        _finish(model, journal, clock, folder, wandb)
    return Findings.read(Path(out).expanduser(), min_accuracy)


def _finish(victim: Classifier, journal: Journal, clock: Clock, out: Path, wandb: str | None) -> None:
    if has_whole_results(RunDir(out)):
        print(f"{out} is already finished" + (", so nothing more goes to W&B" if wandb else ""))
        write_report([out], out)
        return
    try:
        files = stages.train(journal, clock, out, wandb)
        score(victim, journal, files, clock, out, wandb)
    finally:
        journal.spent = clock.spent
        journal.save(out)


def _absolute(path: str | os.PathLike[str]) -> Path:
    """So that the audit can be continued from any working folder."""
    return Path(path).expanduser().resolve()
