"""A picture of clean images, their perturbations and the adversarial images."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from blindside.runs.gallery import Examples

CELL, GAP, CAPTION = 160, 4, 22


def stretched(clean: NDArray[np.uint8], adversarial: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The perturbation over the full range, with grey for no change."""
    change = adversarial.astype(np.int16) - clean
    return np.round(127.5 + 127.5 * change / max(np.abs(change).max(), 1)).astype(np.uint8)


def draw_examples(examples: Examples) -> Image.Image:
    """Three captioned rows."""
    change = examples.adversarial.astype(np.int16) - examples.clean
    largest = int(np.abs(change).max())
    rows = {
        "clean": examples.clean,
        f"perturbation, up to {largest}/255": stretched(examples.clean, examples.adversarial),
        "adversarial": examples.adversarial,
    }
    picture = Image.new("RGB", (GAP + len(change) * (CELL + GAP), 3 * (CAPTION + CELL) + GAP), "white")
    for row, (caption, images) in enumerate(rows.items()):
        top = row * (CAPTION + CELL)
        ImageDraw.Draw(picture).text((GAP, top + 4), caption, fill="black", font_size=13)
        for column, pixels in enumerate(images):
            cell = ImageOps.contain(
                Image.fromarray(pixels.transpose(1, 2, 0)), (CELL, CELL), Image.Resampling.NEAREST
            )
            picture.paste(cell, (GAP + column * (CELL + GAP), top + CAPTION))
    return picture
