"""`results.csv` and `predictions.csv`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from blindside.files import replacing, write_csv
from blindside.records import COLUMNS, Record

PREDICTION_COLUMNS = ("row", "image", "label", "class", "clean_prediction", "adversarial_prediction")


def write_results(
    folder: Path, records: Sequence[Record], images: Sequence[str], classes: Sequence[str]
) -> None:
    """`results.csv` goes last, so a folder that has one is complete."""
    _write(folder / "predictions.csv", PREDICTION_COLUMNS, _predictions(records, images, classes))
    _write(folder / "results.csv", COLUMNS, (record.row().values() for record in records))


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
