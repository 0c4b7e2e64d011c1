"""The runs and the grids' tables below the folders that the user named."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, model_validator

from blindside.errors import InputError
from blindside.reporting.run_info import JsonFile, RunInfo
from blindside.runs.folder import RunDir
from blindside.runs.results import RATES

COMPARISON = "comparison.json"


class ComparisonCell(BaseModel, coerce_numbers_to_str=True):
    """A cell of a grid's table: the rows of `runs` that match `where`, and the paper's figure."""

    row: str
    column: str
    quoted: float | None = None
    runs: list[Path] = []
    where: dict[str, str | list[str]] = {}  # the values that each column may have


class Comparison(BaseModel, coerce_numbers_to_str=True):
    """A grid's table."""

    title: str
    source: str | None = None
    metric: str
    chart: str | None = None
    x_label: str | None = None
    notes: list[str] = []
    cells: list[ComparisonCell]

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.metric not in RATES:
            raise ValueError(f"the metric {self.metric} is not one of {', '.join(RATES)}")
        if self.chart == "line":
            for cell in self.cells:
                float(cell.column)  # so that a label that is no number is blamed on this file
        return self


class ComparisonFile(JsonFile):
    """`comparison.json`. `labels` are the grid's names for SPECs."""

    tables: list[Comparison]
    labels: dict[str, str] = Field(default_factory=dict)


def find_inputs(tops: Sequence[Path]) -> tuple[dict[Path, RunInfo], ComparisonFile]:
    """Each run by its real path, and all the grids' files as one."""
    folders = []
    for top in tops:
        if not top.is_dir():
            raise InputError(f"{top} is not a folder: give the folder of a finished run")
        below = [folder for folder in _walk(top) if _is_run(RunDir(folder)) or (folder / COMPARISON).exists()]
        if not below:
            raise InputError(f"{top} holds no finished run: give the folder of one")
        folders += below

    grids = ComparisonFile(tables=[])
    for path in filter(Path.exists, (folder / COMPARISON for folder in dict.fromkeys(folders))):
        grid = ComparisonFile.read(path)
        for table in grid.tables:
            for cell in table.cells:
                cell.runs = list(dict.fromkeys((path.parent / run).resolve() for run in cell.runs))
        grids.tables += grid.tables
        grids.labels |= grid.labels
    # Grids share jobs, which may then lie outside the grid's own folder.
    folders += sorted({run for table in grids.tables for cell in table.cells for run in cell.runs})

    paths = [folder for folder in dict.fromkeys(folders) if _is_run(RunDir(folder))]
    root = Path(os.path.commonpath(paths)) if paths else Path()
    root = root.parent if root in paths else root
    return {path: RunInfo(RunDir(path), path.relative_to(root).as_posix()) for path in paths}, grids


def _walk(top: Path) -> Iterator[Path]:
    """The real path of each folder that holds files. Links are followed, once."""
    seen = set()
    for name, subfolders, files in os.walk(top, followlinks=True):
        folder = Path(name).resolve()
        subfolders[:] = [] if folder in seen else sorted(sub for sub in subfolders if not sub.startswith("."))
        seen.add(folder)
        if files:
            yield folder


def _is_run(run: RunDir) -> bool:
    """Other programs write a `results.csv` or a `config.yaml` too, and those are passed over."""
    if run.results.is_file():
        with run.results.open("rb") as stream:
            return run.predictions.exists() or run.gallery.exists() or b"white_box" in stream.readline()
    return run.features.exists() or (run.config.exists() and (run.weights.exists() or run.card.exists()))
