"""An audit from start to end."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, overload

import torch

from blindside.audit.findings import Findings, write_verdict
from blindside.audit.images import labelled_images, natural_size, unseen_once
from blindside.audit.opening import Request, open_audit
from blindside.audit.plan import Plan
from blindside.audit.scoring import FirstImages, count_clean, score
from blindside.audit.surrogates import Surrogates, fit_surrogates
from blindside.audit.victims import VictimSource, load_victim, match_classes
from blindside.core.budget import levels, parse_eps
from blindside.core.classes import numbered_apart
from blindside.core.precision import device_type
from blindside.core.seeds import settle_seed
from blindside.core.settings import as_list
from blindside.core.spec import ModelSpec
from blindside.datamodules import ImageDataModule, splitting
from blindside.errors import InputError
from blindside.evaluation.checks import require_proportions
from blindside.models.generators.targets import TargetChoice
from blindside.models.image_size import natural_aspect
from blindside.models.names import ClassList, read_classes
from blindside.models.probe import probe
from blindside.reporting.naming import count
from blindside.reporting.report import write_report
from blindside.reporting.sections.cost import duration
from blindside.runner.imports import import_modules
from blindside.runs.folder import RunDir
from blindside.runs.reader import DamagedRun, read_results

IMAGES, FEWEST_IMAGES = 100, 8  # attacked by default, and however few the minutes
MOST_OPENED = 50_000
BUDGETS = ("4/255", "8/255", "16/255")
Folder = str | os.PathLike[str]


@overload
def audit(victim: VictimSource, data: Folder, out: Folder, **options: Any) -> Findings: ...
@overload
def audit(victim: list[VictimSource], data: Folder, out: Folder, **options: Any) -> list[Findings]: ...
@torch.inference_mode(False)  # type: ignore[misc]  # the attacker differentiates, whatever the caller does
def audit(
    victim: VictimSource | list[VictimSource],
    data: Folder,
    out: Folder,
    *,
    name: str | Sequence[str] | None = None,
    classes: ClassList = None,
    min_clean_accuracy: float | None = None,
    images: int | None = None,
    minutes: float | None = None,
    min_accuracy: float | None = None,
    eps: str | float | Sequence[str | float] = BUDGETS,
    targets: TargetChoice | None = None,
    dataset: str = "folder",
    seed: int = 0,
    surrogates: Surrogates | None = None,
    wandb: Literal["offline", "online"] | None = None,
    table: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    **stated: Any,
) -> Findings | list[Findings]:
    """Measure how classifiers stand up to an attacker who never sees them. The same call continues.

    Args:
        victim: A model SPEC, a `ModelSpec` or a module; or a list of those, to compare on the same images.
        data: A folder of labelled images that no victim learnt from.
        out: The folder for the report and all the work behind it.
        name: What the report calls the victim, or one name for each.
        classes: The victim's class names in output order, a file of them, or `imagenet`.
        min_clean_accuracy: Stop if its accuracy is below this percentage; by default, if near chance. With 0,
            a victim that looks wrongly fed is audited too.
        images: How many to attack; 100 by default. A larger number continues the same folder.
        minutes: Without `images`, attack as many as should fit in this time.
        min_accuracy: The percentage that the worst-case accuracy must reach for a victim to have `passed`.
        eps: The most that a pixel may change, or several such budgets. The largest leads the verdict.
        targets: The classes that targeted attacks aim at. By default each image has a wrong class of its own.
        dataset: A packaged dataset's name, to read `data` in that layout.
        seed: Decides the split and the attacks' random draws.
        surrogates: Other models for the attacker to start from.
        wandb: Log every stage to Weights & Biases.
        table: The table of labels, where `data` leaves a doubt; or `none` to ignore all tables.
        image_column: The heading of its column of images.
        label_column: The heading of its column of classes.
        stated: Other settings of a `ModelSpec`, such as `size` and `mean`, for each victim that lacks them.

    Returns:
        The victim's findings, or a list for a list of victims.

    Raises:
        InputError: For bad input, and for a victim that fails the check on clean images.
    """
    ModelSpec("", **stated)  # so that a misspelt keyword is a TypeError
    sources, names = as_list(victim), as_list([] if name is None else name)
    budgets = sorted({levels(parse_eps(one)) for one in as_list(eps)}, reverse=True)
    _require_sensible(sources, names, images, minutes, min_accuracy, budgets, seed, wandb)
    run, root = RunDir(Path(out).expanduser().resolve()), Path(data).expanduser().resolve()
    run.require_writable()
    if run.path.is_relative_to(root):
        raise InputError(f"--out {out} is inside --data {data}, and would be read as a class: move it out")
    import_modules([])
    source = ImageDataModule(dataset, root, table=table, image_column=image_column, label_column=label_column)
    listed = read_classes(classes, source.classes)
    samples, notes = labelled_images(source, listed)
    if len(samples) > MOST_OPENED:
        notes.append(f"The audit uses a random {MOST_OPENED:,} of the {len(samples):,} images.")
    pool = source.selection("all", splitting.subset(samples, MOST_OPENED, seed))

    stated["classes"] = list(listed) or None
    models = [load_victim(one, stated, source.classes) for one in sources]
    side = min(min(model.preprocessing.size or [natural_size(pool)]) for model in models)
    source = source.at_size(side, natural_aspect(models))
    shape = source.selection("all", samples).frame.shape
    for model, spec in zip(models, numbered_apart([model.spec for model in models]), strict=True):
        model.spec = spec
        probe(model.to(device_type()), shape)
    require_proportions(models, shape)
    samples, left_out = unseen_once(pool, models)
    victims, attacked, samples = match_classes(models, source.catalog, samples, side)
    request = Request(
        victims,
        source,
        samples,
        tuple(attacked),
        budgets,
        targets,
        seed,
        surrogates or Surrogates(),
        min_clean_accuracy,
        notes + left_out,
    )

    settings, signatures = request.settings(), [one.signature(shape) for one in victims]
    with run.locked():
        plan = Plan.resume(run, settings, signatures) or open_audit(request, settings, signatures, run)
        plan.min_accuracy = min_accuracy
        plan.names = dict(zip(plan.victims, names, strict=True)) if names else plan.names
        for model, spec in zip(models, plan.victims, strict=True):
            model.spec = spec  # as the scores so far have it
        _finish(request, plan, run, images, minutes, wandb)
        findings = write_verdict(RunDir(out))
    return findings if isinstance(victim, list | tuple) else findings[0]


def _require_sensible(
    victims: Sequence[VictimSource],
    names: Sequence[str],
    images: int | None,
    minutes: float | None,
    min_accuracy: float | None,
    budgets: Sequence[int],
    seed: int,
    wandb: str | None,
) -> None:
    if not victims or any(victims.count(one) > 1 for one in victims):
        raise InputError("give one or more victims, and each of them once")
    if names and (len(set(names)) != len(names) or len(names) != len(victims) or not all(names)):
        raise InputError(f"give each of the {len(victims)} victims a name of its own, or none; got {names}")
    if images is not None and not (isinstance(images, int) and images >= 1):
        raise InputError(f"images must be a whole number from 1 up, not {images}")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes must be a positive number, not {minutes}")
    if min_accuracy is not None and not (min_accuracy == 0 or 1 <= min_accuracy <= 100):
        raise InputError(f"min_accuracy is a percentage from 1 to 100, such as 50; not {min_accuracy}")
    if not budgets or 0 in budgets:
        raise InputError("give at least one eps, and each above 0")
    settle_seed(seed)
    if wandb not in (None, "offline", "online"):
        raise InputError(f"wandb is offline or online, not {wandb}")


def _finish(
    request: Request, plan: Plan, run: RunDir, images: int | None, minutes: float | None, wandb: str | None
) -> None:
    """Do whatever of the audit is left."""
    source = request.data
    data = FirstImages(
        source.dataset,
        source.root,
        batch_size=plan.batch_size,
        split_file=str(run.split),
        **asdict(source.table_options),
    ).at_size(source.image_size, source.aspect)
    try:
        done = int(read_results(run.path)["images"].iloc[0]) if run.results.is_file() else 0
    except DamagedRun:  # they are written again from the scores
        done = 0
    was_finished = plan.images == done
    _choose_count(plan, images, minutes, len(data.scored), done)
    data.count = plan.images
    plan.save(run)
    if was_finished and plan.images == done:
        print(f"{run} is already finished" + (", so nothing more goes to W&B" if wandb else ""))
        write_report([run.path], run.path)
        return

    once, each = plan.seconds
    expected = duration((0 if run.scores.exists() else once) + (plan.images - done) * each)
    print(f"Attacking {count(plan.images, 'image')} at {', '.join(plan.settings['eps'][::-1])}.", end=" ")
    print(f"That should take about {expected} on this machine.", flush=True)
    if not plan.clean_correct:
        held_out = source.selection("all", request.samples)
        plan.clean_correct = count_clean(request.victims, data.in_order(held_out))
        plan.save(run)
    fit_surrogates(plan, data, run, wandb)
    score(request.victims, plan, data, run, wandb)


def _choose_count(plan: Plan, images: int | None, minutes: float | None, available: int, done: int) -> None:
    """A rerun keeps the folder's count unless it asks for another. Finished images are never dropped."""
    if images is not None:
        if min(images, available) < done:
            raise InputError(f"this folder already holds {done:,} attacked images: ask for as many or more")
        plan.images, plan.minutes = images, None
    elif minutes is not None:
        once, each = plan.seconds
        fitting = max(FEWEST_IMAGES, int((60 * minutes - once) / each))
        plan.images = max(fitting, done)
        if fitting > done:
            plan.minutes = minutes if fitting < available else None
    plan.images = min(plan.images or IMAGES, available)
