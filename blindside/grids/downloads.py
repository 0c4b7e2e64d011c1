"""The pretrained weights that a grid's jobs will fetch."""

import re
from pathlib import Path

from blindside.grids.jobs import leaves
from blindside.grids.planner import Plan
from blindside.grids.reading import Scale, read_grid

TEXT_ENCODER = "clip:ViT-B-16"  # the default of `fit`, whose module imports torch
# Without a tag, an architecture starts from scratch; with a file, it needs no download.
PRETRAINED = re.compile(r"(timm|torchvision):[^.@]+\.[^@]+|clip:[^@]+")


def pretrained_specs(name: str, scale: Scale = "full") -> list[str]:
    """Every timm:, torchvision: and clip: SPEC that a grid loads, sorted. It needs no data."""
    grid, here = read_grid(name, scale), Path()
    specs = set()
    for job in Plan(grid, scale, here, dict.fromkeys(grid.define.datasets, here)).jobs:
        settings = job.effective
        specs |= {one for one in leaves(settings) if isinstance(one, str) and PRETRAINED.fullmatch(one)}
        reads_text = settings.get("model.network.condition", "text") == "text"
        is_cgnc = str(settings.get("model.network")).endswith("CGNC")
        if is_cgnc and reads_text and "model.text_encoder" not in settings:
            specs.add(TEXT_ENCODER)
    return sorted(specs)
