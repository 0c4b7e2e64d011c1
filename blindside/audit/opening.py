"""Opening an audit: checking the victims, splitting the images and choosing the surrogates."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch

from blindside.attacks.chunks import default_chunk
from blindside.audit import images, surrogates
from blindside.audit.plan import Plan
from blindside.audit.timing import expected_seconds
from blindside.audit.victims import Victim
from blindside.core.precision import device_type
from blindside.core.spec import ModelSpec
from blindside.datamodules import ImageDataModule
from blindside.datamodules.catalog import Samples
from blindside.datamodules.naming import class_numbers
from blindside.datamodules.split_file import write_split_file
from blindside.lightning_modules.frozen import published_for
from blindside.models.generators.targets import TargetChoice, choose_targets
from blindside.reporting.naming import short_name
from blindside.runs.folder import RunDir
from blindside.runs.results import OWN_TARGET_NAME

BATCH_SIZES = {"cpu": 4, "other": 25}  # both divide the usual counts of images


@dataclass(frozen=True)
class Request:
    """What the user asked for, once checked. The labels of `samples` index `classes`."""

    victims: list[Victim]
    data: ImageDataModule
    samples: Samples
    classes: tuple[str, ...]
    budgets: list[int]
    targets: TargetChoice | None
    seed: int
    surrogates: surrogates.Surrogates
    min_clean_accuracy: float | None
    notes: list[str]

    def settings(self) -> dict[str, Any]:
        """What a rerun must share with the first launch, as `audit.json` will give it back."""
        settings: dict[str, Any] = {}
        for number, victim in enumerate(self.victims, 1):
            model = victim.model
            own = {"hash": model.hash, "code": model.code, "classes": _digest(model.classes)}
            own |= {name: getattr(model.preprocessing, name) for name in ("size", "mean", "std")}
            settings[f"victim {number}"] = own | model.unusual_settings
        targets: str | list[str] = OWN_TARGET_NAME
        if self.targets not in (None, OWN_TARGET_NAME, [OWN_TARGET_NAME]):
            targets = [f"index:{index}" for index in choose_targets(self.classes, self.targets)]
        pool = self.data.selection("all", self.samples)
        settings |= {"dataset": self.data.dataset, "images": _digest(pool.fingerprint, pool.content_hash)}
        settings |= {
            "eps": [f"{budget}/255" for budget in self.budgets],
            "targets": targets,
            "seed": self.seed,
        }
        settings |= {"public networks": self.surrogates.public, "scratch": self.surrogates.scratch}
        return json.loads(json.dumps(settings | asdict(self.data.table_options)))


def open_audit(
    request: Request, settings: dict[str, Any], signatures: list[list[float]], run: RunDir
) -> Plan:
    """Nothing is written until every check has passed."""
    victims, classes, data = request.victims, request.classes, request.data
    splits = images.divide(data, request.samples, len(classes), request.seed)
    for victim in victims:
        victim.check(data, request.samples, request.min_clean_accuracy, request.seed)
    models = [victim.model for victim in victims]
    networks, left_out = surrogates.fetch(request.surrogates, models, classes, data.image_size)

    stages, unfitted = {stage: network.spec for stage, network in networks.items()}, []
    if unseen := len(classes) - len(set(splits["train"].labels)):
        public = [spec for stage, spec in stages.items() if stage != surrogates.SCRATCH]
        unfitted = [spec for spec in public if not _is_clip(spec) and not published_for(spec, classes)]
        if 2 * unseen >= len(classes):
            useful = [spec for spec in public if spec not in unfitted] or public
            stages = {stage: spec for stage, spec in stages.items() if spec in useful}

    scored = data.selection("test", splits["test"])
    pair = torch.stack([scored[position % len(scored)][0] for position in range(2)]).to(device_type())
    fitting = [default_chunk(model, pair) for model in (*models, *networks.values())]  # in a GPU's memory
    plan = Plan(
        settings=settings,
        victims=[model.spec for model in models],
        signatures=signatures,
        white_boxes=[victim.model.spec for victim in victims if victim.has_gradients(pair)],
        stages=stages,
        unfitted=unfitted,
        batch_size=min(BATCH_SIZES.get(device_type(), BATCH_SIZES["other"]), *fitting),
        held_out=len(request.samples),
        threat_model=_threat_model(request, len(splits["train"]), pair.shape[2:]),
    )
    plan.seconds = expected_seconds(plan, networks, victims, data.selection("train", splits["train"]), run)
    plan.notes = [*request.notes, *left_out, *_notes(request, plan, unseen)]
    write_split_file(run.split, classes, splits)
    return plan


def _is_clip(spec: str) -> bool:
    return ModelSpec(spec).library == "clip"


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


def _notes(request: Request, plan: Plan, unseen: int) -> list[str]:
    notes, present = [], len(set(request.samples.labels))
    if unseen:
        notes.append(f"The attacker has no image of {unseen:,} of the classes, and leans on their names.")
    if plan.unfitted and class_numbers(request.classes) is not None:
        notes.append(
            "Class numbers tell CLIP nothing: name the classes with --classes, for a stronger attack."
        )
    for victim in request.victims:
        model = victim.model
        name = short_name(model.spec, {}) if len(request.victims) > 1 else "The model"
        if present < len(model.classes):
            notes.append(
                f"{name} has {len(model.classes):,} classes, and the images cover {present:,} of them. "
                "Answering any other is an error."
            )
        if model.randomized:
            notes.append(f"{name} is randomised. Each image meets the same random draws, attacked or clean.")
        if model.spec not in plan.white_boxes:
            notes.append(f"{name} gives no gradients, so it gets no white-box attack.")
        if min(model.preprocessing.size or [0]) > request.data.image_size:
            notes.append(
                f"{name} enlarges the shared images. An audit of it alone attacks it at its own size."
            )
    return notes


def _threat_model(request: Request, fitted: int, shape: Sequence[int]) -> list[str]:
    size = shape[0] if shape[0] == shape[1] else "{} x {}".format(*shape)
    return [
        "The attacker never queries the victim, and uses nothing of its weights or its architecture.",
        "The attacker tries each image on surrogates, which are networks that stand in for the victim: "
        "public pretrained ones, and any that the attacker trains.",
        f"The attacker has the class names and {fitted:,} labelled images from the same source. "
        "None of those is attacked.",
        f"Each pixel of the {size} px image may change by up to {request.budgets[0]}/255. "
        "The 8-bit image reaches the victim as it is.",
    ]
