"""Seeded simulations of the intervals. `pytest -s` prints the figures that docs/report.md gives."""

import numpy as np
import pytest

from blindside.reporting.intervals import interval

REPEATS = 1000
NORMAL_WIDTH = 2 * 1.96  # standard errors


def simulate(images, outcomes, rate, alike, weaker=None):
    """Repeats x images scores, and their true mean.

    Each score is a mean of so many `outcomes` (targets times victims), two of which on one image have the
    correlation `alike`. With `weaker`, it is a paired difference from an attack of that relative strength.
    """
    random, size = np.random.default_rng(0), (REPEATS, images)
    ease = random.beta(rate * (1 / alike - 1), (1 - rate) * (1 / alike - 1), size)
    scores = 100 * random.binomial(outcomes, ease) / outcomes
    if weaker is None:
        return scores, 100 * rate
    return scores - 100 * random.binomial(outcomes, weaker * ease) / outcomes, 100 * rate * (1 - weaker)


def ends(scores, paired):
    return np.array([interval(one, (-100 if paired else 0, 100)) for one in scores]).T


def standard_error(scores):
    return scores.std() / np.sqrt(scores.shape[1])


CASES = {
    "a share": (320, 1, 0.3, 0.1),
    "a rare share": (320, 1, 0.02, 0.1),
    "a share of few images": (20, 1, 0.3, 0.1),
    "8 targets x 4 victims": (320, 32, 0.02, 0.01),
    "8 targets x 4 victims, rare": (320, 32, 0.001, 0.001),
    "8 targets x 4 victims, few images": (20, 32, 0.03, 0.02),
    "4 victims that mostly agree": (320, 4, 0.1, 0.7),
    "200 targets": (320, 200, 0.005, 0.0001),
}


@pytest.mark.parametrize("weaker", [None, 0.7, 1], ids=["mean", "difference", "no-difference"])
@pytest.mark.parametrize("case", CASES)
def test_an_interval_covers_the_truth_and_is_no_wider_than_it_must_be(case, weaker):
    scores, truth = simulate(*CASES[case], weaker)
    low, high = ends(scores, paired=weaker is not None)
    coverage = np.mean((low <= truth) & (truth <= high))
    width = np.median(high - low) / (NORMAL_WIDTH * standard_error(scores))
    print(f"{case}, {weaker}: covers {coverage:.1%} at {width:.2f} times the normal width")
    assert (0.91 if "few" in case else 0.93) <= coverage <= 0.98
    assert 0.9 <= width <= 1.15


@pytest.mark.parametrize(
    ("case", "weaker"), [("a share", 0.48), ("8 targets x 4 victims", 0.55), ("200 targets", 0.63)]
)
def test_a_gap_of_five_standard_errors_is_found(case, weaker):
    scores, gap = simulate(*CASES[case], weaker)
    assert gap / standard_error(scores) == pytest.approx(5, abs=0.2)
    low, _ = ends(scores, paired=True)
    print(f"{case}: found in {np.mean(low > 0):.1%}")
    assert np.mean(low > 0) >= 0.99


@pytest.mark.parametrize("images", [1, 2, 5, 20, 320])
@pytest.mark.parametrize(("score", "least"), [(0, 0), (100, 0), (12.5, 0), (0, -100), (100, -100)])
def test_images_that_all_agree_leave_doubt(images, score, least):
    low, high = interval(np.full(images, float(score)), (least, 100))
    assert least <= low <= score <= high <= 100
    # So many images would often miss a kind of image that is as common as one in that many.
    assert 100 / (images + 1) < high - low < 600 / images


@pytest.mark.parametrize("outcomes", [1, 32])
def test_an_attack_that_wins_on_three_images_is_not_yet_stronger(outcomes):
    scores = np.where(np.arange(320) < 3, 100 / outcomes, 0)
    assert interval(scores, (-100, 100))[0] < 0
