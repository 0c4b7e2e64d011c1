"""The demo's dataset: the 1,797 handwritten digits of Alpaydin and Kaynak (UCI, 1998), on grainy paper."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

CLASSES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SIZE = 32
INK, PAPER = 64, 192  # 8-bit levels. In black and white, half of any perturbation would be clipped away
GRAIN = 20  # a standard deviation. Victims that have seen no grain are fooled by the noise control too


def write_digits(folder: Path) -> None:
    """Write class folders of PNGs, which are the same every time."""
    digits, random = load_digits(), np.random.default_rng(0)
    for number, (counts, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        small = Image.fromarray((counts / 16).astype(np.float32))
        ink = np.asarray(small.resize((SIZE, SIZE), Image.Resampling.BICUBIC)).clip(0, 1)
        pixels = PAPER + (INK - PAPER) * ink[..., None] + random.normal(0, GRAIN, (SIZE, SIZE, 3))
        path = folder / CLASSES[label] / f"{number:04}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(path)
