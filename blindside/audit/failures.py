"""The images that fooled a victim: all of them as PNGs, and a few for the top of the report."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torchvision.transforms.functional import pil_to_tensor

from blindside.core.pixels import to_bytes
from blindside.datamodules.images import read_image
from blindside.evaluation.scorer import is_fooled
from blindside.lightning_modules import Evaluation
from blindside.runs.folder import RunDir
from blindside.runs.gallery import Failure, write_failures
from blindside.runs.results import NOISE, Row, as_rows, targets_of

SHOWN = 2


def keep_failures(evaluation: Evaluation, order: Sequence[int], run: RunDir) -> None:
    """Delete the saved images that fooled no victim, and choose those that the report shows.

    `order` has the positions of the scored images, in the random order in which they were attacked.
    """
    scorer, positions = evaluation.scorer, np.sort(order)
    rows = as_rows(evaluation.table)[: len(evaluation.planned)]

    def file(number: int, position: int) -> Path:
        planned = evaluation.planned[number]
        return run.images / scorer.subfolder(planned.key, planned.attacker) / f"{scorer.names[position]}.png"

    kept = {
        file(number, position)
        for number, row in enumerate(rows)
        for position in positions[_fooled(row, None) | _fooled(row, targets_of(row))]
    }
    for path in set(run.images.glob("*/eps-*/**/*.png")) - kept:
        path.unlink()

    failures: dict[int, Failure] = {}
    images = evaluation.data.selection
    assert images is not None
    for number, at in _candidates(rows, positions.searchsorted(order)):
        if len(failures) < SHOWN and at not in failures and (path := file(number, positions[at])).is_file():
            clean = to_bytes(images[positions[at]][0])
            failures[at] = Failure(number, at, clean.numpy(), pil_to_tensor(read_image(path)).numpy())
    write_failures(run, list(failures.values()))


def _fooled(row: Row, targets: object) -> NDArray[np.bool_]:
    return is_fooled(row["clean_predictions"], row["adversarial_predictions"], row["true_labels"], targets)


def _candidates(rows: Sequence[Row], shuffled: NDArray[np.intp]) -> list[tuple[int, int]]:
    """Rows and images where a black-box attack at the largest budget succeeded. The rows take turns."""
    largest, each = max(row["eps"] for row in rows), []
    for number, row in enumerate(rows):
        if row["eps"] == largest and row["attack"] != NOISE and not row["white_box"]:
            won = (row["clean_predictions"] == row["true_labels"]) & _fooled(row, targets_of(row))
            each.append([(number, int(at)) for at in shuffled if won[at]])
    return [pair for pair in chain(*zip_longest(*each)) if pair]
