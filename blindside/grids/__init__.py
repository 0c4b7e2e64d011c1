"""Experiment grids: from a short YAML file to jobs, and from their results to a table. No torch."""

from blindside.grids.downloads import pretrained_specs
from blindside.grids.planner import Plan
from blindside.grids.reading import SCALES, Scale, read_grid, read_grids

__all__ = ["SCALES", "Plan", "Scale", "pretrained_specs", "read_grid", "read_grids"]
