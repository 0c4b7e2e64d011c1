"""Cutting a square of the run's size out of a picture, for evaluation and for training."""

from dataclasses import dataclass
from typing import Literal

import torch
from PIL import Image
from torchvision.transforms import RandomResizedCrop

Style = Literal["mfclip", "cgnc"]


@dataclass(frozen=True)
class CentreCrop:
    """Resize the short side and keep the middle `size` × `size`, as the named paper's code does."""

    size: int
    style: Style

    def __call__(self, image: Image.Image) -> Image.Image:
        if self.style == "mfclip":
            short, resampling = self.size, Image.Resampling.BICUBIC
        else:
            short = 300 if self.size == 299 else round(self.size * 256 / 224)
            resampling = Image.Resampling.BILINEAR
        # torchvision's Resize then CenterCrop in one step, which never computes the pixels that are cut off.
        (left, right), (top, bottom) = (
            self._span(side, resized=int(short * side / min(image.size))) for side in image.size
        )
        return image.resize((self.size, self.size), resampling, box=(left, top, right, bottom))

    def _span(self, side: int, resized: int) -> tuple[float, float]:
        start = round((resized - self.size) / 2)
        return start * side / resized, (start + self.size) * side / resized


@dataclass(frozen=True)
class RandomCrop:
    """MF-CLIP's augmentation: a bicubic random resized crop and a flip, drawn from torch's generator."""

    size: int
    min_area: float
    flip: bool

    def __call__(self, image: Image.Image) -> Image.Image:
        top, left, height, width = RandomResizedCrop.get_params(image, (self.min_area, 1.0), (3 / 4, 4 / 3))
        image = image.crop((left, top, left + width, top + height))
        image = image.resize((self.size, self.size), Image.Resampling.BICUBIC)
        return (
            image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.flip and torch.rand(()) < 0.5 else image
        )
