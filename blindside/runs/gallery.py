"""`gallery.npz`: a few of a test's images, as they were scored."""

from collections.abc import Mapping
from dataclasses import dataclass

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
