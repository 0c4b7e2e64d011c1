"""An audit from start to end."""

import math
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import nn

from blindside.audit import images, stages
from blindside.audit.budget import Clock
from blindside.audit.findings import Findings
from blindside.audit.journal import Journal
from blindside.audit.planning import AuditRequest, began_with_classes, open_audit
from blindside.audit.scoring import score
from blindside.audit.surrogates import Surrogates
from blindside.audit.victim import VictimSource, frozen_victim, name_outputs, signature
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.core.precision import device_type
from blindside.core.spec import Channels, Dtype, Layout, Scores
from blindside.datamodules import ImageDataModule, splitting
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.generators.targets import TargetChoice
from blindside.models.image_size import natural_aspect
from blindside.models.names import ClassList, read_classes
from blindside.models.probe import probe
from blindside.reporting.report import write_report
from blindside.runner.imports import import_modules
from blindside.runs.folder import RunDir
from blindside.runs.reader import has_whole_results

MINUTES = 20.0
IMAGES_A_MINUTE = 2000  # more are not even opened


@torch.inference_mode(False)  # the attacker trains and differentiates, whatever the caller does
def audit(
    victim: VictimSource,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    classes: ClassList = None,
    size: int | tuple[int, int] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    channels: Channels | None = None,
    layout: Layout | None = None,
    dtype: Dtype | None = None,
    output: int | str | None = None,
    scores: Scores | None = None,
    randomized: bool = False,
    prefix: str | None = None,
    min_clean_accuracy: float | None = None,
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
        victim: A model SPEC, a `ModelSpec` or a module.
        data: A folder of labelled images that the victim did not learn from.
        out: The folder for the report and all the work behind it.
        classes: The victim's class names in output order, a file of them, or `imagenet`.
        size: The side of the victim's input, or its height and width, where its file does not say.
        mean: What to subtract from [0, 1] RGB before the victim sees it.
        std: What to divide by after that.
        channels: The order of its input's channels, or `grey` for one.
        layout: Whether the channels come before the height and the width, or after them.
        dtype: The type of its input.
        output: The name or position of its scores, if it returns several things.
        scores: Whether those are logits or probabilities.
        randomized: It answers at random on purpose.
        prefix: What its weights are called in a checkpoint that holds several networks.
        min_clean_accuracy: Stop if its accuracy is below this percentage; by default, if near chance. With 0,
            a victim that looks wrongly fed is audited too.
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
        InputError: For bad input, and for a victim that fails the check on clean images.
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
    listed = read_classes(classes, source.classes)
    samples, notes = images.labelled_images(source, listed)
    present = np.unique(samples.labels).tolist()
    pool = source.selection("all", splitting.subset(samples, math.ceil(IMAGES_A_MINUTE * minutes), seed))

    stated = {"classes": list(listed) or None, "size": size, "mean": mean, "std": std, "prefix": prefix}
    stated |= {"channels": channels, "layout": layout, "dtype": dtype}
    stated |= {"output": output, "scores": scores, "randomized": randomized}
    model = frozen_victim(victim, stated, source.classes)
    side = min(model.preprocessing.size or [images.natural_size(pool)])
    probe(model.to(device_type()), side)
    if (
        not listed
        and len(model.classes) == len(source.classes)
        and began_with_classes(folder, source.classes)
    ):
        model.classes = source.classes  # it may have begun when the names in such a model were not read
    outputs = name_outputs(model, source.catalog, present, side)
    samples, left_out = images.unseen_once(pool, model)
    request = AuditRequest(
        model,
        source.at_size(side, natural_aspect([model])),
        images.relabelled(samples, present, outputs),
        budget,
        seed,
        targets,
        surrogates or Surrogates(),
        min_clean_accuracy,
        notes=notes + left_out,
    )
    settings = request.settings(pool, minutes)
    with RunDir(folder).locked():
        if journal := Journal.resume(
            folder, settings, partial(signature, model), isinstance(victim, nn.Module)
        ):
            clock, model.spec = Clock(minutes, journal.spent), journal.plan.victim
            model.code = journal.settings["victim_code"]  # as the scores so far have it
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
