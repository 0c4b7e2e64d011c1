"""The pretrained weights that a config, or a grid's jobs, will fetch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blindside.core.settings import flatten, leaves
from blindside.core.spec import ModelSpec
from blindside.grids.planner import Plan
from blindside.grids.reading import Scale, read_grids
from blindside.runs.job import config_options

# The defaults of `fit`, whose modules import torch.
TEXT_ENCODER = "clip:ViT-B-16"
MARGIN_SURROGATE = "clip:RN50"


def pretrained_specs(name: str, scale: Scale = "full", changes: Sequence[str] = ()) -> list[str]:
    """Every timm:, torchvision: and clip: SPEC that a grid loads, sorted. It needs no data."""
    specs, here = set(), Path()
    for grid in read_grids(name, scale, changes):
        for job in Plan(grid, scale, here, dict.fromkeys(grid.define.datasets, here)).jobs:
            specs |= _specs(job.effective)
    return sorted(specs)


def config_specs(path: Path) -> list[str]:
    """The same for one config of `fit` or `test`."""
    return sorted(_specs(config_options(path)))


def _specs(options: dict[str, Any]) -> set[str]:
    # A grid may give a class whole, and not option by option. That overrides its recipe's options.
    options = options | flatten({key: one for key, one in options.items() if isinstance(one, dict)})
    if str(options.get("model")).endswith("MarginFineTuning"):
        options.setdefault("model.surrogate", MARGIN_SURROGATE)
    if network := options.get("model.network"):
        condition = options.get("model.network.condition", "text" if str(network).endswith("CGNC") else None)
        if condition == "text":
            options.setdefault("model.text_encoder", TEXT_ENCODER)
        elif options.get("model.text_encoder") == TEXT_ENCODER:  # a run's config.yaml lists unused defaults
            del options["model.text_encoder"]
    return {one for one in leaves(options) if isinstance(one, str) and ModelSpec(one).is_pretrained}
