"""Everything that a report is made from, found below the folders that the user named."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindside.errors import InputError
from blindside.records import RATES
from blindside.reporting.runs import Run, read_json, reading


@dataclass(frozen=True)
class Audit:
    """What `audit.json` adds to the verdict."""

    run: Run
    threat_model: list[str]
    notes: list[str]
    min_accuracy: float | None


@dataclass(frozen=True)
class Request:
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
    requests: list[Request]


@dataclass(frozen=True)
class Inputs:
    runs: dict[Path, Run]
    audits: list[Audit]
    comparisons: list[Comparison]
    labels: dict[str, str]


def find_inputs(folders: Sequence[Path]) -> Inputs:
    found: dict[Path, set[str]] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder: give the --run_dir or --out of a finished run")
        below = dict(_walk(folder))
        if not any(_is_run(*entry) or "comparison.json" in entry[1] for entry in below.items()):
            raise InputError(f"{folder} holds no finished run: give the --run_dir or --out of one")
        found |= below

    comparisons: list[Comparison] = []
    labels: dict[str, str] = {}
    for path in (folder / "comparison.json" for folder, files in found.items() if "comparison.json" in files):
        with reading(path):
            content = read_json(path)
            comparisons += [_comparison(table, path.parent) for table in content["tables"]]
            labels |= {spec: str(name) for spec, name in (content.get("labels") or {}).items()}
    # Grids share jobs, which may then lie outside the grid's own folder.
    wanted = {folder for table in comparisons for request in table.requests for folder in request.folders}
    found |= {folder: set(os.listdir(folder)) for folder in sorted(wanted - set(found)) if folder.is_dir()}  # noqa: PTH208

    paths = [folder for folder, files in found.items() if _is_run(folder, files)]
    root = Path(os.path.commonpath(paths)) if paths else Path()
    root = root.parent if root in paths else root
    runs = {folder: Run(folder, folder.relative_to(root).as_posix()) for folder in paths}
    audits = [_audit(run) for folder, run in runs.items() if "audit.json" in found[folder]]
    return Inputs(runs, audits, comparisons, labels)


def _walk(top: Path) -> Iterator[tuple[Path, set[str]]]:
    """Each folder's real path and files. Links are followed, once."""
    seen = set()
    for name, subfolders, files in os.walk(top, followlinks=True):
        folder = Path(name).resolve()
        subfolders[:] = [] if folder in seen else sorted(sub for sub in subfolders if not sub.startswith("."))
        seen.add(folder)
        yield folder, set(files)


def _is_run(folder: Path, files: set[str]) -> bool:
    """Other programs write a `results.csv` or a `config.yaml` too, and those are passed over."""
    if "results.csv" in files:
        with (folder / "results.csv").open("rb") as stream:
            return "predictions.csv" in files or b"white_box" in stream.readline()
    return (
        "features.npz" in files
        or {"config.yaml", "weights.safetensors"} <= files
        or {"config.yaml", "run.json"} <= files
    )


def _audit(run: Run) -> Audit:
    with reading(run.folder / "audit.json"):
        content = read_json(run.folder / "audit.json")
        threshold = content.get("min_accuracy")
        threat_model, notes = (list(map(str, content.get(key) or ())) for key in ("threat_model", "notes"))
        return Audit(run, threat_model, notes, None if threshold is None else float(threshold))


def _comparison(table: dict[str, Any], folder: Path) -> Comparison:
    if table["metric"] not in RATES:
        raise ValueError(f"the metric {table['metric']} is not one of {', '.join(RATES)}")
    requests = [
        Request(
            str(cell["row"]),
            str(cell["column"]),
            None if cell.get("quoted") is None else float(cell["quoted"]),
            list(dict.fromkeys((folder / run).resolve() for run in cell.get("runs") or ())),
            {
                column: list(map(str, allowed if isinstance(allowed, list) else [allowed]))
                for column, allowed in (cell.get("where") or {}).items()
            },
        )
        for cell in table["cells"]
    ]
    for request in requests if table.get("chart") == "line" else ():
        float(request.column)  # so that a label that is no number is blamed on this file
    notes = list(map(str, table.get("notes") or ()))
    return Comparison(
        str(table["title"]),
        table.get("source"),
        table["metric"],
        table.get("chart"),
        table.get("x_label"),
        notes,
        requests,
    )
