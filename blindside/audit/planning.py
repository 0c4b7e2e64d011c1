"""Opening an audit: checking the victim, splitting the images and planning the time."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blindside.audit import images, surrogates
from blindside.audit.budget import Clock, Pace, seconds_per_image
from blindside.audit.journal import AuditPlan, Journal
from blindside.audit.victim import as_options, signature
from blindside.audit.white_box import has_gradients
from blindside.core.budget import levels
from blindside.core.precision import autocast, device_type, fastest_precision
from blindside.core.reading import read_json, reading
from blindside.datamodules import ImageDataModule, Selection, splitting
from blindside.datamodules.catalog import Samples
from blindside.datamodules.naming import class_numbers
from blindside.datamodules.split_file import write_split_file
from blindside.evaluation.checkup import SAMPLED, CleanSample, check_victim
from blindside.models import Classifier
from blindside.models.generators.targets import TargetChoice, choose_targets
from blindside.runs.folder import RunDir

SPLIT_FILE = "split.json"
# A surrogate's side is the victim's, within these. At 224 px a CPU would have time for a third of the steps.
SIDES = {"cpu": (64, 128), "other": (64, 224)}
TUNING_IMAGES = 3  # for each class, on average; with fewer, the class names make the better head
TARGETS = 3
ENOUGH = 100  # scored images; where there would be fewer, the time goes to one target


@dataclass(frozen=True)
class AuditRequest:
    """What the user asked for, once checked. The labels of `samples` index the victim's outputs."""

    victim: Classifier
    data: ImageDataModule
    samples: Samples
    eps: float
    seed: int
    targets: TargetChoice | None
    surrogates: surrogates.Surrogates
    min_clean_accuracy: float | None
    notes: list[str]

    def settings(self, pool: Selection, minutes: float) -> dict[str, Any]:
        """What a rerun must share with the first launch, as the journal will read it back."""
        victim = self.victim
        settings = {
            "victim_hash": victim.hash,
            "victim_code": victim.code,
            "classes": _digest(victim.classes),
        }
        settings |= asdict(self.data.table_options)
        settings |= {name: getattr(victim.preprocessing, name) for name in ("size", "mean", "std")}
        settings |= victim.unusual_settings | {"data": str(self.data.root), "dataset": self.data.dataset}
        chosen = {
            "minutes": minutes,
            "eps": f"{levels(self.eps)}/255",
            "targets": self.targets,
            "seed": self.seed,
        }
        chosen |= {"images": _digest(pool.fingerprint, pool.image_ids.tolist())}
        return json.loads(json.dumps(settings | chosen | asdict(self.surrogates)))


def began_with_classes(out: Path, classes: Sequence[str]) -> bool:
    """Whether `out` holds an audit that gave the victim's outputs these names."""
    journal = RunDir(out).journal
    with reading(journal, "an audit's journal"):
        return journal.is_file() and read_json(journal)["settings"]["classes"] == _digest(tuple(classes))


def open_audit(request: AuditRequest, settings: dict[str, object], clock: Clock, out: Path) -> Journal:
    """Nothing is written until every check has passed."""
    victim, data, device = request.victim, request.data, device_type()
    outputs = images.attacked_classes(request.samples, victim)
    classes = [victim.classes[output] for output in outputs]
    chosen = None if request.targets is None else list(choose_targets(classes, request.targets))

    pool = data.selection("sample", request.samples)
    sample, labels, decode = _sample(pool, request.seed, clock)
    sample = sample.to(device)
    victim_pace = seconds_per_image(victim, sample[:8])
    count = max(32, int(0.03 * clock.budget / victim_pace))
    checked = CleanSample.gather([(sample[:count], labels[:count])])
    if accuracy := check_victim(victim, checked, request.min_clean_accuracy, as_options, pool):
        print(f"Clean accuracy is {accuracy:.1f}% on a sample of {len(checked.labels)} images.", flush=True)

    side = int(np.clip(data.image_size, *SIDES.get(device, SIDES["other"])))
    before = clock.spent
    models, clip = surrogates.fetch(request.surrogates, victim, side)
    clock.start += clock.spent - before  # a first download takes as long as it takes
    tower = Classifier(clip.model.visual, clip.preprocessing).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with autocast(device, fastest_precision(device)):
        pace = Pace(decode, seconds_per_image(tower, sample[: 8 if device == "cpu" else 64]), victim_pace)

    seconds = clock.left / 2
    count = TARGETS if pace.scored_images(seconds, TARGETS) >= min(ENOUGH, len(request.samples) / 2) else 1
    targets = chosen or _spread(len(classes), count)
    expected = pace.scored_images(seconds, len(targets))
    samples = images.relabelled(request.samples, outputs, range(len(outputs)))
    splits = images.divide(
        data, samples, pace.fitted_images(clock.budget), max(4 * expected, 32), request.seed
    )
    fitted = splits["train"]
    plan = AuditPlan(
        victim.spec,
        signature(victim, data.image_size),
        models,
        pace,
        data.image_size,
        surrogate_size=side,
        fitted_images=len(fitted),
        zero_shot=len(fitted) < TUNING_IMAGES * len(classes)
        or len(set(fitted.labels)) < len(classes) / 2 + 0.5,
        targets=targets,
        white_box=has_gradients(victim, sample[:2]),
        batch_size=int(np.clip(expected // 8, 2, 8 if device == "cpu" else 32)),
    )
    notes = [*request.notes, *_notes(plan, victim, request.samples)]
    journal = Journal(settings, plan, _threat_model(plan, request.eps, pool.frame.shape), notes)
    write_split_file(out / SPLIT_FILE, classes, splits)
    journal.save(out)
    return journal


def _sample(pool: Selection, seed: int, clock: Clock) -> tuple[Tensor, Tensor, float]:
    """A few random images, their labels, and the seconds that one takes to decode."""
    start, items = time.monotonic(), []
    for index in splitting.shuffled(pool.samples, seed)[:SAMPLED].tolist():
        items.append(pool[index])
        if len(items) >= 32 and time.monotonic() - start > 0.02 * clock.budget:
            break
    pixels, labels, _ = torch.utils.data.default_collate(items)
    return pixels, labels, (time.monotonic() - start) / len(items)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


def _spread(classes: int, count: int) -> list[int]:
    return sorted({number * classes // count for number in range(count)})


def _notes(plan: AuditPlan, victim: Classifier, samples: Samples) -> Sequence[str]:
    present, known = len(set(samples.labels)), len(victim.classes)
    notes = {
        f"The images cover {present:,} of the victim's {known:,} classes. Answering any other is an error.": (
            present < known
        ),
        "There were too few images, or minutes, to tune CLIP: it works from the class names alone.": (
            plan.zero_shot
        ),
        "Class numbers tell CLIP nothing: name the classes with --classes, for a stronger attack.": (
            plan.zero_shot and class_numbers(victim.classes) is not None
        ),
        "The victim is randomised. Each attacked image meets the same random draws as its clean image.": (
            victim.randomized
        ),
        "The victim gives no gradients, so there is no white-box control.": not plan.white_box,
        f"To save time on a CPU, the fitted surrogates see {plan.surrogate_size} px. A GPU may find more.": (
            plan.surrogate_size < min(plan.image_size, SIDES["other"][1])
        ),
    }
    caution = "Targeted transfer takes far more computing than untargeted, so a low success says little."
    return [*(note for note, applies in notes.items() if applies), caution]


def _threat_model(plan: AuditPlan, eps: float, shape: tuple[int, int]) -> list[str]:
    size = shape[0] if shape[0] == shape[1] else "{} x {}".format(*shape)
    return [
        "The attacker never queries the victim, and uses nothing of its weights or its architecture.",
        f"The attacker has public pretrained models, the class names, and {plan.fitted_images:,} labelled "
        "images from the same source. None of those is scored.",
        f"Each pixel of the {size} px image may change by up to {levels(eps)}/255. "
        "The 8-bit image reaches the victim as it is.",
        "The worst case grants one try with each attack: an image counts as lost if any of them succeeds.",
    ]
