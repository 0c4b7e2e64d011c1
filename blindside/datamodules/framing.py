"""Cutting an image of the run's size out of a picture, as evaluation does."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from PIL import Image
from torchvision.transforms.functional import center_crop, resize

Style = Literal["mfclip", "cgnc"]


@dataclass(frozen=True)
class CentreCrop:
    """Resize the short side and keep the middle, as the named paper's code does.

    Attributes:
        size: The short side of the result.
        aspect: Its width over its height.
    """

    size: int
    style: Style
    aspect: Fraction = Fraction(1)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and the width of the result."""
        return max(self.size, round(self.size / self.aspect)), max(self.size, round(self.size * self.aspect))

    def __call__(self, image: Image.Image) -> Image.Image:
        if self.style == "mfclip":
            short, resampling = self.size, Image.Resampling.BICUBIC
        else:
            short = 300 if self.size == 299 else round(self.size * 256 / 224)
            resampling = Image.Resampling.BILINEAR
        longest = 32 * min(image.size)
        if max(image.size) > longest:  # enlarging the whole of a thin strip would take gigabytes
            image = center_crop(image, [min(image.height, longest), min(image.width, longest)])
        height, width = self.shape
        covering = max(Fraction(height, image.height), Fraction(width, image.width)) * min(image.size)
        return center_crop(
            resize(image, [math.ceil(covering * short / self.size)], resampling), [height, width]
        )
