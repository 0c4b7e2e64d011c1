"""Choosing images: the splits that a copy lacks, per-class fractions and subsets.

Images are ranked by a hash of the seed and their identity. So a choice is the same on every machine, in every
layout and under every library version, and a smaller fraction lies inside a larger one.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from blindside.datamodules.catalog import Catalog, Samples
from blindside.errors import InputError

SPLITS = ("train", "val", "test")

# CoOp's proportions: 50/20/30 of a dataset with no splits, and 20% of a training set for validation.
_TEST_SHARE = 0.3
_VAL_SHARE = 0.2


def split(catalog: Catalog, name: str, seed: int) -> tuple[Samples, str]:
    """One of `SPLITS`, or `all`, and a name that says where it came from, such as `coop/test`."""
    given = catalog.splits
    if name == "all" or catalog.undivided:
        return catalog.samples(*given), "all"
    if "all" in given:
        return _cut(catalog, "all", name, seed, test_share=_TEST_SHARE), f"seed{seed}/{name}"
    if name == "test" and "test" not in given and "val" in given:
        name = "val"
    if "train" in given and "val" not in given and not (name == "test" and "test" in given):
        test_share = 0 if "test" in given else _TEST_SHARE
        return _cut(catalog, "train", name, seed, test_share), f"{catalog.scheme}-seed{seed}/{name}"
    if name in given:
        return catalog.samples(name), f"{catalog.scheme}/{name}"
    if name == "val":
        return catalog.samples(), f"{catalog.scheme}/val"
    raise InputError(f"{catalog.folder} has no {name} split, only {' and '.join(given)}; choose that one")


def per_class_fraction(samples: Samples, fraction: float, seed: int) -> Samples:
    """max(1, ⌊n · fraction⌋) of each class's n images, as in MF-CLIP's ablation."""
    exact = Fraction(fraction).limit_denominator(10**6)  # in floating point, 0.29 * 100 is below 29
    ranks = _ranks(samples.identities, f"fraction {seed}")
    keep = np.zeros(len(samples), dtype=bool)
    for rows in _classes(samples):
        keep[rows[np.argsort(ranks[rows], kind="stable")[: max(1, int(len(rows) * exact))]]] = True
    return samples[keep]


def subset(samples: Samples, limit: int, seed: int) -> Samples:
    """`limit` of the images, in their original order."""
    return samples[np.sort(shuffled(samples, seed)[:limit])]


def shuffled(samples: Samples, seed: int) -> NDArray[np.intp]:
    """The images' positions, in the order in which a growing `subset` takes them."""
    return np.argsort(_ranks(samples.identities, f"limit {seed}"), kind="stable")


def halves(catalog: Catalog, samples: Samples, seed: int) -> tuple[Samples, Samples]:
    """Deal each class's images to two parts in turn. Classes of one image take turns too."""
    ranks = _ranks(map(catalog.group, samples.identities), f"split {seed}")
    _, turn = np.unique(np.stack([samples.labels.astype(np.uint64), ranks], 1), axis=0, return_inverse=True)
    return samples[turn.ravel() % 2 == 1], samples[turn.ravel() % 2 == 0]


def balanced_subset(samples: Samples, limit: int, seed: int) -> Samples:
    """`limit` of the images, drawn from each class in turn."""
    ranks, place = _ranks(samples.identities, f"fraction {seed}"), np.zeros(len(samples), dtype=int)
    for rows in _classes(samples):
        place[rows[np.argsort(ranks[rows])]] = np.arange(len(rows))
    return samples[np.sort(np.lexsort((ranks, place))[:limit])]


def _cut(catalog: Catalog, source: str, name: str, seed: int, test_share: float) -> Samples:
    """Cut each class. Its first image goes to train, its second to test, and val gets one from three up."""
    samples = catalog.samples(source)
    ranks = _ranks(map(catalog.group, samples.identities), f"split {seed}")
    keep = np.zeros(len(samples), dtype=bool)
    for rows in _classes(samples):
        groups, place = np.unique(ranks[rows], return_inverse=True)
        count = len(groups)
        test = min(max(1, round(count * test_share)), count - 1) if test_share else 0
        val = round(count * _VAL_SHARE)
        start, stop = {"test": (0, test), "val": (test, test + val), "train": (test + val, count)}[name]
        keep[rows] = (start <= place) & (place < stop)
    return samples[keep]


def _classes(samples: Samples) -> Iterator[NDArray[np.intp]]:
    order = np.argsort(samples.labels, kind="stable")
    return filter(len, np.split(order, np.flatnonzero(np.diff(samples.labels[order])) + 1))


def _ranks(identities: Iterable[str], salt: str) -> NDArray[np.uint64]:
    digests = (hashlib.sha256(os.fsencode(f"{salt} {identity}")).digest() for identity in identities)
    return np.fromiter((int.from_bytes(digest[:8]) for digest in digests), dtype=np.uint64)
