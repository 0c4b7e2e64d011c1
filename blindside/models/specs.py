"""From a model SPEC to a frozen `Classifier`."""

import os
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import nn

from blindside.core.spec import STATE_DICT_SUFFIXES, ModelSpec
from blindside.errors import InputError, first_line
from blindside.models.checkpoints import refuse_bare_checkpoint, require_file
from blindside.models.classifier import Classifier
from blindside.models.clip import zero_shot
from blindside.models.copying import independent_copy
from blindside.models.description import describe, require_sensible
from blindside.models.ensemble import Ensemble
from blindside.models.exported import load_exported
from blindside.models.folding import fold_batch_norm
from blindside.models.huggingface import load_transformers
from blindside.models.names import names_of_module, read_classes
from blindside.models.probe import probe
from blindside.models.surrogates import SURROGATES
from blindside.models.weights import load_saved_classifier
from blindside.models.zoo import load_published
from blindside.runs.folder import RunDir

# Anything that `load_classifier` makes one model from.
ModelSource = str | ModelSpec | nn.Module
TRIAL_SIZE = 224
KNOWN_KINDS = ("library", "released", "safetensors", "hf")  # they give logits, and need no trial


@torch.inference_mode(False)  # or no attack could differentiate it
def load_classifier(
    spec: ModelSource | os.PathLike[str] | Sequence[ModelSource | os.PathLike[str]],
    classes: Sequence[str] = (),
    fold: bool = False,
) -> Classifier:
    """Load a model as a frozen classifier, which takes N x 3 x H x W images in [0, 1] and gives logits.

    Args:
        spec: A SPEC, a file's path, a `ModelSpec` or a module; or a list of those, for an ensemble. A module
            is copied, so nothing that is done with the classifier changes it.
        classes: The class names that zero-shot CLIP makes its head from. Other models ignore them.
        fold: Speed a surrogate up by folding its BatchNorm. Modules, class paths and exports are not folded.

    Returns:
        A new classifier, in evaluation mode for good. One made from a SPEC is on the CPU.
    """
    if isinstance(spec, nn.Module):
        return load_described(ModelSpec(""), module=spec)
    if isinstance(spec, str | os.PathLike):
        return load_described(ModelSpec(os.fspath(spec)), classes, fold)
    if isinstance(spec, ModelSpec):
        return load_described(spec, classes, fold)
    members = [load_classifier(member, classes, fold) for member in spec]
    return members[0] if len(members) == 1 else Ensemble(members).freeze()


def unwrap(model: Any) -> Any:
    """A stage that trains a classifier stands for that classifier. Anything else is returned as it is."""
    return model.as_classifier() if hasattr(model, "as_classifier") else model


def _as_classifier(model: nn.Module) -> Classifier:
    return model if isinstance(model, Classifier) else Classifier(model, classes=names_of_module(model))


def _copy(original: Classifier) -> Classifier:
    copied = independent_copy(original)
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in original.modules()):
        copied.code = original.code  # the copy of a traced layer prints under another name
    devices = {weight.device for weight in copied.parameters()}
    return copied.to(devices.pop()) if len(devices) == 1 else copied  # the mean and std join the weights


@torch.inference_mode(False)
def load_described(
    model: ModelSpec, classes: Sequence[str] = (), fold: bool = False, module: nn.Module | None = None
) -> Classifier:
    """`load_classifier` for one model. With a `module`, `model` only describes that, and may rename it."""
    require_sensible(model)
    names = read_classes(model.classes, classes)
    if module is None:
        classifier = _load_named(model, names or classes, fold)
    else:
        classifier = _copy(_as_classifier(unwrap(module))).freeze()
        classifier.is_as_trained |= hasattr(module, "as_classifier")
    classifier.spec = model.spec or classifier.spec
    has_run = bool(classifier.reader.width and classifier.reader.scores)
    is_known = has_run or model.kind in KNOWN_KINDS or isinstance(classifier, Ensemble)
    describe(classifier, model)
    if names:
        classifier.classes = names
    if not is_known:
        with suppress(InputError):  # it may take another size, at which a run will try it again
            probe(classifier, TRIAL_SIZE)
    if classifier.classes and (classifier.reader.width or (names and is_known)):
        classifier.name_outputs(classifier.classes, TRIAL_SIZE)
    return classifier


def _load_named(model: ModelSpec, classes: Sequence[str], fold: bool) -> Classifier:
    try:
        classifier = _as_classifier(_load(model, classes)).freeze()
    except InputError as error:
        if model.source:
            raise InputError(f"{error.message}; get it from {model.source}") from error
        raise
    if model.kind in KNOWN_KINDS:
        classifier.code, classifier.reader.scores = "", "logits"
        classifier.is_as_trained = model.kind == "safetensors" or (model.kind == "library" and not model.file)
    if model.kind in ("library", "released", "safetensors"):  # networks that are known to allow these changes
        classifier.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        own = classifier.preprocessing
        if fold and own.size and own.channels != "grey":
            fold_batch_norm(classifier.network, own.size)
    return classifier


def _load(model: ModelSpec, classes: Sequence[str]) -> nn.Module:
    spec, file = model.spec, model.file
    if spec.startswith(("[", "{")) and not Path(spec).exists():
        # The parser could read it as nothing but text.
        raise InputError(
            f"cannot read the models {spec}: each is a SPEC; a mapping of spec, classes, size, mean, std, "
            "channels, layout, dtype, output, scores, randomized and prefix; or one of class_path and "
            "init_args"
        )
    if model.library == "clip":
        return zero_shot(spec, classes, min(model.shape) if model.shape else None)
    if model.kind == "hf":
        return load_transformers(model)
    if model.library:
        return load_published(model)
    if model.kind == "released":
        if file is None:
            raise InputError(f"{model.name} needs its authors' weight file: write it like {model.name}@FILE")
        return SURROGATES[model.name](file)
    if file is not None and model.kind == "safetensors":
        require_file(file)
        return load_saved_classifier(file)
    if file is not None:
        return load_exported(model)
    path = Path(spec).expanduser()
    if (path / "config.json").is_file():
        raise InputError(f"{spec} is a transformers folder: write it as hf:{spec}")
    if path.is_dir():
        raise InputError(f"{spec} is a folder, not a model: name its file, such as {RunDir(path).weights}")
    if path.is_file() or path.suffix in STATE_DICT_SUFFIXES:
        refuse_bare_checkpoint(path)
    if model.kind == "class_path":
        return _instantiate(spec)
    raise InputError(
        f"unknown model {spec}: write timm:NAME.TAG, torchvision:NAME.TAG, clip:NAME, hf:ID, a class path, "
        "or the path of a .safetensors, .pt2, .onnx or TorchScript file"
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
