"""The results table: its columns, how it is made from predictions, and how a run folder stores it.

A table is a DataFrame with the `COLUMNS` of `results.csv`. Inside Blindside it also has the `PER_IMAGE`
columns, whose cells are arrays; `predictions.csv` stores those.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict, get_args, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blindside.core.files import replacing, write_csv
from blindside.runs.folder import RunDir

Predictions = NDArray[np.integer[Any]]

NOISE = "noise"  # the `attack` of the control
WORST_CASE = "worst-case"  # an audit's `attack` that takes each image's worst outcome
WORST_NOISE = "worst-noise"  # its control, which takes the worst of as many tries of noise
CONTROLS = (NOISE, WORST_NOISE)
OWN_TARGET_NAME = "per-image"  # the `target_name` of a row in which each image has a target of its own
RATES = ("clean_accuracy", "adversarial_accuracy", "accuracy_drop", "fooling_rate", "targeted_success")


class Columns(TypedDict, total=False):
    """The columns of `results.csv`, in order and with their types. docs/commands.md says what each means."""

    attack: str
    surrogate: str | None
    victim: str
    defense: str | None
    eps: int
    target: int | None
    white_box: bool
    images: int
    clean_accuracy: float | None
    adversarial_accuracy: float | None
    accuracy_drop: float | None
    fooling_rate: float
    targeted_success: float | None
    target_name: str | None
    protocol: str | None
    split: str
    split_fingerprint: str
    image_size: int
    seed: int
    labels: str | None
    generator: str | None
    framing: str | None
    normalization: str
    precision: str
    batch_size: int
    changed: int
    clean_correct: int | None
    adversarial_correct: int | None
    hit_target: int | None
    seen_by_attacker: int | None
    seen_by_victim: int | None
    shared_training_images: int | None
    seconds: float
    surrogate_passes: float
    peak_memory_mb: int | None
    linf: int
    l2: float
    psnr: float | None
    ssim: float
    victim_hash: str
    surrogate_hash: str | None
    generator_hash: str | None
    method: str | None
    victim_code: str | None
    images_hash: str
    attack_settings: str  # this and the next two are JSON objects of dotted names and text values
    victim_settings: str
    defense_settings: str | None
    step: int | None


class PerImage(TypedDict, total=False):
    """What lies behind a row. Labels and predictions index `class_names`; a victim may have more classes."""

    image_names: Sequence[str]
    class_names: Sequence[str]
    true_labels: Predictions | None
    image_targets: Predictions | None
    clean_predictions: Predictions
    adversarial_predictions: Predictions


class Row(Columns, PerImage, total=False):
    """One attack on one victim, under one defence, budget and target."""


def _dtype(annotation: Any) -> str:
    kind = get_args(annotation)[0] if get_args(annotation) else annotation
    return {str: "string", int: "Int64", float: "float64", bool: "bool"}[kind]


DTYPES = {name: _dtype(annotation) for name, annotation in get_type_hints(Columns).items()}
COLUMNS = list(DTYPES)
PER_IMAGE = list(get_type_hints(PerImage))
PREDICTION_COLUMNS = ("row", "image", "label", "class", "clean_prediction", "adversarial_prediction")


def count_outcomes(
    clean: Predictions,
    adversarial: Predictions,
    labels: Predictions | None = None,
    target: Predictions | int | None = None,
) -> Row:
    """The counts and rates of one row. Every rate is a percentage of all the images."""
    images = len(clean)
    changed = int((adversarial != clean).sum())
    row = Row(images=images, changed=changed, fooling_rate=100 * changed / images)
    if labels is not None:
        before, after = int((clean == labels).sum()), int((adversarial == labels).sum())
        row |= Row(
            clean_correct=before,
            adversarial_correct=after,
            clean_accuracy=100 * before / images,
            adversarial_accuracy=100 * after / images,
            accuracy_drop=100 * (before - after) / images,
        )
    if target is not None:
        hits = int((adversarial == target).sum())
        row |= Row(hit_target=hits, targeted_success=100 * hits / images)
    return row


def targets_of(row: Row) -> Predictions | int | None:
    """What a row aims at: each image's own target, one class, or nothing."""
    own = row.get("image_targets")
    return row["target"] if own is None else own


def make_table(rows: Iterable[Row]) -> pd.DataFrame:
    """The table of these rows. Each row's counts and rates are worked out here, from its predictions."""
    counted = [
        row
        | count_outcomes(
            row["clean_predictions"], row["adversarial_predictions"], row["true_labels"], targets_of(row)
        )
        for row in rows
    ]
    return as_table(counted, COLUMNS + PER_IMAGE).round(4)


def as_table(rows: Sequence[Row], columns: Sequence[str]) -> pd.DataFrame:
    """These columns of the rows, each with its type."""
    cells = {name: [row.get(name) for row in rows] for name in columns}
    return pd.DataFrame({name: pd.Series(cells[name], dtype=DTYPES.get(name, object)) for name in columns})


def as_rows(table: pd.DataFrame) -> list[Row]:
    """The rows as plain Python values, with None in the cells that do not apply."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def parse_settings(text: str | None) -> dict[str, str]:
    """A cell of one of the three `_settings` columns. An empty one has no settings."""
    return json.loads(text) if text else {}


def write_results(run: RunDir, table: pd.DataFrame) -> None:
    """Write `predictions.csv` and then `results.csv`, whose presence marks the run as finished."""
    rows = as_rows(table)
    has_targets = any(row["image_targets"] is not None for row in rows)
    header = (*PREDICTION_COLUMNS, "target") if has_targets else PREDICTION_COLUMNS
    _write(run.predictions, header, (line[: len(header)] for line in _prediction_lines(rows)))
    _write(run.results, COLUMNS, (row.values() for row in as_rows(table[COLUMNS])))


def _prediction_lines(rows: Sequence[Row]) -> Iterator[list[object]]:
    for number, row in enumerate(rows):
        names, classes, truth = row["image_names"], row["class_names"], row["true_labels"]
        labels = [None] * len(names) if truth is None else truth.tolist()
        targets = np.broadcast_to(np.asarray(targets_of(row)), len(names)).tolist()
        for name, label, *answers in zip(
            names, labels, row["clean_predictions"], row["adversarial_predictions"], targets, strict=True
        ):
            yield [number, name, label, None if label is None else classes[label], *answers]


def _write(path: Path, header: Sequence[str], lines: Iterable[Iterable[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, header, lines)
