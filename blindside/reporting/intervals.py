"""95% intervals for a mean over images. docs/report.md gives their measured coverage."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Scores = NDArray[np.float64]

HANDFUL = 30  # images
ALLOWANCE = 4  # after m departures from the median, the next may be 1 + ALLOWANCE / m times the largest


def interval(scores: Scores, bounds: tuple[float, float]) -> tuple[float, float]:
    """Jeffreys' interval, extended from shares to any scores.

    Half an image is added at each end of the scores' plausible range, so that few images leave doubt. The
    ends are quantiles of the beta distribution over that range that has the mean and variance of Rubin's
    Bayesian bootstrap. Where every score is one of the bounds, this is Jeffreys' interval exactly.

    Args:
        scores: One for each image: 0 or 100 for a share, a mean of several of those, or a difference.
        bounds: The least and the most that a score could be.

    Returns:
        The lower and upper end, which always enclose the mean.
    """
    least, most = _plausible_range(scores, bounds)
    shares = (scores - least) / (most - least)
    weight = len(scores) + 1
    mean = (shares.sum() + 0.5) / weight
    variance = ((np.square(shares).sum() + 0.5) / weight - mean**2) / (weight + 1)
    concentration = mean * (1 - mean) / variance - 1
    quantiles = betaincinv(mean * concentration, (1 - mean) * concentration, [0.025, 0.975])
    low, high = least + (most - least) * quantiles
    return float(min(low, scores.mean())), float(max(high, scores.mean()))


def meets(floor: float, correct: int, images: int) -> bool:
    """Whether an accuracy reaches `floor` percent. On a handful of images, its whole interval must."""
    if images >= HANDFUL:
        return 100 * correct / images >= floor
    low, _ = interval(np.where(np.arange(images) < correct, 100.0, 0.0), (0, 100))
    return low >= floor


def _plausible_range(scores: Scores, bounds: tuple[float, float]) -> tuple[float, float]:
    """Where another image's score might lie.

    A mean over many targets stays far from the bounds, and half an image out there would swamp the real
    ones. Only images that all agree say nothing about the scale.
    """
    median = float(np.median(scores))
    distances = np.abs(scores - median)
    departures = np.count_nonzero(distances > 1e-9)
    if departures == 0:
        return bounds
    reach = float(distances.max() * (1 + ALLOWANCE / departures))
    return max(bounds[0], median - reach), min(bounds[1], median + reach)
