"""Transforms that move the whole image. They fill with black, and all but one interpolate bilinearly."""

from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as vision

from blindside.attacks.transforms.base import Transform, random_integer, random_uniform
from blindside.errors import InputError


class ResizePad(Transform):
    """DIM (Xie et al., CVPR 2019): enlarge at random, pad at a random offset, and shrink back.

    Args:
        ratio: The padded side over the image's.
        probability: The chance that a copy is transformed at all.
    """

    mode, shrink = "bilinear", True

    def __init__(self, ratio: float = 1.1, probability: float = 0.5) -> None:
        require_resizing(ratio, probability)
        self.ratio, self.probability = ratio, probability

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        if random_uniform(0, 1) >= self.probability:
            return images
        height, width = images.shape[-2:]
        full_height, full_width = int(height * self.ratio), int(width * self.ratio)
        new_height = random_integer(height, full_height)
        new_width = min(round(width * new_height / height), full_width)
        rows, columns = full_height - new_height, full_width - new_width
        top, left = random_integer(0, rows + 1), random_integer(0, columns + 1)
        resized = F.interpolate(images, (new_height, new_width), mode=self.mode)
        padded = F.pad(resized, (left, columns - left, top, rows - top))
        return F.interpolate(padded, (height, width), mode=self.mode) if self.shrink else padded


class NearestResizePad(ResizePad):
    """DIM by nearest neighbour. The defaults are those of Logit (Zhao et al., NeurIPS 2021).

    Args:
        ratio: The padded side over the image's. The default takes 299 px to 330.
        probability: The chance that a copy is transformed at all.
        shrink: Return to the image's size, as RDI does. Otherwise the surrogate gets the larger image.
    """

    mode = "nearest"

    def __init__(self, ratio: float = 1.104, probability: float = 0.7, shrink: bool = False) -> None:
        super().__init__(ratio, probability)
        self.shrink = shrink


class Rotate(Transform):
    """Rotations by `degrees`, by half of that, by a quarter, and so on."""

    def __init__(self, degrees: float, copies: int = 5) -> None:
        super().__init__(copies)
        self.degrees = degrees

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        return rotate(images, self.degrees / 2**copy)


class Zoom(Transform):
    """Centre crops, resized back. Their share of each side rises evenly from above `smallest` to 1."""

    def __init__(self, smallest: float, copies: int = 5) -> None:
        super().__init__(copies)
        if not 0 <= smallest < 1:
            raise InputError(f"smallest must be in [0, 1); got {smallest}")
        self.smallest = smallest

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        share = self.smallest + (1 - self.smallest) * (copy + 1) / self.copies
        crop = vision.center_crop(images, [max(1, round(side * share)) for side in images.shape[-2:]])
        return F.interpolate(crop, images.shape[-2:], mode="bilinear")


class Shift(Transform):
    """Diagonal shifts that rise evenly to `pixels`."""

    def __init__(self, pixels: float, copies: int = 5) -> None:
        super().__init__(copies)
        self.pixels = pixels

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        offset = self.pixels * (copy + 1) / self.copies
        return vision.affine(images, 0, [offset, offset], 1, [0.0], InterpolationMode.BILINEAR)


def require_resizing(ratio: float, probability: float) -> None:
    if ratio < 1 or not 0 <= probability <= 1:
        raise InputError(f"ratio must be at least 1 and probability in [0, 1]; got {ratio} and {probability}")


def rotate(images: Tensor, degrees: float) -> Tensor:
    return vision.rotate(images, degrees, InterpolationMode.BILINEAR)
