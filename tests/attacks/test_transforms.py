"""What each input transform does to an image."""

import numpy as np
import pytest
import torch
from scipy.fft import dctn
from torchvision.transforms import functional as vision

from blindside.attacks import transforms as T
from blindside.attacks.l2t import published_operations
from blindside.attacks.transforms.blocks import DIM, OPERATIONS
from tests import toys
from tests.attacks.presets import preset

WHITE = torch.ones(1, 3, 40, 60)
NUMBERED = torch.arange(1, 24 * 30 + 1.0).view(1, 1, 24, 30).expand(2, 3, -1, -1) / (24 * 30)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(1, 3, 1, 2), (2, 3, 13, 7)])
def test_every_transform_keeps_any_shape_and_passes_a_gradient(shape):
    images = torch.rand(shape, requires_grad=True)
    for transform in (*published_operations(), T.BlockOperations(), T.BlockShuffle(), T.BlockScaling()):
        for copy in {0, transform.copies - 1}:
            output = transform(images, copy)
            assert output.shape == shape
            assert torch.autograd.grad(output.sum(), images)[0].isfinite().all()


@pytest.mark.parametrize(("name", "probability"), [("dim", 0.5), ("ti-dim", 0.5)])
def test_dim_pads_up_to_a_tenth_of_each_side_at_its_probability(name, probability):
    transform = preset(name).transform
    kept = torch.stack([transform(WHITE, 0).mean() for _ in range(400)])
    assert (kept < 1).float().mean().item() == pytest.approx(probability, abs=0.06)
    assert kept.min().item() == pytest.approx(1 / 1.1**2, abs=0.01)


@pytest.mark.parametrize(
    ("name", "side", "probability"), [("logit", 330, 0.7), ("su", 330, 0.7), ("rdi", 299, 1)]
)
def test_nearest_resizing_makes_no_new_value_and_ends_at_the_authors_size(name, side, probability):
    transform = preset(name).transform or preset(name).objective.transform
    stripes = (1 + torch.arange(299.0) % 2).expand(1, 1, 299, 299)
    copies = [copy for _ in range(200) if (copy := transform(stripes, 0)) is not stripes]
    assert len(copies) / 200 == pytest.approx(probability, abs=0.08)
    assert {copy.shape[2:] for copy in copies} == {(side, side)}
    assert all(copy.unique().tolist() == [0, 1, 2] for copy in copies[:10])
    smallest = min(copy.count_nonzero().item() for copy in copies) ** 0.5 / side
    assert smallest == pytest.approx(299 / (340 if name == "rdi" else 330), abs=0.004)


def test_s4st_cuts_six_blocks_of_at_least_30_pixels():
    shapes = []

    class Noting(T.BlockScaling):
        def _scale(self, block):
            shapes.append(block.shape[2:])
            return block

    for _ in range(100):
        Noting()(torch.ones(1, 1, 100, 120), 0)
    assert len(shapes) == 600
    assert torch.tensor(shapes).amin(0).tolist() == [30, 30]
    assert torch.tensor(shapes).amax(0).tolist() == [70, 90]


def test_s4st_shrinks_a_block_onto_black_or_fills_it_with_a_window():
    transform, ramp = preset("s4st").transform.transforms[1], torch.linspace(1, 2, 100).expand(1, 1, 100, 100)
    blocks = torch.cat([transform._scale(ramp) for _ in range(500)]).flatten(1)
    filled, span = (blocks > 0).float().mean(1), blocks.amax(1) - blocks.amin(1)
    assert (filled < 1).float().mean().item() == pytest.approx(
        0.9 * (1 - 1 / 1.9) / (1.9 - 1 / 1.9), abs=0.06
    )
    assert [filled.min() ** 0.5, span.min()] == pytest.approx([1 / 1.9, 1 / 1.9], abs=0.02)


def test_s4st_flips_a_fifth_of_the_time_and_has_a_gradient_on_grey():
    images = toys.random_images(1, 8)
    images[..., :2, :] = torch.tensor([0, 0.5, 1, 1]).repeat(2)
    copies = [T.FlipOrJitter()(images.requires_grad_(), 0) for _ in range(300)]
    flips = [sum(torch.equal(copy, images.flip(axis)) for copy in copies) for axis in (2, 3)]
    assert flips == pytest.approx([30, 30], abs=12)
    assert torch.autograd.grad(torch.stack(copies).square().sum(), images)[0].isfinite().all()


def test_si_dim_halves_the_brightness_and_draws_for_each_copy():
    transform = preset("si-dim").transform
    copies = [transform(WHITE, copy) for copy in range(transform.copies)]
    assert [copy.max().item() for copy in copies] == pytest.approx([1, 1 / 2, 1 / 4, 1 / 8, 1 / 16])
    assert len({round((copy.mean() / copy.max()).item(), 4) for copy in copies}) > 1


def test_a_chain_makes_every_combination():
    chain = T.Chain([T.Scale(2), T.Admix(1, 2.0), T.Scale(3)])
    values = sorted(chain(WHITE, copy).max().item() for copy in range(chain.copies))
    assert values == [3 / 8, 3 / 4, 3 / 4, 3 / 2, 3 / 2, 3]


def sia_with(operation, amounts=None, **settings):
    """A copy of `NUMBERED` whose blocks all take this operation."""
    transform = T.BlockOperations(**settings)
    down, across, operations, drawn, seeds = transform.draw(NUMBERED, [0])
    draws = down, across, torch.full_like(operations, operation), drawn if amounts is None else amounts, seeds
    return transform.apply(NUMBERED[None], draws)[0]


def test_sia_operates_on_nine_blocks_in_place():
    for _ in range(20):
        numbers = (sia_with(DIM, torch.arange(9.0).view(1, 3, 3)) / NUMBERED).round()[0, 0]
        assert numbers.unique().tolist() == list(range(9))
        assert torch.equal(numbers, numbers[:, :1] + numbers[:1])
        assert numbers.diff(dim=0).min() == numbers.diff(dim=1).min() == 0


def test_sia_has_five_operations_that_move_pixels_and_two_that_change_them():
    *moved, dimmed, noisy = (sia_with(operation, strips=1) for operation in OPERATIONS)
    assert len({tuple(one.flatten().tolist()) for one in (NUMBERED, *moved)}) == 6
    assert all(torch.equal(one.unique(), NUMBERED.unique()) for one in moved)
    assert (dimmed / NUMBERED).std() < 1e-6 < 1 - dimmed.max()
    assert 15 < 255 * (noisy - NUMBERED).abs().max() <= 16.001


def test_bsr_without_rotation_permutes_at_most_nine_blocks():
    shuffled = T.BlockShuffle(degrees=0)(NUMBERED, 0)
    assert torch.equal(shuffled.unique(), NUMBERED.unique())
    assert 3 < len(((shuffled - NUMBERED) * 24 * 30).round().unique()) <= 9


def test_bsr_rotates_strips_and_loses_their_corners():
    transform = preset("bsr").transform
    kept = torch.stack([transform(WHITE, copy).mean() for copy in range(20)])
    assert 0.7 < kept.mean() < 0.95


def test_rotation_halves_and_zoom_ends_at_the_whole_image():
    images = toys.random_images()
    torch.testing.assert_close(T.Rotate(180)(images, 1), images.rot90(1, (2, 3)), atol=1e-4, rtol=0)
    torch.testing.assert_close(T.Zoom(0.5)(images, 4), images)
    assert T.Zoom(0, copies=2)(images, 0)[0, 0, 0, 0] == images[0, 0, 8, 8]


def test_a_shift_of_half_a_pixel_averages_four_neighbours():
    images = toys.random_images()
    expected = torch.nn.functional.avg_pool2d(images, 2, 1)
    torch.testing.assert_close(T.Shift(0.5)(images, 4)[..., 1:, 1:], expected)


def test_masks_remove_their_share_and_rescale_nothing():
    assert T.MaskCell(4)(WHITE, 0).mean() == 15 / 16
    dropped = T.Dropout([0.1, 0.4])(WHITE, 1)
    assert (dropped.max(), dropped.mean().item()) == (1, pytest.approx(0.6, abs=0.02))


def test_admix_adds_another_image_without_its_gradient():
    images = toys.random_images().requires_grad_()
    mixed = T.Admix(share=0.4)(images, 0)
    torch.testing.assert_close(mixed, images + 0.4 * images.flip(0))
    assert (torch.autograd.grad(mixed.sum(), images)[0] == 1).all()


def test_spectrum_scales_each_dct_coefficient_within_its_spread():
    images = toys.random_images()[..., :20]
    before, after = (dctn(one.numpy(), axes=(2, 3)) for one in (images, T.Spectrum(0.3, 0)(images, 0)))
    factors = (after / before)[np.abs(before) > 1]
    assert (factors.min(), factors.max()) == pytest.approx((0.7, 1.3), abs=0.01)


def test_s4st_draws_each_change_of_colour_over_its_published_range(monkeypatch):
    factors = {"contrast": [], "brightness": [], "saturation": [], "hue": []}
    for name, drawn in factors.items():
        monkeypatch.setattr(
            vision, f"adjust_{name}", lambda images, factor, drawn=drawn: drawn.append(factor)
        )
    torch.manual_seed(0)
    for _ in range(1000):
        T.FlipOrJitter()(WHITE, 0)
    for name, drawn in factors.items():
        assert len(drawn) == pytest.approx(200, abs=45)
        assert (min(drawn), max(drawn)) == pytest.approx((-0.5, 0.5) if name == "hue" else (0, 2), abs=0.06)
