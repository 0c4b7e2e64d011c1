"""Telling a classifier what its weights do not say."""

from dataclasses import replace
from typing import Any, get_args

from blindside.core.spec import Channels, Dtype, Layout, ModelSpec, Scores
from blindside.errors import InputError
from blindside.models.classifier import Classifier
from blindside.models.exported import Exported, Onnx

CHOICES = {"channels": Channels, "layout": Layout, "dtype": Dtype, "scores": Scores}


def require_sensible(model: ModelSpec) -> None:
    """Before the model is loaded, since an architecture is built for its size."""
    if model.size is not None and (len(model.shape or ()) != 2 or min(model.shape or ()) < 1):
        raise InputError(f"the size of {model.spec} is one positive number, or a height and a width")
    mean, std = _three(model.mean), _three(model.std)
    if any(values is not None and len(values) != 3 for values in (mean, std)):
        raise InputError(
            f"the mean and the std of {model.spec} are one number each, or three: red, green, blue"
        )
    if not min(std or [1]) > 0:
        raise InputError(f"the std of {model.spec} must be positive")
    for name, choices in CHOICES.items():
        if getattr(model, name) not in (None, *get_args(choices)):
            raise InputError(f"the {name} of {model.spec} must be one of {', '.join(get_args(choices))}")
    if model.prefix and not (model.library in ("timm", "torchvision") and model.file):
        raise InputError(
            f"{model.spec} takes no `prefix`: that picks weights in timm: or torchvision:NAME@FILE"
        )


def describe(classifier: Classifier, model: ModelSpec) -> None:
    """Apply the settings of `model`, all but its classes, which need the number of outputs."""
    own = classifier.preprocessing
    stated: dict[str, Any] = {"mean": _three(model.mean), "std": _three(model.std)}
    stated |= {"channels": model.channels, "layout": model.layout, "dtype": model.dtype}
    if model.library != "clip":  # it was built for its size, which may have been rounded up to whole patches
        stated["size"] = model.shape
    new = replace(own, **{name: value for name, value in stated.items() if value})
    if isinstance(classifier.network, Exported):
        for name in ("size", "channels", "layout", "dtype"):
            if (fixed := getattr(classifier.network.preprocessing, name)) not in (None, getattr(new, name)):
                raise InputError(f"{model.spec} was exported with the {name} {fixed}: drop its `{name}`")
    if new != own:
        classifier.expect(new)
    if model.output is not None:
        classifier.reader.output = model.output
    classifier.reader.scores = model.scores or classifier.reader.scores
    classifier.randomized |= model.randomized
    if isinstance(classifier.network, Onnx):
        classifier.network.is_random = classifier.randomized
    classifier.is_as_trained &= replace(new, size=own.size) == own and not model.classes


def _three(values: Any) -> tuple[float, ...] | None:
    """One number stands for all three channels."""
    if values is None:
        return None
    numbers = tuple(map(float, values if hasattr(values, "__len__") else [values]))
    return numbers * 3 if len(numbers) == 1 else numbers
