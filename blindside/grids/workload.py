"""What a job's settings say about its networks, images and attack. A figure that they do not give is None."""

import math
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from blindside.core.classes import STANDARD_TARGETS
from blindside.core.settings import as_list, flatten, leaves
from blindside.core.spec import ModelSpec
from blindside.grids import rates
from blindside.grids.downloads import MARGIN_SURROGATE
from blindside.grids.split_sizes import split_sizes
from blindside.runs.job import Job

Options = dict[str, Any]

# The defaults of `fit` and `test`, whose modules import torch.
DEFAULTS: Options = {
    "data.batch_size": 64,
    "data.fraction": 1.0,
    "data.split_scheme": "auto",
    "data.train_split": "train",
    "data.val_split": "val",
    "data.test_split": "test",
    "data.val_limit": 512,
}
COPIES = {
    **dict.fromkeys(("BlockOperations", "BlockShuffle", "ConstrainedWarps", "GuidedNeighbours"), 20),
    **dict.fromkeys(("Scale", "MaskCell", "Rotate", "Zoom", "Shift"), 5),
    "Spectrum": 10,
    "Admix": 3,
}
CLASS_PATH = re.compile(r"[^\W\d]\w*(\.\w+)+")
L2T_COPIES = 5.8  # the mean of its operations


def options_of(job: Job) -> Options:
    """Every setting by dotted name. Fine-tuning has the network and the surrogate of the job before it."""
    options = DEFAULTS | flatten(job.effective, whole=["spec"])
    if job.command == "fit" and isinstance(parent := options.get("model.generator"), Job):
        kept = ("model.network", "model.surrogate")
        return {key: value for key, value in options_of(parent).items() if key.startswith(kept)} | options
    if packaged_class(options.get("model")) == "MarginFineTuning":
        options.setdefault("model.surrogate", MARGIN_SURROGATE)
    return options


def packaged_class(class_path: object) -> str | None:
    """The name of one of Blindside's classes, and None for anything else."""
    return str(class_path).rpartition(".")[2] if str(class_path).startswith("blindside.") else None


def sizes_of(options: Options) -> tuple[dict[str, int], str]:
    """The sizes of the splits of a job's dataset, and where they are from."""
    if options.get("data.split_file") or options.get("data.table") not in (None, "none"):
        return {}, "unknown"
    dataset = str(options.get("data.dataset"))
    return split_sizes(dataset, Path(options["data.root"]), str(options["data.split_scheme"]))


def images(options: Options, role: str) -> int | None:
    """How many images a job uses for `train`, `val` or `test`. Without a dataset's size, its limit."""
    count, limit = sizes_of(options)[0].get(options[f"data.{role}_split"]), options.get(f"data.{role}_limit")
    if role == "train":
        return max(round(count * float(options["data.fraction"])), 1) if count else None
    return min((int(one) for one in (count, limit) if one is not None), default=None)


def time_limit(options: Options) -> float | None:
    """`trainer.max_time`, in seconds."""
    units = ("days", "hours", "minutes", "seconds")
    if text := options.get("trainer.max_time"):
        parts = dict(zip(units, map(float, str(text).split(":")), strict=True))
    else:
        parts = {unit: float(options.get(f"trainer.max_time.{unit}", 0)) for unit in units}
    return timedelta(**parts).total_seconds() or None


def image_side(options: Options) -> float:
    """As given, or else that of the generator, the surrogate or the smallest victim."""
    if given := options.get("data.image_size"):
        return float(given)
    for role in ("model.generator", "model.surrogate", "model.victims"):
        if any(sides := [_stated_side(model) for model in as_list(options.get(role))]):
            return min(side or rates.SIDE for side in sides)
    return rates.SIDE


def trained_cost(options: Options) -> float | None:
    """The multiply-adds of a forward pass of the network that a `fit` trains, in billions."""
    if "model.network" in options:
        if (name := packaged_class(options["model.network"])) not in rates.GENERATORS:
            return None
        width, depth = options.get("model.network.width"), options.get("model.network.depth")
        cost = rates.generator_cost(name, width, depth, options.get("model.network.attention_blocks", 2))
    else:
        model = options.get("model.architecture") or options.get("model.surrogate") or "torchvision:resnet18"
        if (name := _spec(model).name) not in rates.CLASSIFIERS:
            return None
        cost = rates.CLASSIFIERS[name]
    return cost * (image_side(options) / rates.SIDE) ** 2


def cost(models: Any) -> float | None:
    """The same for a model as a job names it, or summed over a list. Each resizes images to its own side."""
    if isinstance(models, list):
        costs = [one for model in models if (one := cost(model)) is not None]
        return sum(costs) if len(costs) == len(models) else None
    if isinstance(models, Job):
        return trained_cost(options_of(models))
    if (name := _spec(models).name) not in rates.CLASSIFIERS:
        return None
    side = _stated_side(models) or (299 if name.startswith("inception") else rates.SIDE)
    return rates.CLASSIFIERS[name] * (side / rates.SIDE) ** 2


def target_count(options: Options) -> int:
    """How many times each image is attacked at one budget."""
    targets = options.get("model.targets")
    if targets is None and isinstance(generator := options.get("model.generator"), Job):
        trained = options_of(generator)
        is_conditional = packaged_class(trained.get("model.network")) == "CGNC" or trained.get(
            "model.network.embedding_dim"
        )
        targets = trained.get("model.targets") if is_conditional else None
    return len(STANDARD_TARGETS) if targets == "standard" else len(as_list(targets))


def attack_passes(options: Options, members: int) -> float | None:
    """The surrogate passes of an iterative attack on one image, against an ensemble of so many `members`."""
    steps = max(as_list(options.get("model.score_at") or options.get("model.attack.steps", 10)))
    if packaged_class(options["model.attack"]) == "CommonWeakness":
        return 2 * int(steps) * members
    parts = ("model.attack.transform", "model.attack.objective")
    named = leaves([value for key, value in options.items() if key.startswith(parts)])
    has_own_part = any(CLASS_PATH.fullmatch(str(one)) and not packaged_class(one) for one in named)
    if has_own_part or packaged_class(options["model.attack"]) != "Iterative":
        return None
    each = {
        "InTurn": 1,
        "SelfUniversality": 2 * members,
        "FeatureDecay": 2 * members,
        "DiversityEnsemble": len(options.get("model.attack.objective.ratios", range(5))) * members,
    }.get(packaged_class(options.get("model.attack.objective")) or "", members)
    return int(steps) * each * _copies(options, "model.attack.transform")


def _copies(options: Options, key: str) -> float:
    def setting(name: str, default: int) -> int:
        return int(options.get(f"{key}.{name}", default))

    match name := packaged_class(options.get(key)):
        case None:
            return 1
        case "Chain":
            return math.prod(_copies(flatten({key: part}), key) for part in options[f"{key}.transforms"])
        case "LearnedTransforms":
            return setting("trials", 3) * L2T_COPIES ** setting("length", 2)
        case "NoisyChains":
            return 1 + setting("noises", 30) * setting("chains", 30)
        case "ConstrainedWarps":
            return 2 * setting("copies", COPIES[name])
    return setting("copies", COPIES.get(name, 1))


def _spec(model: Any) -> ModelSpec:
    return (
        ModelSpec(model["spec"], size=model.get("size")) if isinstance(model, dict) else ModelSpec(str(model))
    )


def _stated_side(model: Any) -> float | None:
    if isinstance(model, Job):
        return image_side(options_of(model))
    return min(shape) if (shape := _spec(model).shape) else None
