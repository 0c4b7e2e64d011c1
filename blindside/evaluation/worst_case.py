"""Each image's worst outcome over all the black-box attacks, and over as many tries of noise."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from blindside.evaluation.scores import PREDICTION, Scores
from blindside.runs.results import NOISE, PER_IMAGE, WORST_CASE, WORST_NOISE, Row, targets_of

# Columns that hold for every row of a test that has the same victim, defence, budget and target.
SHARED = (
    *("victim", "victim_hash", "victim_code", "victim_settings", "normalization", "defense", "eps"),
    *("white_box", "target", "target_name", "split", "split_fingerprint", "images_hash", "image_size"),
    *("seed", "framing", "precision", "batch_size", "defense_settings", *PER_IMAGE),
)


def further_draws(scores: Scores, attackers: int) -> list[Row]:
    """The answers under the control's further draws of noise, which follow the test's `attackers`."""
    draws = []
    for key, entry in scores.items():
        if key.quantity == PREDICTION and (key.attacker or 0) >= attackers:
            assert key.victim
            assert key.eps is not None
            draws.append(
                Row(victim=key.victim, defense=key.defense, eps=key.eps, adversarial_predictions=entry.values)
            )
    return draws


def worst_cases(rows: Sequence[Row], draws: Sequence[Row]) -> Iterator[Row]:
    """A `worst-case` and a `worst-noise` row for each black-box victim, defence, budget and target.

    Both begin from the clean image and the noise control. The first adds each black-box attack, since any
    of them may do another's work by accident. The second adds one of the `draws` of noise for each of those.
    """
    for control in (row for row in rows if row["attack"] == NOISE and not row["white_box"]):
        attacks = [
            row
            for row in rows
            if _is_beside(row, control)
            and row["attack"] != NOISE
            and control["target_name"] in (None, row["target_name"])
        ]
        noises = [row for row in draws if _is_beside(row, control)][: len(attacks)]
        yield _worst(WORST_CASE, control, attacks)
        yield _worst(WORST_NOISE, control, noises)


def _is_beside(row: Row, control: Row) -> bool:
    is_alike = all(row.get(column) == control.get(column) for column in ("victim", "defense", "eps"))
    return is_alike and not row.get("white_box")


def _worst(name: str, control: Row, tries: Sequence[Row]) -> Row:
    clean = control["clean_predictions"]
    answers = np.stack([clean, *(row["adversarial_predictions"] for row in (*tries, control))])
    harm = 4 * (answers == targets_of(control)) + 2 * (answers != control["true_labels"]) + (answers != clean)
    worst = np.take_along_axis(answers, harm.argmax(0)[None], 0)[0]
    shared = cast(Row, {column: value for column, value in control.items() if column in SHARED})
    return shared | Row(attack=name, attack_settings="{}", adversarial_predictions=worst)
