"""The threat model: an L-infinity budget, counted in the 8-bit levels of the image that is delivered."""

import warnings
from fractions import Fraction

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
