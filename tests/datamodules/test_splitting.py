from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindside.datamodules.catalog import Catalog
from blindside.datamodules.splitting import SPLITS, per_class_fraction, split, subset
from blindside.errors import InputError

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
class_sizes = st.lists(st.integers(1, 30), min_size=1, max_size=5)


def samples(sizes, prefix=""):
    return [
        (f"{prefix}{label}_{index}.jpg", label) for label, size in enumerate(sizes) for index in range(size)
    ]


def catalog(**splits):
    return Catalog(Path(), (), splits, "generated")


@quick
@given(class_sizes, st.integers(0, 9), st.randoms())
def test_a_seeded_split_is_a_partition_that_ignores_the_listing_order(sizes, seed, random):
    listed = samples(sizes)
    parts = {name: split(catalog(all=listed), name, seed)[0] for name in SPLITS}
    assert sorted(key for part in parts.values() for key in part.keys) == sorted(key for key, _ in listed)
    assert set(parts["train"].labels) == set(range(len(sizes)))
    assert set(parts["test"].labels) == {label for label, size in enumerate(sizes) if size > 1}
    random.shuffle(listed)
    assert list(split(catalog(all=listed), "test", seed)[0].keys) == list(parts["test"].keys)


@quick
@given(class_sizes, st.integers(1, 99))
def test_fractions_round_down_keep_one_and_nest(sizes, percent):
    whole = catalog(all=samples(sizes)).samples("all")
    small, large = (per_class_fraction(whole, share / 100, 0) for share in (percent, percent + 1))
    assert Counter(small.labels) == {label: max(1, size * percent // 100) for label, size in enumerate(sizes)}
    assert set(small.keys) <= set(large.keys)


def test_a_fraction_is_exact_where_floating_point_is_not():
    assert len(per_class_fraction(catalog(all=samples([100])).samples("all"), 0.29, 0)) == 29


def test_a_subset_is_spread_over_the_classes_and_follows_its_seed():
    whole = catalog(all=samples([50, 50])).samples("all")
    assert set(subset(whole, 10, 0).labels) == {0, 1}
    assert set(subset(whole, 10, 0).keys) != set(subset(whole, 10, 1).keys)


@pytest.mark.parametrize(
    ("given_splits", "expected"),
    [
        ("all", {"seed0/train": 50, "seed0/val": 20, "seed0/test": 30}),
        ("train", {"official-seed0/train": 50, "official-seed0/val": 20, "official-seed0/test": 30}),
        ("train test", {"official-seed0/train": 80, "official-seed0/val": 20, "official/test": 100}),
        ("train val", {"official/train": 100, "official/val": 100}),
        ("train val test", {"official/train": 100, "official/val": 100, "official/test": 100}),
    ],
)
def test_missing_splits_are_made_and_named(given_splits, expected):
    copy = catalog(**{name: samples([100], name) for name in given_splits.split()})
    assert {name: len(part) for part, name in (split(copy, role, 0) for role in SPLITS)} == expected


def test_a_test_set_alone_is_never_cut_up_for_training():
    with pytest.raises(InputError, match="no train split, only test"):
        split(catalog(test=samples([10])), "train", 0)
