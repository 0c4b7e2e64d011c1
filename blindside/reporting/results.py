"""`results.csv`, `predictions.csv` and `gallery.npz`."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from blindside.core.files import replacing, write_csv
from blindside.records import COLUMNS, Examples, Record

PREDICTION_COLUMNS = ("row", "image", "label", "class", "clean_prediction", "adversarial_prediction")


def write_results(
    folder: Path, records: Sequence[Record], images: Sequence[str], classes: Sequence[str]
) -> None:
    """`results.csv` goes last, so a folder that has one is complete."""
    _write(folder / "predictions.csv", PREDICTION_COLUMNS, _predictions(records, images, classes))
    _write(folder / "results.csv", COLUMNS, (record.row().values() for record in records))


def write_gallery(folder: Path, indices: Sequence[int], examples: Mapping[int, Examples]) -> None:
    """The images at `indices`, as they were scored in some rows of `results.csv`."""
    with replacing(folder / "gallery.npz") as scratch, scratch.open("wb") as stream:
        np.savez_compressed(
            stream,
            indices=indices,
            rows=list(examples),
            clean=next(iter(examples.values())).clean,
            adversarial=np.stack([one.adversarial for one in examples.values()]),
        )


def read_inputs(folder: Path) -> set[str]:
    """The weights' hashes and the split's fingerprint in a folder's results, if it has any."""
    if not (folder / "results.csv").is_file():
        return set()
    columns = ("victim_hash", "victim_code", "surrogate_hash", "generator_hash", "split_fingerprint")
    with (folder / "results.csv").open(encoding="utf-8", errors="replace", newline="") as stream:
        cells = {row.get(column) or "" for row in csv.DictReader(stream) for column in columns}
    return {one for cell in cells for one in cell.split(" + ") if one}


def _predictions(
    records: Sequence[Record], images: Sequence[str], classes: Sequence[str]
) -> Iterator[list[object]]:
    for row, record in enumerate(records):
        labels = [None] * len(images) if record.labels is None else record.labels.tolist()
        for image, label, *predicted in zip(images, labels, record.clean, record.adversarial, strict=True):
            yield [row, image, label, None if label is None else classes[label], *predicted]


def _write(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, header, rows)
