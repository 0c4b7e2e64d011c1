"""95% intervals for a mean over images."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Scores = NDArray[np.float64]
MIN_DRAWS, WEIGHTS = 4000, 100_000  # draws are cheap where there are few distinct scores, so take more
HANDFUL = 30


def interval(scores: Scores, bounds: tuple[float, float]) -> tuple[float, float]:
    """Rubin's Bayesian bootstrap of one score per image, each of which lies within `bounds`.

    Half an image is added at each bound, so images that all agree still leave doubt. For scores that are
    either bound, this is Jeffreys' interval, which needs no draws.
    """
    failures, successes = (int((scores == bound).sum()) for bound in bounds)
    if failures + successes == len(scores):
        shares = betaincinv(successes + 0.5, failures + 0.5, [0.025, 0.975])
        low, high = (bounds[0] + (bounds[1] - bounds[0]) * shares).tolist()
    else:
        levels, counts = np.unique(scores.round(9), return_counts=True)
        low, high = _resample((*levels.tolist(), *bounds), (*counts.tolist(), 0.5, 0.5))
    mean = float(scores.mean())
    return min(low, mean), max(high, mean)


def meets(floor: float, correct: int, images: int) -> bool:
    """Whether an accuracy reaches `floor` percent. On a handful of images, its whole interval must."""
    low, _ = interval(np.where(np.arange(images) < correct, 100.0, 0.0), (0, 100))
    return (100 * correct / images if images >= HANDFUL else low) >= floor


@lru_cache(maxsize=2**16)
def _resample(levels: tuple[float, ...], counts: tuple[float, ...]) -> tuple[float, float]:
    # The weights of images with one score sum to one Dirichlet weight, so many images cost no more than few.
    draws = max(MIN_DRAWS, WEIGHTS // len(levels))
    means = np.sort(np.random.default_rng(0).dirichlet(counts, draws) @ np.array(levels))
    return float(means[draws // 40]), float(means[-1 - draws // 40])
