"""Each image's worst outcome over all the black-box attacks."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from blindside.runs.results import PER_IMAGE, WORST_CASE, Row

# Columns that hold for every row of an audit that has the same target.
SHARED = (
    *("victim", "victim_hash", "victim_code", "victim_settings", "normalization", "defense", "eps"),
    *("white_box", "target", "target_name", "split", "split_fingerprint", "images_hash", "image_size"),
    *("seed", "framing", "precision", "batch_size", *PER_IMAGE),
)


def worst_cases(rows: Sequence[Row]) -> Iterator[Row]:
    """One untargeted row and one for each target, from the rows of one victim and budget.

    The attacker may also leave an image alone, and any attack may do another's work by accident.
    """
    tried = [row for row in rows if not row["white_box"]]
    for target in dict.fromkeys(row["target"] for row in tried):
        like = next(row for row in tried if row["target"] == target)
        rivals = [row for row in tried if target is None or row["target"] == target]
        clean = like["clean_predictions"]
        answers = np.stack([clean, *(row["adversarial_predictions"] for row in rivals)])
        harm = 4 * (answers == target) + 2 * (answers != like["true_labels"]) + (answers != clean)
        worst = np.take_along_axis(answers, harm.argmax(0)[None], 0)[0]
        shared = cast(Row, {name: value for name, value in like.items() if name in SHARED})
        yield shared | Row(attack=WORST_CASE, attack_settings="{}", adversarial_predictions=worst)
