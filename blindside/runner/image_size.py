"""The image size of a run that names none.

A perturbation made at 224 px mostly averages away when a 32 px model shrinks it, and the model looks robust.
So the size follows the run's weight files.
"""

from pathlib import Path
from typing import Any

from blindside.models.exported import load_exported
from blindside.models.weights import read_provenance

USUAL = 224


def default_image_size(model: Any) -> int:
    """The size that the generator was trained at; else the surrogate's; else the smallest victim's."""
    settings = model.get("init_args") or model
    for role in ("generator", "surrogate", "victims"):
        specs = settings.get(role)
        sizes = [_size(spec) for spec in (specs if isinstance(specs, list) else [specs])]
        if any(sizes):
            return min(size or USUAL for size in sizes)
    return USUAL


def _size(spec: Any) -> int | None:
    if not isinstance(spec, str):
        return spec and (spec.get("size") or _size(spec.get("spec")))
    path = Path(spec).expanduser()
    if path.suffix.lower() in (".pt2", ".onnx") and path.is_file():
        return min(load_exported(path, spec).preprocessing.size or [0])
    return read_provenance(path).get("image_size") if path.suffix.lower() == ".safetensors" else None
