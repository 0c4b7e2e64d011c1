"""Reading one run folder: its results, the predictions behind them, and what it says about itself."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import yaml

from blindside.errors import InputError, first_line
from blindside.records import IDENTITY, Counts, Predictions

NOISE = "noise"
REQUIRED = (*IDENTITY, "images", "split", "split_fingerprint", "victim_hash")
COSTS = ("seconds", "surrogate_passes", "peak_memory_mb", "psnr", "ssim")
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times faster, where PyYAML has it


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes its parser raise into one line that names it."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"cannot read {path}: an entry is missing ({first_line(error)})") from error
    except (
        *(OSError, EOFError, ValueError, TypeError, IndexError, AttributeError),
        *(BadZipFile, csv.Error, yaml.YAMLError),
    ) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error


def read_json(path: Path) -> dict[str, Any]:
    content = dict(json.loads(path.read_bytes()))
    if content.get("format", 1) != 1:
        raise InputError(f"{path} has format {content['format']}: upgrade Blindside to read it")
    return content


@dataclass(frozen=True, eq=False)
class Row:
    """A row of `results.csv` with its predictions. `row[column]` is the text, empty if it does not apply."""

    run: "Run" = field(repr=False)
    text: dict[str, str]
    start: int  # its first line in predictions.csv
    eps: int
    target: int | None
    costs: dict[str, float]
    labels: Predictions | None
    clean: Predictions
    adversarial: Predictions

    def __getitem__(self, column: str) -> str:
        return self.text.get(column, "")

    @property
    def target_name(self) -> str:
        return self["target_name"] or self["target"]

    def images(self) -> list[tuple[str, str]]:
        """Each image's file and class. Read on demand, as all rows on one split repeat the same text."""
        path = self.run.folder / "predictions.csv"
        with reading(path), path.open(encoding="utf-8-sig", newline="") as stream:
            lines = islice(csv.DictReader(stream), self.start, self.start + len(self.clean))
            return [(_unguard(line["image"]), _unguard(line["class"])) for line in lines]


@dataclass(frozen=True)
class Facts:
    """`run.json`. Everything is unknown for a folder that has none."""

    versions: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    seconds: float | None = None
    weights_hash: str = ""
    parents: tuple[str, ...] = ()
    classes: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Run:
    """A folder written by `fit`, `test`, `demo` or `audit`."""

    folder: Path
    name: str

    @cached_property
    def config(self) -> dict[str, Any]:
        """The `model` and `data` sections of `config.yaml`, and the seed."""
        path = self.folder / "config.yaml"
        with reading(path):
            config = (yaml.load(path.read_bytes(), YAML_LOADER) if path.is_file() else None) or {}
            sections = {name: dict(config.get(name) or {}) for name in ("model", "data")}
            return sections | {"seed": config.get("seed_everything")}

    @cached_property
    def facts(self) -> Facts:
        path = self.folder / "run.json"
        if not path.is_file():
            return Facts()
        with reading(path):
            facts = read_json(path)
            hardware = facts.get("hardware") or {}
            device, processes = hardware.get("gpu") or hardware.get("cpu") or "", hardware.get("processes", 1)
            return Facts(
                {name: str(version) for name, version in facts.get("versions", {}).items()},
                f"{device}, {processes} processes" if processes > 1 else device,
                None if facts.get("seconds") is None else float(facts["seconds"]),
                facts.get("weights_hash") or "",
                tuple(facts.get("parents") or ()),
                {victim: list(names) for victim, names in (facts.get("classes") or {}).items()},
            )

    @cached_property
    def rows(self) -> list[Row]:
        path = self.folder / "results.csv"
        if not path.is_file():
            return []
        with reading(path), path.open(encoding="utf-8-sig", newline="") as stream:
            reader = csv.DictReader(stream, restval="")
            if missing := [column for column in REQUIRED if column not in (reader.fieldnames or ())]:
                raise InputError(f"{path} has no column {missing[0]}: it is damaged, or not Blindside's")
            lines = [{column: _unguard(text) for column, text in line.items()} for line in reader]
            return list(self._join(lines))

    def _join(self, lines: list[dict[str, str]]) -> Iterator[Row]:
        numbers, labels, clean, adversarial = _read_predictions(self.folder / "predictions.csv")
        sizes = [int(line["images"]) for line in lines]
        mismatch = f"results.csv and predictions.csv in {self.folder} do not match: run the test again"
        if 0 in sizes or sum(sizes) != len(numbers) or (numbers != np.arange(len(sizes)).repeat(sizes)).any():
            raise InputError(mismatch)
        start = 0
        for line, size in zip(lines, sizes, strict=True):
            span = slice(start, start + size)
            row = Row(
                run=self,
                text=line,
                start=start,
                eps=int(line["eps"]),
                target=int(line["target"]) if line["target"] else None,
                costs={name: float(line[name]) for name in COSTS if line.get(name)},
                labels=labels[span] if labels[start] >= 0 else None,
                clean=clean[span],
                adversarial=adversarial[span],
            )
            counts = asdict(Counts.of(row.clean, row.adversarial, row.labels, row.target))
            if any(row[name] and int(row[name]) != count for name, count in counts.items()):
                raise InputError(mismatch)
            yield row
            start += size


def _read_predictions(path: Path) -> list[Predictions]:
    """The row, label, clean prediction and adversarial prediction of every line; -1 for no label."""
    if not path.is_file():
        raise InputError(f"{path} is missing, and the intervals need it: copy the whole run folder")
    columns = ["row", "label", "clean_prediction", "adversarial_prediction"]
    with reading(path), path.open("rb") as stream:
        table = pyarrow.csv.read_csv(
            stream,
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                include_columns=columns, column_types=dict.fromkeys(columns, pa.int32())
            ),
        )
        return [_integers(table[column].combine_chunks()) for column in columns]


def _integers(column: Any) -> Predictions:
    if column.null_count:
        return np.full(len(column), -1, np.int32)
    # Through DLPack, because Arrow's `to_numpy` imports pandas if it is installed, which takes a second.
    return np.asarray(np.from_dlpack(column), np.int32)


def _unguard(text: str) -> str:
    """Undo the apostrophe that `write_csv` puts before text that a spreadsheet would run."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@", "'\t", "'\r")) else text
