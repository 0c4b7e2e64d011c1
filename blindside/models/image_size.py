"""The size and the proportions of a run's images, where the run names none.

A perturbation made at 224 px mostly averages away when a 32 px model shrinks it, and the model looks robust.
So the images follow the run's models.
"""

import os
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from blindside.core.spec import ModelSpec
from blindside.models.classifier import Classifier
from blindside.models.exported import load_exported
from blindside.models.generators import Generator
from blindside.models.huggingface import read_preprocessing
from blindside.models.specs import unwrap
from blindside.models.weights import read_provenance

USUAL_SIZE = 224


def natural_size(*roles: Any) -> int:
    """The smallest side in the first role that states one, or else 224.

    Args:
        roles: The generators, the surrogates and the victims, each as one model or a list, loaded or not.
    """
    for models in roles:
        shapes = [_stated_shape(model) for model in (models if isinstance(models, list) else [models])]
        if any(shapes):
            return min(min(shape) if shape else USUAL_SIZE for shape in shapes)
    return USUAL_SIZE


def natural_aspect(victims: Sequence[Any]) -> Fraction:
    """The width over the height of the first victim that states its size, or else 1."""
    height, width = next(filter(None, map(_stated_shape, victims)), (1, 1))
    return Fraction(width, height)


def _stated_shape(model: Any) -> tuple[int, int] | None:
    model = unwrap(model)
    if isinstance(model, Generator):
        return _square(model.provenance.image_size)
    if isinstance(model, Classifier):
        shapes = [member.preprocessing.size for member in model.members if member.preprocessing.size]
        return _square(model.provenance.image_size) or min(shapes, key=min, default=None)
    if isinstance(model, str | os.PathLike):
        model = ModelSpec(os.fspath(model))
    if not isinstance(model, ModelSpec):
        return None
    if model.size:
        return model.shape
    if model.kind == "hf":
        return read_preprocessing(model).size
    if model.file and model.kind in ("pt2", "onnx") and model.file.is_file():
        return load_exported(model).preprocessing.size
    provenance = read_provenance(model.file) if model.file and model.kind == "safetensors" else None
    return _square(provenance.image_size) if provenance else None


def _square(side: int | None) -> tuple[int, int] | None:
    return (side, side) if side else None
