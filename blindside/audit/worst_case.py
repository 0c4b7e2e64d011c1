"""Each image's worst outcome over all the black-box attacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindside.records import WORST_CASE, Record

# Columns that hold for every row of an audit.
SHARED = (
    *("target_name", "split", "split_fingerprint", "image_size", "seed", "framing", "normalization"),
    *("precision", "batch_size", "victim_hash", "victim_code"),
)


def worst_cases(records: Sequence[Record]) -> Iterator[Record]:
    """One untargeted record and one for each target, from the records of one victim and budget.

    The attacker may also leave an image alone, and any attack may do another's work by accident.
    """
    tried = [record for record in records if not record.white_box]
    for target in dict.fromkeys(record.target for record in tried):
        like = next(record for record in tried if record.target == target)
        rivals = [record for record in tried if target is None or record.target == target]
        answers = np.stack([like.clean, *(record.adversarial for record in rivals)])
        harm = 4 * (answers == target) + 2 * (answers != like.labels) + (answers != like.clean)
        yield replace(
            like,
            attack=WORST_CASE,
            surrogate=None,
            adversarial=np.take_along_axis(answers, harm.argmax(0)[None], 0)[0],
            details={name: like.details[name] for name in SHARED},
        )
