"""The field's usual protocol for targeted attacks, in which each image has a target of its own."""

import hashlib
import json
import os

from torch import Tensor

from blindside.datamodules import Batch, StageData
from blindside.datamodules.catalog import UNLABELLED
from blindside.errors import InputError


def own_targets(data: StageData, batch: Batch, classes: int) -> Tensor:
    """Each image's target: the dataset's own, or else one of the `classes` that is not its label.

    That choice follows from the image's name alone, so runs with other seeds or limits share their targets.
    """
    files, targets = data.selection, []
    for position, label in zip(batch.indices.tolist(), batch.labels.tolist(), strict=True):
        target = None if files is None else files.listed_target(position)
        if target is None:
            if classes < 2:
                raise InputError("the data has one class, so no image has another to aim at: name a target")
            name = str(position) if files is None else files.samples.identities[position]
            draw = int.from_bytes(hashlib.sha256(os.fsencode(f"target {name}")).digest()[:8])
            target = draw % classes if label == UNLABELLED else (label + 1 + draw % (classes - 1)) % classes
        targets.append(target)
    return batch.labels.new_tensor(targets)


def with_listed_targets(settings: str, data: StageData) -> str:
    """An attack's settings, with a hash of any targets that the dataset lists, since those can change."""
    files = data.selection
    listed = [] if files is None else [files.listed_target(position) for position in range(len(files))]
    if all(target is None for target in listed):
        return settings
    digest = hashlib.sha256(repr(listed).encode()).hexdigest()[:8]
    return json.dumps(json.loads(settings) | {"listed targets": digest}, sort_keys=True)
