"""Clean images, perturbations and adversarial images, with what each victim made of them."""

import base64
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from blindside.reporting.content import Example, Gallery, Prediction, Section
from blindside.reporting.examples import stretched
from blindside.reporting.run_info import reading
from blindside.reporting.study import Study, by_goal, headline, undefended
from blindside.runs.gallery import read_examples
from blindside.runs.results import CONTROLS, WORST_CASE

# These keep the page small enough to send by mail.
ATTACKS, IMAGES, LOSSLESS_SIDE = 12, 4, 128
# What the rows of a run share if they scored the same adversarial images.
CRAFTING = ["run", "attack_name", "surrogate", "generator", "eps", "aim"]


def section(study: Study, results: pd.DataFrame) -> Section:
    galleries = list(islice(_galleries(study, results), max(2, ATTACKS // len(study.image_sets))))
    text = (
        "The images were chosen before the attack, not for its success. Perturbations are stretched to the "
        "full range, with grey for no change."
    )
    if study.rows_of(results)["image_size"].iloc[0] > LOSSLESS_SIDE:
        text += " The pictures are compressed for this page."
    return Section("Examples", text, galleries=galleries)


def _galleries(study: Study, results: pd.DataFrame) -> Iterator[Gallery]:
    """Black-box attacks first, the strongest in front. A test keeps images only for its first budget."""
    attacks = []
    for _, aimed in by_goal(results):
        shown = undefended(aimed[~aimed["kind"].isin(CONTROLS)])
        shown = shown.assign(is_aside=~shown.index.isin(headline(aimed).index))
        attacks += [own for _, own in shown.groupby("attack", sort=False)][::-1]
    for own in sorted(attacks, key=lambda own: not own["is_transfer"].any()):
        rows = study.copies.loc[own.sort_values("is_aside", kind="stable")["number"]]
        white_boxes = set(own["victim"][own["white_box"]])
        # A worst case is put together for one victim, so its images are not those of another's.
        crafting = [*CRAFTING, "victim"] if own["kind"].iloc[0] == WORST_CASE else CRAFTING
        found = (_gallery(scored, white_boxes) for _, scored in rows.groupby(crafting, sort=False))
        yield from islice(filter(None, found), 1)


def _gallery(scored: pd.DataFrame, white_boxes: set[str]) -> Gallery | None:
    """The images that these rows scored, if their run kept them, and every victim's answer."""
    first, examples = scored.sort_values("line").iloc[0], []
    with reading(first.run.files.gallery):
        kept = read_examples(first.run.files, set(scored["line"]))
        if kept is None:
            return None
        count = len(kept.positions)
        for at in np.linspace(0, count - 1, min(IMAGES, count)).round().astype(int):
            position = int(kept.positions[at])
            examples.append(example(scored, position, kept.clean[at], kept.adversarial[at], white_boxes))
    title = f"{first.attack_name} at {first.eps}/255"
    aim = first.aim if first.image_targets is None else "each image's own target"
    return Gallery(f"{title}, aimed at {aim}" if aim else title, examples)


def example(
    scored: pd.DataFrame,
    position: int,
    clean: NDArray[np.uint8],
    adversarial: NDArray[np.uint8],
    white_boxes: set[str],
) -> Example:
    """One image's pictures, and the answer of the victim of each row that `scored` it."""
    rows = [row for _, row in scored.sort_values("line").iterrows()]
    first = rows[0]
    label = "" if first.true_labels is None else first.class_names[first.true_labels[position]]
    pictures = [_picture(pixels) for pixels in (clean, stretched(clean, adversarial), adversarial)]
    answers = [_prediction(row, position, white_boxes) for row in rows]
    return Example(first.image_names[position], label, pictures, answers)


def _prediction(row: pd.Series, position: int, white_boxes: set[str]) -> Prediction:
    names = {label: name for label, name in enumerate(row.class_names) if name}
    before, after = int(row.clean_predictions[position]), int(row.adversarial_predictions[position])
    if row.image_targets is not None:
        fooled = before != after == row.image_targets[position]
    elif row.aim:
        names[row.target] = row.aim
        fooled = before != after == row.target
    else:
        fooled = before != after and (row.true_labels is None or before == row.true_labels[position])
    names |= dict(enumerate(row.run.facts.classes.get(row.victim, ())))
    victim = f"{row.victim_name} (white-box)" if row.victim_name in white_boxes else row.victim_name
    return Prediction(
        victim, names.get(before, f"class {before}"), names.get(after, f"class {after}"), fooled
    )


def _picture(pixels: NDArray[np.uint8]) -> str:
    stream, kind = io.BytesIO(), "png" if max(pixels.shape) <= LOSSLESS_SIDE else "jpeg"
    Image.fromarray(pixels.transpose(1, 2, 0)).save(stream, kind, quality=88, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
