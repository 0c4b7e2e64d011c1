"""Images as float tensors in [0, 1]: checking them, bounding them and rounding them to 8 bits."""

import torch
from torch import Tensor

from blindside.core.budget import levels
from blindside.errors import InputError

ROUNDING = 1e-3  # of a level: what float32 may have lost in dividing by 255


def require_pixels(images: Tensor) -> None:
    """Raise an `InputError` unless these are N x 3 x H x W floats in [0, 1]."""
    if not isinstance(images, Tensor):
        raise InputError(f"images must be a tensor of N x 3 x H x W, not a {type(images).__name__}")
    if images.dim() != 4 or images.shape[1] != 3 or not images.numel():
        raise InputError(f"images must be N x 3 x H x W, not {list(images.shape)}")
    if not images.is_floating_point():
        raise InputError(f"images must be floats in the range [0, 1], not {images.dtype}: divide them by 255")
    low, high = torch.stack(images.detach().aminmax()).tolist()
    if not -ROUNDING <= 255 * low <= 255 * high <= 255 + ROUNDING:
        raise InputError(
            f"images must be in the range [0, 1], and these run from {low:.4g} to {high:.4g}: "
            "give plain pixels, and leave any normalisation to the model"
        )


def bounds(clean: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """The lowest and highest values that are within `eps` of `clean` and inside [0, 1]."""
    return (clean - eps).clamp(0, 1), (clean + eps).clamp(0, 1)


def project(adversarial: Tensor, clean: Tensor, eps: float) -> Tensor:
    """The nearest images that are within `eps` of `clean` and inside [0, 1], in float32."""
    return adversarial.float().clamp(*bounds(clean, eps))


def deliver(adversarial: Tensor, clean: Tensor, eps: float) -> Tensor:
    """The images as a PNG would hold them: whole levels, within `eps` even of a `clean` that has none."""
    centre, radius = 255 * clean.float(), max(levels(eps), 0.5)
    lowest, highest = (centre - radius - ROUNDING).ceil(), (centre + radius + ROUNDING).floor()
    return to_bytes(adversarial).float().clamp(lowest, highest) / 255


def to_bytes(images: Tensor) -> Tensor:
    """[0, 1] floats to uint8. Truncating instead of rounding would turn a budget of 16 into 17."""
    return (images.float() * 255).round().clamp(0, 255).to(torch.uint8)
