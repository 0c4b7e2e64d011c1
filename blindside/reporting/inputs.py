"""Everything that a report is made from, found below the folders that the user named."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindside.errors import InputError
from blindside.reporting.run_info import RunInfo, read_json, reading
from blindside.runs.folder import RunDir
from blindside.runs.results import RATES

COMPARISON = "comparison.json"  # a grid's table


@dataclass(frozen=True)
class AuditTerms:
    """What `audit.json` adds to the verdict."""

    run: RunInfo
    threat_model: list[str]
    notes: list[str]
    min_accuracy: float | None


@dataclass(frozen=True)
class ComparisonCell:
    """A cell of a grid's table: the rows of `folders` that match `where`, and the paper's figure."""

    row: str
    column: str
    quoted: float | None
    folders: list[Path]
    where: dict[str, list[str]]  # the values that each column may have


@dataclass(frozen=True)
class Comparison:
    """A table of `comparison.json`."""

    title: str
    source: str | None
    rate: str
    chart: str | None
    x_label: str | None
    notes: list[str]
    cells: list[ComparisonCell]


@dataclass(frozen=True)
class Inputs:
    runs: dict[Path, RunInfo]
    audits: list[AuditTerms]
    comparisons: list[Comparison]
    labels: dict[str, str]


def find_inputs(folders: Sequence[Path]) -> Inputs:
    found: dict[Path, None] = {}
    for top in folders:
        if not top.is_dir():
            raise InputError(f"{top} is not a folder: give the folder of a finished run")
        below = [folder for folder in _walk(top) if _is_run(RunDir(folder)) or (folder / COMPARISON).exists()]
        if not below:
            raise InputError(f"{top} holds no finished run: give the folder of one")
        found |= dict.fromkeys(below)

    comparisons: list[Comparison] = []
    labels: dict[str, str] = {}
    for path in filter(Path.exists, (folder / COMPARISON for folder in found)):
        with reading(path):
            content = read_json(path)
            comparisons += [_comparison(table, path.parent) for table in content["tables"]]
            labels |= {spec: str(name) for spec, name in (content.get("labels") or {}).items()}
    # Grids share jobs, which may then lie outside the grid's own folder.
    found |= dict.fromkeys(
        sorted({run for table in comparisons for cell in table.cells for run in cell.folders})
    )

    paths = [folder for folder in found if _is_run(RunDir(folder))]
    root = Path(os.path.commonpath(paths)) if paths else Path()
    root = root.parent if root in paths else root
    runs = {folder: RunInfo(RunDir(folder), folder.relative_to(root).as_posix()) for folder in paths}
    audits = [_audit_terms(run) for run in runs.values() if run.files.journal.exists()]
    return Inputs(runs, audits, comparisons, labels)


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


def _audit_terms(run: RunInfo) -> AuditTerms:
    with reading(run.files.journal):
        content = read_json(run.files.journal)
        threshold = content.get("min_accuracy")
        threat_model, notes = _texts(content.get("threat_model")), _texts(content.get("notes"))
        return AuditTerms(run, threat_model, notes, None if threshold is None else float(threshold))


def _comparison(table: dict[str, Any], folder: Path) -> Comparison:
    if table["metric"] not in RATES:
        raise ValueError(f"the metric {table['metric']} is not one of {', '.join(RATES)}")
    cells = [
        ComparisonCell(
            str(cell["row"]),
            str(cell["column"]),
            None if cell.get("quoted") is None else float(cell["quoted"]),
            list(dict.fromkeys((folder / run).resolve() for run in cell.get("runs") or ())),
            {column: _texts(allowed) for column, allowed in (cell.get("where") or {}).items()},
        )
        for cell in table["cells"]
    ]
    if table.get("chart") == "line":
        for cell in cells:
            float(cell.column)  # so that a label that is no number is blamed on this file
    return Comparison(
        str(table["title"]),
        table.get("source"),
        table["metric"],
        table.get("chart"),
        table.get("x_label"),
        _texts(table.get("notes")),
        cells,
    )


def _texts(value: object) -> list[str]:
    """A JSON list, single value or null, as a list of text."""
    if value is None:
        return []
    return list(map(str, value)) if isinstance(value, list) else [str(value)]
