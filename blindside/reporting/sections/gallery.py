"""Clean images, perturbations and adversarial images, with what each victim made of them."""

import base64
import io
from collections.abc import Hashable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from blindside.reporting.content import Example, Gallery, Prediction, Section
from blindside.reporting.examples import stretched
from blindside.reporting.rates import target_of
from blindside.reporting.run_info import NamedRow, reading
from blindside.reporting.study import ImageSet, Result, Study, by_attack, headline, undefended
from blindside.runs.gallery import read_examples
from blindside.runs.results import NOISE, WORST_CASE

# These keep the page small enough to send by mail.
ATTACKS, IMAGES, LOSSLESS_SIDE = 12, 4, 128


def section(study: Study, images: ImageSet) -> Section:
    galleries = list(islice(_galleries(images), max(2, ATTACKS // len(study.image_sets))))
    text = (
        "The images were chosen before the attack, not for its success. Perturbations are stretched to the "
        "full range, with grey for no change."
    )
    if images.first["image_size"] > LOSSLESS_SIDE:
        text += " The pictures are compressed for this page."
    return Section("Examples", text, galleries=galleries)


def _galleries(images: ImageSet) -> Iterator[Gallery]:
    """Black-box attacks first, the strongest in front. A test keeps images only for its first budget."""
    attacks = []
    for results in images.goals().values():
        main = headline(results)
        for own in reversed(by_attack(undefended(results)).values()):
            if own[0].kind != NOISE:
                attacks.append(sorted(own, key=lambda result: result not in main))
    for own in sorted(attacks, key=lambda own: not any(result.is_transfer for result in own)):
        found = (_gallery(row, own) for result in own for row in result.copies)
        yield from islice(filter(None, found), 1)


def _gallery(row: NamedRow, results: list[Result]) -> Gallery | None:
    """The row's images, if its run kept them, and the answer of every victim that was shown them."""
    run = row["run"]
    scored = {number: one for number, one in enumerate(run.rows) if _crafted(one) == _crafted(row)}
    white_boxes = {result.victim for result in results if result.white_box}
    with reading(run.files.gallery):
        kept = read_examples(run.files, scored)
        if kept is None:
            return None
        examples = []
        count = len(kept.positions)
        for at in np.linspace(0, count - 1, min(IMAGES, count)).round().astype(int):
            position, clean, adversarial = int(kept.positions[at]), kept.clean[at], kept.adversarial[at]
            labels = row["true_labels"]
            label = "" if labels is None else row["class_names"][labels[position]]
            pictures = [_picture(pixels) for pixels in (clean, stretched(clean, adversarial), adversarial)]
            answers = [
                _prediction(one, position, white_boxes) for one in scored.values() if not one["defense"]
            ]
            examples.append(Example(row["image_names"][position], label, pictures, answers))
    title = f"{row['attack_name']} at {row['eps']}/255"
    return Gallery(title if row["target"] is None else f"{title}, aimed at {target_of(row)}", examples)


def _crafted(row: NamedRow) -> Hashable:
    """What the rows of a run share if they scored the same adversarial images."""
    # A worst case is put together for one victim, so its images are not those of another's.
    victim = row["victim"] if row["attack"] == WORST_CASE else None
    return row["attack_name"], row["surrogate"], row["generator"], row["eps"], row["target"], victim


def _prediction(row: NamedRow, position: int, white_boxes: set[str]) -> Prediction:
    names = {label: name for label, name in enumerate(row["class_names"]) if name}
    before, after = int(row["clean_predictions"][position]), int(row["adversarial_predictions"][position])
    if row["target"] is not None:
        names[row["target"]] = target_of(row)
        fooled = before != after == row["target"]
    else:
        fooled = before != after and (row["true_labels"] is None or before == row["true_labels"][position])
    names |= dict(enumerate(row["run"].facts.classes.get(row["victim"], ())))
    victim = row["victim_name"]
    return Prediction(
        f"{victim} (white-box)" if victim in white_boxes else victim,
        names.get(before, f"class {before}"),
        names.get(after, f"class {after}"),
        fooled,
    )


def _picture(pixels: NDArray[np.uint8]) -> str:
    stream, kind = io.BytesIO(), "png" if max(pixels.shape) <= LOSSLESS_SIDE else "jpeg"
    Image.fromarray(pixels.transpose(1, 2, 0)).save(stream, kind, quality=88, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
