"""From a model SPEC to a frozen `Classifier`."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from blindside.core.classes import imagenet_classes, name_key
from blindside.errors import InputError, first_line
from blindside.models.classifier import Classifier
from blindside.models.clip import zero_shot
from blindside.models.ensemble import Ensemble
from blindside.models.exported import load_exported
from blindside.models.folding import fold_batch_norm
from blindside.models.hub import HubName
from blindside.models.surrogates import SURROGATES
from blindside.models.weights import load_saved_classifier
from blindside.models.zoo import load_published


@dataclass
class Model:
    """A SPEC, with what its weights do not say about it.

    Args:
        spec: The model.
        classes: Its class names, in output order, or `imagenet`.
        size: The side of its input.
        mean: The mean that it subtracts from [0, 1] RGB.
        std: The standard deviation that it then divides by.
        source: Where to get its file, for the error if it cannot be loaded.
    """

    spec: str
    classes: list[str] | Literal["imagenet"] | None = None
    size: int | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[float, float, float] | None = None
    source: str | None = None


Spec = str | Model | nn.Module


def load_classifier(
    spec: Spec | Sequence[Spec], classes: Sequence[str] = (), fold: bool = False
) -> Classifier:
    """Load and freeze a model, or a list as an ensemble. `classes` only give zero-shot CLIP its head.

    `fold` speeds a surrogate up by folding its BatchNorm, unless the network is the user's own code.
    """
    if not isinstance(spec, Spec):
        members = [load_classifier(member, classes, fold) for member in spec]
        return members[0] if len(members) == 1 else Ensemble(members).freeze()
    if isinstance(spec, Model):
        return _load_described(spec, classes, fold)
    return _load_named(spec, classes, fold) if isinstance(spec, str) else _frozen(spec)


def _frozen(model: nn.Module) -> Classifier:
    return (model if isinstance(model, Classifier) else Classifier(model)).freeze()


def _load_named(spec: str, classes: Sequence[str], fold: bool, size: int | None = None) -> Classifier:
    classifier = _frozen(_load(spec, classes, size))
    classifier.spec = spec
    if (
        HubName.parse(spec) or spec.partition("@")[0] in SURROGATES or spec.lower().endswith(".safetensors")
    ):  # networks known to allow it
        classifier.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        classifier.code = ""
        if fold and classifier.preprocessing.size:
            fold_batch_norm(classifier.network, classifier.preprocessing.size)
    return classifier


def _load(spec: str, classes: Sequence[str], size: int | None) -> nn.Module:
    if (
        spec.startswith(("[", "{")) and not Path(spec).exists()
    ):  # the parser could read it as nothing but text
        raise InputError(
            f"cannot read the models {spec}: each is a SPEC, or a mapping of spec, classes, size, "
            "mean (three numbers) and std (three numbers), or one of class_path and init_args"
        )
    if hub := HubName.parse(spec):
        return zero_shot(spec, classes, size) if hub.library == "clip" else load_published(hub, spec, size)
    method, _, file = spec.partition("@")
    if method in SURROGATES:
        if not file:
            raise InputError(f"{method} needs its authors' weight file: write it like {method}@FILE")
        return SURROGATES[method](Path(file).expanduser())
    path = Path(spec).expanduser()
    if path.suffix.lower() in (".safetensors", ".pt2", ".onnx"):
        if not path.is_file():
            raise InputError(f"weight file not found: {path}")
        return (
            load_saved_classifier(path)
            if path.suffix.lower() == ".safetensors"
            else load_exported(path, spec)
        )
    if path.is_dir():
        raise InputError(
            f"{spec} is a folder, not a model: name its file, such as {path / 'weights.safetensors'}"
        )
    if path.is_file() or path.suffix in (".pt", ".pth", ".ckpt", ".bin"):
        raise InputError(f"{spec} needs its architecture: write it like timm:resnet50@{spec}")
    if re.fullmatch(r"\w+(\.\w+)+", spec):
        return _instantiate(spec)
    raise InputError(
        f"unknown model {spec}: write timm:NAME.TAG, torchvision:NAME.TAG, clip:NAME, a class path, "
        "or the path of a .safetensors, .pt2 or .onnx file"
    )


def _instantiate(class_path: str) -> nn.Module:
    try:
        factory = pkgutil.resolve_name(class_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"unknown model {class_path}: it has no timm:, torchvision: or clip: prefix, "
            f"and is not a class path ({first_line(error)})"
        ) from error
    try:
        model = factory()
    except TypeError as error:
        raise InputError(f"{error}: write {{class_path: {class_path}, init_args: {{...}}}}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"{class_path} gives a {type(model).__name__}, not a torch.nn.Module")
    return model


def _load_described(model: Model, classes: Sequence[str], fold: bool) -> Classifier:
    if (model.size is not None and model.size < 1) or min(model.std or [1]) <= 0:
        raise InputError(f"the size and std of {model.spec} must be positive")
    names = imagenet_classes() if model.classes == "imagenet" else model.classes
    try:
        classifier = _load_named(model.spec, names or classes, fold, model.size)
    except InputError as error:
        if model.source:
            raise InputError(f"{error}; get it from {model.source}") from error
        raise
    own = classifier.preprocessing
    # CLIP was built for its size, which may have been rounded up to whole patches.
    size = (model.size, model.size) if model.size and not model.spec.startswith("clip:") else own.size
    classifier.expect(replace(own, size=size, mean=model.mean or own.mean, std=model.std or own.std))
    if names:
        outputs = classifier.count_outputs(size[0] if size else 224)
        if (distinct := len(set(map(name_key, names)))) != outputs or len(names) != outputs:
            raise InputError(
                f"{model.spec} has {outputs} outputs, but {distinct} distinct classes are listed"
            )
        classifier.classes = tuple(names)
    return classifier
