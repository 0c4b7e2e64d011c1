"""Copies that are made in one go, against plain references that make them one at a time."""

import math
from itertools import combinations, pairwise

import pytest
import torch
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as vision

from blindside.attacks import transforms as T
from blindside.attacks.chunks import chunk_within, default_chunk
from blindside.attacks.gradients import Probe
from blindside.attacks.l2t import published_operations
from blindside.core.settings import differences
from blindside.models import Classifier
from blindside.models.classifier import Preprocessing
from blindside.models.ensemble import Ensemble
from tests.attacks.presets import Staged, preset, staged

BILINEAR = InterpolationMode.BILINEAR
SIDES = [(32, 32), (21, 30), (30, 21), (2, 1)]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def assert_like_reference(transform, reference, sides, copies=20):
    """In values and in gradients. `reference` takes the images and one row of each of the draws."""
    stack = torch.rand(copies, 3, 3, *sides, requires_grad=True)
    draws = transform.draw(stack[0], [number % transform.copies for number in range(copies)])
    made = transform.apply(stack, draws)
    expected = torch.stack([reference(*row) for row in zip(stack, *draws, strict=True)])
    weights = torch.rand_like(stack)
    own, plain = (torch.autograd.grad(one, stack, weights)[0] for one in (made, expected))
    torch.testing.assert_close((made, own), (expected, plain), atol=1e-4, rtol=0)


def plain_bsr(images, upright, shares, orders, angles):
    def shuffled(images, axis, number):
        ends = shares[number].cumsum(0)
        pieces = images.tensor_split((images.shape[axis] * (ends / ends[-1])).round().long()[:-1], axis)
        return [pieces[index] for index in orders[number]]

    first, second = (3, 2) if upright else (2, 3)
    strips = []
    for number, strip in enumerate(shuffled(images, first, 0)):
        degrees = math.degrees(-angles[number] if upright else angles[number])
        strip = vision.rotate(strip, degrees, BILINEAR) if strip.numel() else strip
        strips.append(torch.cat(shuffled(strip, second, 1 + number), second))
    return torch.cat(strips, first)


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize("settings", [{}, {"strips": 1}, {"strips": 12, "degrees": 0, "narrowest": 0}])
def test_bsr_cuts_shuffles_and_rotates_each_copy_by_its_draws(sides, settings):
    assert_like_reference(T.BlockShuffle(**settings), plain_bsr, sides)


def test_bsr_draws_evenly_over_its_published_ranges():
    upright, shares, orders, angles = preset("bsr").transform.draw(torch.ones(1, 3, 8, 8), range(3000))
    quartiles = torch.linspace(0, 1, 5)
    assert upright.float().mean().item() == pytest.approx(0.5, abs=0.03)
    torch.testing.assert_close(
        (shares / shares.max()).quantile(quartiles), 0.5 + quartiles / 2, atol=0.01, rtol=0
    )
    torch.testing.assert_close(angles.rad2deg().quantile(quartiles), 48 * quartiles - 24, atol=1, rtol=0)
    _, counts = orders.flatten(0, 1).unique(dim=0, return_counts=True)
    assert counts.tolist() == pytest.approx([2000] * 6, abs=150)


def plain_sia(images, down, across, operations, amounts, seed):
    noise = torch.empty(images.shape).uniform_(
        -16 / 255, 16 / 255, generator=torch.Generator().manual_seed(seed)
    )
    result = torch.empty_like(images)
    for row, (top, bottom) in enumerate(pairwise([0, *down, images.shape[2]])):
        for column, (left, right) in enumerate(pairwise([0, *across, images.shape[3]])):
            place, amount = (..., slice(top, bottom), slice(left, right)), amounts[row, column]
            block = images[place]
            result[place] = (
                block.roll(int(amount * block.shape[2]), 2),
                block.roll(int(amount * block.shape[3]), 3),
                block.flip(2),
                block.flip(3),
                block.flip(2, 3),
                block * amount,
                (block + noise[place]).clamp(0, 1),
            )[operations[row, column]]
    return result


@pytest.mark.parametrize("sides", SIDES)
def test_sia_changes_each_block_by_its_draws(sides):
    assert_like_reference(T.BlockOperations(), plain_sia, sides)


def test_sia_draws_distinct_cuts_and_its_operations_evenly():
    down, across, operations, amounts, seeds = preset("sia").transform.draw(
        torch.ones(1, 3, 4, 5), range(3000)
    )
    for cuts, side in ((down, 4), (across, 5)):
        pairs, counts = cuts.unique(dim=0, return_counts=True)
        assert pairs.tolist() == [list(pair) for pair in combinations(range(1, side), 2)]
        assert counts.tolist() == pytest.approx([3000 / len(pairs)] * len(pairs), rel=0.15)
    assert operations.flatten().bincount().tolist() == pytest.approx([27000 / 7] * 7, rel=0.05)
    assert [amounts.min(), amounts.mean(), amounts.max()] == pytest.approx([0, 0.5, 1], abs=0.01)
    assert len(set(seeds)) == 3000


def plain_mask(images, row, column):
    mask = torch.ones(images.shape[2:])
    mask.tensor_split(4, 0)[row].tensor_split(4, 1)[column].zero_()
    return images * mask


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize(
    ("transform", "reference"),
    [
        (T.Rotate(300), lambda images, degrees: vision.rotate(images, degrees, BILINEAR)),
        (T.Shift(2.7), lambda images, by: vision.affine(images, 0, [by.item()] * 2, 1, [0.0], BILINEAR)),
        (T.Admix(), lambda images, by: images + 0.2 * images.detach().roll(by.item(), 0)),
        (T.MaskCell(4), plain_mask),
    ],
)
def test_the_simpler_transforms_match_their_plain_forms(transform, reference, sides):
    assert_like_reference(transform, reference, sides)


def gradient_of(transform, chunk):
    torch.manual_seed(0)
    images, weights = torch.rand(2, 3, 3, 12, 10)
    probe = Probe(lambda batch: (batch.square() * weights[0]).sum((1, 2, 3)), images, chunk)
    return transform.bind(probe)(images)


def test_a_chain_in_one_go_makes_the_copies_that_it_makes_one_by_one():
    class OneByOne(T.Chain):
        def __call__(self, images, copy):
            return super().__call__(images, copy)

    parts = [T.Rotate(40, 2), T.Chain([T.Scale(3), T.Zoom(0.3, 2)]), T.Shift(2, 2)]
    torch.testing.assert_close(gradient_of(T.Chain(parts), 15), gradient_of(OneByOne(parts), 15))


def test_each_of_l2ts_operations_is_made_in_one_go_and_draws_alike_at_any_chunk():
    for operation in published_operations():
        chain = T.Chain([operation, T.Dropout([0.1, 0.2])])
        assert chain.batched_stages([0])
        torch.testing.assert_close(gradient_of(chain, 9), gradient_of(chain, 1000))


def test_a_subclass_that_makes_its_own_copies_is_asked_for_each():
    class Dimmed(T.BlockShuffle):
        def __call__(self, images, copy):
            return super().__call__(images, copy) / 4

    images = torch.rand(2, 3, 8, 8)
    probe = Probe(lambda batch: batch.sum((1, 2, 3)), images, 100)
    for transform in (Dimmed(degrees=0), T.Chain([T.BlockShuffle(2, degrees=0), Dimmed(2, degrees=0)])):
        torch.testing.assert_close(transform.bind(probe)(images), torch.full_like(images, 1 / 4 / 2))


def test_the_default_chunk_follows_the_memory_and_the_pixels_that_the_surrogate_sees():
    def chunk(gigabytes, side, model=None):
        return chunk_within(gigabytes * 2**30, model or staged(), torch.empty(1, 3, side, side))

    assert [chunk(16, 224), chunk(16, 299), chunk(80, 224), chunk(80, 32), chunk(1, 999)] == [
        57,
        32,
        285,
        512,
        1,
    ]
    assert chunk(16, 32, Classifier(Staged(), Preprocessing((224, 224)))) == 57
    assert chunk(16, 224, Ensemble([staged(), staged(1)])) == 28
    assert default_chunk(staged(), torch.empty(1, 3, 224, 224)) == 32


def test_a_stored_chunk_does_not_make_another_run():
    def config(chunk, steps=10):
        attack = {"class_path": "blindside.attacks.Iterative", "init_args": {"chunk": chunk, "steps": steps}}
        return {"model": {"attack": attack, "attacks": [attack]}}

    assert not differences(config(32), config(None))
    assert "model.attack.steps is 10 there" in differences(config(32), config(None, steps=5))
