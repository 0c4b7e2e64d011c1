"""The one reader of a run's results. It returns them whole, or says that they are damaged."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from blindside.core.files import unguarded
from blindside.errors import InputError, first_line
from blindside.runs.folder import RunDir
from blindside.runs.migration import ADDED_COLUMNS, add_identity
from blindside.runs.results import (
    COLUMNS,
    DTYPES,
    PER_IMAGE,
    PREDICTION_COLUMNS,
    Predictions,
    Row,
    as_table,
    count_outcomes,
    parse_settings,
    targets_of,
    write_results,
)

_COUNTS = ("changed", "clean_correct", "adversarial_correct", "hit_target")
_TEXT_COLUMNS = ["image", "class"]
_PARSING = pyarrow.csv.ParseOptions(newlines_in_values=True)


class DamagedRun(InputError):
    """A run's `results.csv` or `predictions.csv` is empty, cut short or at odds with the other."""


def read_results(folder: str | os.PathLike[str], *, per_image: bool = False) -> pd.DataFrame:
    """Read the results of a finished test or audit, and check them against its predictions.

    Args:
        folder: The run's folder, or the `results.csv` in it.
        per_image: Add the columns `image_names`, `class_names`, `true_labels`, `image_targets`,
            `clean_predictions` and
            `adversarial_predictions`. Each cell is a read-only sequence, which rows may share.

    Returns:
        A row for each attack, victim, defence, budget and target, with the columns of `results.csv`.
        Rates are percentages, and a cell that does not apply is missing.

    Raises:
        InputError: The folder has no results.
        DamagedRun: The results or the predictions are not whole.
    """
    return as_table(read_rows(folder, per_image), COLUMNS + PER_IMAGE if per_image else COLUMNS)


def read_rows(folder: str | os.PathLike[str], per_image: bool) -> list[Row]:
    """What `read_results` makes its table of. One table of many runs is much cheaper than one of each."""
    run = RunDir(folder)
    if run.path.name == run.results.name and not run.path.is_dir():
        run = RunDir(run.path.parent)
    if not run.results.is_file():
        raise InputError(f"{run} has no {run.results.name}: give the folder of a finished test or audit")
    with _reading(run.results):
        rows = _parse_rows(run.results)
    if "images_hash" not in rows[0]:
        add_identity(rows, run)
    with _reading(run.predictions):
        _check_predictions(rows, run, keep=per_image)
    return rows


def has_whole_results(run: RunDir) -> bool:
    """Whether the run has results, and `read_results` finds no damage in them."""
    if not run.results.is_file():
        return False
    try:
        read_results(run.path)
    except DamagedRun:
        return False
    return True


def join_results(folders: Iterable[str | os.PathLike[str]], out: str | os.PathLike[str]) -> None:
    """Write several runs' results into `out` as one table. A control that they share is kept once."""
    table = pd.concat([read_results(folder, per_image=True) for folder in folders], ignore_index=True)
    measurements = table[
        [
            *("images_hash", "attack", "attack_settings", "method", "generator_hash", "surrogate_hash"),
            *("victim", "victim_hash", "defense", "eps", "target_name", "step", "seed", "white_box"),
        ]
    ].assign(answers=table["adversarial_predictions"].map(np.ndarray.tobytes))
    write_results(RunDir(out), table[~measurements.duplicated()])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn a parser's complaint into one line that names the file."""
    advice = "repeat the command that made this run"
    try:
        _require_last_newline(path)
        yield
    except FileNotFoundError as error:
        raise DamagedRun(f"{path} is missing: copy the whole run folder, or {advice}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error
    except (ValueError, pa.ArrowKeyError) as error:
        raise DamagedRun(f"{path} is damaged ({first_line(error)}): {advice}") from error


def _require_last_newline(path: Path) -> None:
    """Nothing else shows a cut inside the last cell."""
    with path.open("rb") as stream:
        if stream.seek(0, io.SEEK_END) == 0:
            raise ValueError("it is empty")
        stream.seek(-1, io.SEEK_END)
        if stream.read() != b"\n":
            raise ValueError("its last line is cut short")


def _parse_rows(path: Path) -> list[Row]:
    # Not `pd.read_csv`, which fills a short line in silence.
    types = {name: dtype.lower() for name, dtype in DTYPES.items()}
    converting = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    table = pyarrow.csv.read_csv(pa.BufferReader(path.read_bytes()), None, _PARSING, converting)
    if missing := [name for name in COLUMNS if name not in table.column_names + ADDED_COLUMNS]:
        raise ValueError(f"it has no column {missing[0]}")
    if len(table) == 0:
        raise ValueError("it has no rows")
    for name in ("attack", "victim", "eps", "images", "white_box"):
        if table[name].null_count:
            raise ValueError(f"a line has no {name}")
    rows = table.to_pylist()
    for row in rows:
        row |= {name: unguarded(cell) for name, cell in row.items() if isinstance(cell, str)}
        for name in ("attack_settings", "victim_settings", "defense_settings"):
            if not isinstance(parse_settings(row.get(name)), dict):
                raise ValueError(f"a line's {name} is not a JSON object")
    return rows


def _check_predictions(rows: Sequence[Row], run: RunDir, keep: bool) -> None:
    """Recount each row from its predictions, and with `keep` add them to it."""
    mismatch = DamagedRun(
        f"{run.results} and {run.predictions.name} do not match, so one is cut short or from another run: "
        "repeat the command that made this run"
    )
    blocks = _blocks(run.predictions, [row["images"] for row in rows], any(map(_has_own_targets, rows)))
    shared = _SharedValues()
    for number, row in enumerate(rows):
        block = next(blocks)
        if len(block) == 0 or len(block) != row["images"] or (_integers(block["row"]) != number).any():
            raise mismatch
        labels = None if block["label"].null_count == len(block) else _integers(block["label"])
        clean, adversarial = _integers(block["clean_prediction"]), _integers(block["adversarial_prediction"])
        if _has_own_targets(row):
            row["image_targets"] = shared.array(_integers(block["target"]))
        counts = count_outcomes(clean, adversarial, labels, targets_of(row))
        if any(row.get(name) != counts.get(name) for name in _COUNTS):
            raise mismatch
        if keep:
            row["image_names"], row["class_names"] = shared.names(block, labels)
            row["true_labels"] = None if labels is None else shared.array(labels)
            row["clean_predictions"] = shared.array(clean)
            row["adversarial_predictions"] = shared.array(adversarial)
    if len(next(blocks)) > 0:
        raise mismatch


def _has_own_targets(row: Row) -> bool:
    return row["target"] is None and row["target_name"] is not None


def _blocks(path: Path, sizes: Iterable[int], with_targets: bool) -> Iterator[pa.Table]:
    """So many lines of `predictions.csv` at a time, and then any left over. It may hold gigabytes."""
    types = dict.fromkeys(PREDICTION_COLUMNS, pa.int32()) | dict.fromkeys(_TEXT_COLUMNS, pa.string())
    if with_targets:
        types["target"] = pa.int32()
    converting = pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types)
    with pyarrow.csv.open_csv(pa.OSFile(os.fsencode(path)), None, _PARSING, converting) as reader:
        lines = reader.schema.empty_table()
        for size in (*sizes, 1):
            while len(lines) < size and (batch := next(reader, None)) is not None:
                lines = pa.concat_tables([lines, pa.table(batch)])
            yield lines[:size]
            lines = lines[size:]


def _integers(column: pa.ChunkedArray) -> Predictions:
    if column.null_count:
        raise ValueError("a number is missing")
    return column.to_numpy()


class _SharedValues:
    """One copy of what many rows repeat: the images' names, their labels, a victim's clean predictions."""

    def __init__(self) -> None:
        self._arrays: dict[bytes, bytes] = {}
        self._text: pa.Table | None = None
        self._names: tuple[Sequence[str], Sequence[str]] = ((), ())

    def array(self, values: Predictions) -> Predictions:
        content = values.tobytes()
        return np.frombuffer(self._arrays.setdefault(content, content), values.dtype)

    def names(self, block: pa.Table, labels: Predictions | None) -> tuple[Sequence[str], Sequence[str]]:
        """The images' names, and the classes' by label. A class that has no image has an empty name."""
        text = block.select([*_TEXT_COLUMNS, "label"])
        if self._text is None or not text.equals(self._text):
            images = tuple(sys.intern(unguarded(name)) for name in block["image"].to_pylist())
            classes: dict[int, str] = {}
            if labels is not None:
                classes = dict(zip(labels.tolist(), block["class"].to_pylist(), strict=True))
            by_label = [unguarded(classes.get(label, "")) for label in range(max(classes, default=-1) + 1)]
            self._text, self._names = text, (images, tuple(by_label))
        return self._names
