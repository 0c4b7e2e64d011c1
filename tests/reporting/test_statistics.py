"""Rates, intervals and differences, against calculations that share no code with them."""

import numpy as np
import pytest
from scipy import stats

from blindside.reporting.intervals import interval
from blindside.reporting.sections.features import margins
from blindside.reporting.sections.pairs import difference
from blindside.runs.results import RATES
from tests.reporting.folders import IMAGES, hitting, loaded, read_table, record, wrong


def cells(tmp_path, *records):
    """Each attack's result, and the function that gives a result's scores."""
    found, results = loaded(tmp_path, *records)
    return {cell.attack: cell for _, cell in results.iterrows()}, found.scores


@pytest.mark.parametrize(("hits", "images"), [(0, 20), (1, 20), (50, 100), (997, 1000), (30, 30)])
def test_the_interval_of_a_share_is_jeffreys(hits, images):
    low, high = stats.beta.interval(0.95, hits + 0.5, images - hits + 0.5)
    expected = 100 * low * (hits > 0), 100 * (high if hits < images else 1)
    found = interval(100.0 * (np.arange(images) < hits), (0, 100))
    assert found == pytest.approx(expected)


def test_the_interval_of_graded_scores_agrees_with_an_ordinary_bootstrap():
    scores = 12.5 * np.random.default_rng(1).binomial(8, 0.3, 600)
    expected = stats.bootstrap([scores], np.mean, n_resamples=4000, random_state=2).confidence_interval
    assert interval(scores, (0, 100)) == pytest.approx(tuple(expected), abs=0.2)


@pytest.mark.parametrize(("images", "chances"), [(50, (0.05, 0.65, 0.3)), (200, (0.01, 0.96, 0.03))])
def test_the_interval_of_a_drop_covers_the_truth(images, chances):
    levels, random = np.array([-100.0, 0, 100]), np.random.default_rng(0)
    found = [interval(random.choice(levels, images, p=chances), (-100, 100)) for _ in range(1000)]
    assert 0.93 <= np.mean([low <= levels @ chances <= high for low, high in found]) <= 0.98


def test_every_rate_is_the_one_in_the_results(tmp_path):
    clean, adversarial = np.random.default_rng(0).integers(4, size=(2, IMAGES))
    found, _ = cells(tmp_path, record("su", adversarial, clean=clean, target=2))
    (row,) = read_table(tmp_path / "results.csv")
    assert [found["su"][rate].value for rate in RATES] == pytest.approx([float(row[one]) for one in RATES])


def test_seeds_give_a_spread_and_do_not_count_as_more_images(tmp_path):
    found, _ = cells(
        tmp_path,
        *(record("dim", wrong(count), seed=seed) for seed, count in enumerate((10, 14, 24))),
        *(record("mim", wrong(10), seed=seed) for seed in range(3)),
        record("bsr", wrong(10)),
    )
    varied, repeated, once = (found[name].adversarial_accuracy for name in ("dim", "mim", "bsr"))
    assert (varied.value, varied.seeds) == (pytest.approx(60), 3)
    assert varied.spread == pytest.approx(np.std([75, 65, 40], ddof=1))
    assert (repeated.low, repeated.high, once.spread) == (once.low, once.high, None)


def test_a_target_with_more_seeds_weighs_no_more(tmp_path):
    runs = [(0, 0, 4), (0, 1, 12), (1, 0, 32)]
    records = [record("su", hitting(aim, hits), target=aim, seed=seed) for aim, seed, hits in runs]
    found = cells(tmp_path, *records)[0]["su"].targeted_success
    assert (found.value, found.spread) == (pytest.approx((20 + 80) / 2), None)


def test_pairing_separates_attacks_whose_intervals_overlap(tmp_path):
    found, scores = cells(tmp_path, record("dim", wrong(26)), record("mim", wrong(18)))
    strong, weak = (found[name].accuracy_drop for name in ("dim", "mim"))
    paired = difference(found["dim"], found["mim"], scores)
    # No image favours mim, 32 tie and 8 favour dim. Independent gamma weights make a Dirichlet's.
    weights = stats.gamma.rvs([0.5, 32, 8.5], size=(100_000, 3), random_state=1)
    means = weights @ [-100, 0, 100] / weights.sum(1)
    expected = stats.beta.interval(0.95, *stats.beta.fit(means, floc=-100, fscale=200))
    assert strong.low < weak.high
    assert paired.difference == pytest.approx(20)
    assert paired.low > 0
    assert (paired.low, paired.high) == pytest.approx(expected, abs=0.2)


def test_targeted_attacks_are_compared_on_their_shared_targets(tmp_path):
    runs = [("su", 0, 40), ("su", 1, 10), ("logit", 1, 20), ("logit", 2, 0)]
    found, scores = cells(
        tmp_path, *(record(name, hitting(aim, hits), target=aim) for name, aim, hits in runs)
    )
    paired = difference(found["su"], found["logit"], scores)
    assert (paired.rate, paired.shared_targets, paired.first_value, paired.second_value) == (
        "targeted_success",
        1,
        25,
        50,
    )


def test_a_margin_leaves_the_image_out_of_its_own_class():
    embeddings, labels = np.random.default_rng(0).normal(size=(12, 5)), np.arange(12) % 3
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    expected = []
    for index, label in enumerate(labels):
        means = [unit[(labels == one) & (np.arange(12) != index)].mean(0) for one in range(3)]
        cosines = [unit[index] @ mean / np.linalg.norm(mean) for mean in means]
        expected.append(cosines.pop(label) - max(cosines))
    assert margins(embeddings, labels) == pytest.approx(expected)
