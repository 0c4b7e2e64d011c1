"""The results of several finished tests as one `results.csv` and `predictions.csv`."""

from collections.abc import Sequence
from pathlib import Path

from blindside.records import COLUMNS, IDENTITY, Record
from blindside.reporting.results import write_results
from blindside.reporting.runs import Row, Run


def join_results(folders: Sequence[Path], out: Path) -> None:
    """The tests must be on the same images. A noise row that several of them hold is kept once."""
    rows = [row for folder in folders for row in Run(folder, folder.name).rows]
    unique = {(row["generator"], *(row[column] for column in IDENTITY)): row for row in rows}
    files, classes = zip(*rows[0].images(), strict=True)
    names = {} if rows[0].labels is None else dict(zip(rows[0].labels.tolist(), classes, strict=True))
    by_label = [names.get(label, "") for label in range(max(names, default=-1) + 1)]
    write_results(out, list(map(_record, unique.values())), files, by_label)


def _record(row: Row) -> Record:
    return Record(
        attack=row["attack"],
        surrogate=row["surrogate"] or None,
        victim=row["victim"],
        defense=row["defense"] or None,
        eps=row.eps,
        target=row.target,
        white_box=row["white_box"] == "true",
        clean=row.clean,
        adversarial=row.adversarial,
        labels=row.labels,
        details={column: row[column] for column in COLUMNS if column not in IDENTITY},
    )
