"""The threat model: an L-infinity budget, counted in the 8-bit levels of the image that is delivered."""

import warnings
from fractions import Fraction

import torch
from torch import Tensor

from blindside.errors import InputError

DEFAULT_EPS = "16/255"


def parse_eps(value: str | float) -> float:
    """Read `16/255` or `0.05` as a share of the pixel range, rounded down to whole levels."""
    try:
        eps = float(Fraction(str(value).replace(" ", "")))
    except (ValueError, ArithmeticError):
        raise InputError(f"eps={value} is not a number: write it like 16/255") from None
    if eps >= 1:
        raise InputError(
            f"eps={value} is not a share of the pixel range: for {eps:g} levels write {eps:g}/255"
        )
    if eps < 0 or (eps > 0 and levels(eps) == 0):
        raise InputError(
            f"eps={value} is less than one 8-bit level: write it like 16/255, or 0 for no attack"
        )
    if eps * 255 - levels(eps) > 0.5:
        warnings.warn(
            f"eps={value} allows only {levels(eps)} whole levels; write it like 8/255", stacklevel=2
        )
    return levels(eps) / 255


def levels(eps: float) -> int:
    """The whole levels that a budget allows. The slack reads 0.0627 as the 16/255 that it abbreviates."""
    return int(eps * 255 + 0.02)


def project(adversarial: Tensor, clean: Tensor, eps: float) -> Tensor:
    """The nearest images that are within `eps` of `clean` and inside [0, 1], in float32."""
    return adversarial.float().clamp(clean - eps, clean + eps).clamp(0, 1)


def deliver(adversarial: Tensor, clean: Tensor, eps: float) -> Tensor:
    """The images as a PNG would hold them. The bound is applied to whole levels, so it is exact."""
    centre, radius = to_bytes(clean).float(), levels(eps)
    return to_bytes(adversarial).float().clamp(centre - radius, centre + radius) / 255


def to_bytes(images: Tensor) -> Tensor:
    """[0, 1] floats to uint8. Truncating instead of rounding would turn a budget of 16 into 17."""
    return (images.float() * 255).round().clamp(0, 255).to(torch.uint8)
