"""Measure how image classifiers fail under transfer attacks.

The public functions are imported on first use, so that `import blindside` loads no torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from blindside.core.version import __version__

if TYPE_CHECKING:
    from blindside.api import evaluate, load_attack
    from blindside.models import load_classifier, load_generator
    from blindside.runs.reader import read_results

__all__ = ["__version__", "evaluate", "load_attack", "load_classifier", "load_generator", "read_results"]

_HOMES = {
    "evaluate": "blindside.api",
    "load_attack": "blindside.api",
    "load_classifier": "blindside.models",
    "load_generator": "blindside.models",
    "read_results": "blindside.runs.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blindside' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
