"""The image size of a run that names none.

A perturbation made at 224 px mostly averages away when a 32 px model shrinks it, and the model looks robust.
So the size follows the run's models.
"""

import os
from typing import Any

from blindside.core.spec import ModelSpec
from blindside.models.classifier import Classifier
from blindside.models.exported import load_exported
from blindside.models.generators import Generator
from blindside.models.specs import unwrap
from blindside.models.weights import read_provenance

USUAL_SIZE = 224


def natural_size(*roles: Any) -> int:
    """The smallest size in the first role that states one, or else 224.

    Args:
        roles: The generators, the surrogates and the victims, each as one model or a list, loaded or not.
    """
    for models in roles:
        sizes = [_stated_size(model) for model in (models if isinstance(models, list) else [models])]
        if any(sizes):
            return min(size or USUAL_SIZE for size in sizes)
    return USUAL_SIZE


def _stated_size(model: Any) -> int | None:
    model = unwrap(model)
    if isinstance(model, Generator):
        return model.provenance.image_size
    if isinstance(model, Classifier):
        sizes = [min(member.preprocessing.size) for member in model.members if member.preprocessing.size]
        return model.provenance.image_size or min(sizes, default=None)
    if isinstance(model, ModelSpec):
        return model.size or _stated_size(model.spec)
    if not isinstance(model, str | os.PathLike):
        return None
    spec = ModelSpec(os.fspath(model))
    if spec.file and spec.kind in ("pt2", "onnx") and spec.file.is_file():
        return min(load_exported(spec.file, spec.spec).preprocessing.size or [0])
    provenance = read_provenance(spec.file) if spec.file and spec.kind == "safetensors" else None
    return provenance.image_size if provenance else None
