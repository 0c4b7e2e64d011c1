"""timm's and torchvision's networks: pretrained, from a user's state dict, or new for training."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from blindside.core.classes import imagenet_classes
from blindside.core.spec import ModelSpec
from blindside.errors import InputError, first_line
from blindside.models.checkpoints import (
    OWN_LAYERS,
    load_strictly,
    read_checkpoint,
    training_arguments,
    weights_for,
)
from blindside.models.classifier import CLIP_STATISTICS, IMAGENET_STATISTICS, Classifier, Preprocessing
from blindside.models.provenance import Parent, Provenance, hash_weights

# These have auxiliary heads, which play no part in inference, and an input transform of their own.
INCEPTIONS = ("inception_v3", "googlenet")


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build a network again, with random weights and no download."""

    library: str
    name: str
    outputs: int = 1000
    size: int | tuple[int, int] | None = None
    transform_input: bool = False

    def build(self) -> nn.Module:
        import torchvision

        _require_known(self.library, self.name)
        options: dict[str, Any] = {"num_classes": self.outputs}
        if self.library == "timm":
            return _timm().create_model(self.name, **options, **_timm_size(self.name, self.size))
        if self.name in INCEPTIONS:
            options |= {"aux_logits": False, "init_weights": True, "transform_input": self.transform_input}
        if self.name.startswith("vit_") and self.size:
            options["image_size"] = self.size
        try:
            return torchvision.models.get_model(self.name, **options)
        except AssertionError as error:
            raise InputError(f"cannot build {self.name} at {self.size} px: {error}") from error


def load_published(model: ModelSpec) -> Classifier:
    """A library's pretrained model, or its architecture holding the user's state dict, made for its size."""
    spec = model.spec
    _require_known(model.library, model.name)
    if not model.tag and not model.file:
        raise InputError(
            f"{spec} does not say which weights, and scores differ between them: add a tag, as in "
            f"{spec}.TAG ({', '.join(_tags(model)) or 'it has none'}), or a file, as in {spec}@FILE"
        )
    preprocessing = _preprocessing(model)
    if model.file:
        return _from_checkpoint(model, model.file, preprocessing)
    network = _download(model)
    # Other heads (ImageNet-21k, or CLIP's embeddings) carry no names here, so their width is checked.
    is_imagenet = model.library == "torchvision" or network.num_classes == 1000
    return Classifier(network, preprocessing, imagenet_classes() if is_imagenet else (), spec)


def _from_checkpoint(model: ModelSpec, file: Path, preprocessing: Preprocessing) -> Classifier:
    """The number of outputs and of channels follow the weights."""
    content, source = read_checkpoint(file), f"{file} as {model.library}:{model.name}"
    options = training_arguments(content)
    size = model.size or tuple(options.get("input_size") or ())[1:] or options.get("img_size")
    statistics: dict[str, Any] = {
        name: tuple(options[name] * 3)[:3] for name in ("mean", "std") if options.get(name)
    }
    preprocessing = replace(
        preprocessing, size=ModelSpec("", size=size).shape or preprocessing.size, **statistics
    )
    architecture = Architecture(model.library, model.name, size=size, transform_input=bool(model.tag))
    network = architecture.build()
    try:
        state = weights_for(network, content, model.prefix)
    except InputError as error:
        raise InputError(f"cannot load {source}: {error.message}") from None
    state = {key: one for key, one in state.items() if not _auxiliary(key)}
    head = f"{head_names(network)[0]}.weight"
    network = replace(architecture, outputs=len(state[head]) if head in state else 1000).build()
    for name, stem in network.named_modules():
        if isinstance(stem, nn.Conv2d):
            if f"{name}.weight" in state and state[f"{name}.weight"].shape[1:2] == (1,):
                stem.weight, stem.in_channels = nn.Parameter(stem.weight[:, :1].clone()), 1
                preprocessing = replace(preprocessing, channels="grey")
            break
    try:
        load_strictly(network, state, source)
    except InputError as error:
        raise InputError(f"{error.message}. {OWN_LAYERS}") from None
    return Classifier(network, preprocessing, spec=model.spec)


def new_classifier(spec: str, classes: Sequence[str], size: int) -> tuple[Classifier, Architecture]:
    """A classifier to train: from scratch or, if `spec` has a tag or file, from those weights."""
    model = ModelSpec(spec)
    if model.library not in ("timm", "torchvision"):
        raise InputError(f"unknown architecture {spec}: write it like torchvision:resnet18 or timm:resnet18")
    architecture = Architecture(
        model.library, model.name, len(classes), size, transform_input=bool(model.tag)
    )
    network = architecture.build()
    if not model.tag and not model.file:
        preprocessing = Preprocessing((size, size), *CLIP_STATISTICS)  # as MF-CLIP's victims have it
        return Classifier(network, preprocessing, classes, spec), architecture

    if model.library == "timm" and not model.file:
        source = _download(model, **_timm_size(model.name, size))  # timm resizes position embeddings
    else:
        source = load_published(model).network
    state, new = source.state_dict(), network.state_dict()
    heads = head_names(network)
    load_strictly(network, state | {key: new[key] for key in new if key.rpartition(".")[0] in heads}, spec)
    provenance = Provenance(parents={"initial weights": Parent(spec, hash_weights(state))})
    preprocessing = replace(_preprocessing(model), size=(size, size))
    return Classifier(network, preprocessing, classes, spec, provenance), architecture


def head_names(network: Any) -> list[str]:
    """The names of the output layers. A distilled transformer has two."""
    named = getattr(network, "pretrained_cfg", {}).get("classifier")
    if named:
        return [named] if isinstance(named, str) else list(named)
    return [key.removesuffix(".weight") for key in network.state_dict() if key.endswith(".weight")][-1:]


def _require_known(library: str, name: str) -> None:
    import torchvision

    known = _timm().list_models() if library == "timm" else torchvision.models.list_models(torchvision.models)
    if name not in known:
        raise InputError(f"unknown model {library}:{name}{suggest(name, known)}")


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown name."""
    near = difflib.get_close_matches(name, list(known))
    return f"; did you mean {', '.join(near)}?" if near else ""


def _tags(model: ModelSpec) -> list[str]:
    import torchvision

    if model.library == "timm":
        return [name.partition(".")[2] for name in _timm().list_pretrained(f"{model.name}.*")]
    return [weights.name for weights in torchvision.models.get_model_weights(model.name)]


def _preprocessing(model: ModelSpec) -> Preprocessing:
    import torchvision

    if model.tag and model.tag not in _tags(model):
        tags = ", ".join(_tags(model))
        raise InputError(f"unknown weights {model.library}:{model.name}.{model.tag}; the tags are: {tags}")
    if model.library == "timm":
        config = _timm().get_pretrained_cfg(f"{model.name}.{model.tag}" if model.tag else model.name)
        if config is None:
            return Preprocessing((224, 224), *IMAGENET_STATISTICS)
        return Preprocessing(config.input_size[1:], tuple(config.mean), tuple(config.std))
    preset = torchvision.models.get_model_weights(model.name)[model.tag or _tags(model)[0]].transforms()
    return Preprocessing((preset.crop_size[0],) * 2, tuple(preset.mean), tuple(preset.std))


def _download(model: ModelSpec, **options: Any) -> Any:
    import torchvision

    _preprocessing(model)  # an unknown tag is better named before the download fails
    try:
        if model.library == "timm":
            return _timm().create_model(f"{model.name}.{model.tag}", pretrained=True, **options)
        network = torchvision.models.get_model(model.name, weights=model.tag)
    except Exception as error:
        raise InputError(f"cannot download the weights of {model.spec}: {first_line(error)}") from error
    for name, _ in list(network.named_children()):
        if _auxiliary(name):
            setattr(network, name, None)
    return network


def _auxiliary(key: str) -> bool:
    return key.startswith(("AuxLogits", "aux1", "aux2"))


def _timm_size(name: str, size: int | tuple[int, int] | None) -> dict[str, Any]:
    config = _timm().get_pretrained_cfg(name)
    return {"img_size": size} if size and config and config.fixed_input_size else {}


def _timm() -> Any:
    """Its import takes over half a second, which a run on torchvision's networks is spared."""
    import timm

    return timm
