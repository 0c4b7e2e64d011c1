"""`gallery.npz` and `failures.npz`: a few of a test's images, as they were scored."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindside.core.files import replacing
from blindside.runs.folder import RunDir


@dataclass(frozen=True)
class Examples:
    """A few clean images and their adversarial versions, N x 3 x H x W in uint8, and their N positions."""

    positions: NDArray[np.int64]
    clean: NDArray[np.uint8]
    adversarial: NDArray[np.uint8]


class Failure(NamedTuple):
    """An image that fooled the victim of one `row` of the results. The pixels are 3 x H x W in uint8."""

    row: int
    position: int
    clean: NDArray[np.uint8]
    adversarial: NDArray[np.uint8]


def write_failures(run: RunDir, failures: Sequence[Failure]) -> None:
    columns = {name: [getattr(one, name) for one in failures] for name in Failure._fields}
    with replacing(run.failures) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **columns)


def read_failures(run: RunDir) -> list[Failure]:
    if not run.failures.is_file():
        return []
    with np.load(run.failures) as saved:
        return [Failure(*values) for values in zip(*(saved[name] for name in Failure._fields), strict=True)]


def write_gallery(run: RunDir, examples: Mapping[int, Examples]) -> None:
    """Write the same images under several attacks. The keys are rows of the results table."""
    first = next(iter(examples.values()))
    with replacing(run.gallery) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(
            stream,
            indices=first.positions,
            rows=list(examples),
            clean=first.clean,
            adversarial=np.stack([one.adversarial for one in examples.values()]),
        )


def read_examples(run: RunDir, rows: Container[int]) -> Examples | None:
    """The images of the first of these rows that the gallery has, if the run has one."""
    if not run.gallery.is_file():
        return None
    with np.load(run.gallery) as saved:
        for entry, row in enumerate(saved["rows"].tolist()):
            if row in rows:
                return Examples(saved["indices"], saved["clean"], saved["adversarial"][entry])
    return None


def read_clean_images(run: RunDir) -> dict[int, NDArray[np.uint8]]:
    """The gallery's clean images by position; none if the run has no gallery."""
    if not run.gallery.is_file():
        return {}
    with np.load(run.gallery) as saved:
        return dict(zip(saved["indices"].tolist(), saved["clean"], strict=True))
