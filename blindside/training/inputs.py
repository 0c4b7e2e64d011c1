"""Whether a training that resumes, or is found finished, still has the models and images that it had."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from blindside.errors import InputError
from blindside.models.provenance import Provenance
from blindside.models.weights import read_provenance

IMAGES = "training images"


def inputs_of(provenance: Provenance) -> dict[str, str | None]:
    """A digest for each thing that a network is made from."""
    parents: dict[str, str | None] = {role: parent.hash for role, parent in provenance.parents.items()}
    return parents | {"training data": provenance.split_fingerprint, IMAGES: provenance.images_hash}


def require_same_inputs(saved: Mapping[str, str | None], now: Provenance) -> None:
    """Raise an `InputError` that names the first input that differs from the `saved` ones."""
    for role, digest in inputs_of(now).items():
        is_unknown = role == IMAGES and not saved.get(role)  # format 1 began without this digest
        if saved.get(role) != digest and not is_unknown:
            raise _changed(role)


def require_made_from(weights: Path, now: Provenance) -> None:
    """The same for a finished run's weight file."""
    saved = read_provenance(weights)
    if saved is None:
        raise InputError(f"{weights} is damaged: delete it, and the same command will write it again")
    require_same_inputs(inputs_of(saved), now)
    if not np.array_equal(saved.images, now.images):
        raise _changed(IMAGES)


def _changed(role: str) -> InputError:
    return InputError(f"the {role} changed since this run began: start a new run, in another folder")
