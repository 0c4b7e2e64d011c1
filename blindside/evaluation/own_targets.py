"""The field's usual protocol for targeted attacks, in which each image has a target of its own."""

import hashlib
import os

from torch import Tensor

from blindside.datamodules import Batch, StageData
from blindside.datamodules.catalog import UNLABELLED


def own_targets(data: StageData, batch: Batch, classes: int) -> Tensor:
    """Each image's target: the dataset's own, or else one of the `classes` that is not its label.

    That choice follows from the image's name alone, so runs with other seeds or limits share their targets.
    """
    files, targets = data.selection, []
    for position, label in zip(batch.indices.tolist(), batch.labels.tolist(), strict=True):
        target = None if files is None else files.listed_target(position)
        if target is None:
            name = str(position) if files is None else files.samples.identities[position]
            draw = int.from_bytes(hashlib.sha256(os.fsencode(f"target {name}")).digest()[:8])
            target = draw % classes if label == UNLABELLED else (label + 1 + draw % (classes - 1)) % classes
        targets.append(target)
    return batch.labels.new_tensor(targets)
