"""The loop, its gradients and its updates."""

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn
from torchattack import MIFGSM

from blindside.attacks import Iterative, Task
from blindside.attacks.gradients import Probe
from blindside.attacks.transforms import Scale, Transform
from blindside.core.pixels import deliver
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import CrossEntropy, Goal
from tests import toys
from tests.attacks.presets import EPS, NAMES, preset, quick, staged, task_for


@pytest.mark.parametrize("targeted", [False, True])
def test_mim_matches_torchattack(targeted):
    model, images = staged(), toys.random_images(4)
    task = task_for(model, images, targeted)
    peer = MIFGSM(model, lambda pixels: pixels, torch.device("cpu"), eps=EPS, targeted=targeted)
    theirs = deliver(peer(images, task.goal.labels).detach(), images, EPS)
    assert (preset("mim")(images, task) == theirs).float().mean() > 0.999


@pytest.mark.parametrize("name", ["si-dim", "sia", "bsr", "decowa", "l2t", "mef", "ops"])
def test_chunking_bounds_the_pass_and_keeps_the_gradient(name):
    model, images, sizes = staged(), toys.random_images(2, 16), []
    loss = CrossEntropy().bind(model, images, task_for(model, images).goal)
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    gradients = []
    for chunk, largest in ((1, 2), (7, 6), (1000, None)):
        torch.manual_seed(0)
        sizes.clear()
        gradients.append(quick(name).transform.bind(Probe(loss, images, chunk, EPS))(images))
        assert max(sizes) == largest or (largest is None and max(sizes) >= 10)
    for gradient in gradients[1:]:
        torch.testing.assert_close(gradient, gradients[0], rtol=1e-3, atol=1e-8)


def test_the_gradient_is_that_of_the_mean_loss_over_the_scaled_copies():
    images = toys.random_images()
    loss, gradient = Probe(lambda batch: batch.square().sum((1, 2, 3)), images, 4)(images, Scale(3), 3)
    share = (1 + 1 / 4 + 1 / 16) / 3
    torch.testing.assert_close(loss, share * images.square().sum() / 2)
    torch.testing.assert_close(gradient, share * images)


def test_float16_keeps_faint_and_steep_gradients_in_one_batch():
    model, images = staged(), toys.random_images(3, 16)
    weights = torch.tensor([1e-12, 1.0, 1e6])
    probe = Probe(lambda batch: weights * model(batch)[:, 0], images)
    _, exact = probe(images)
    with torch.autocast("cpu", torch.float16):
        _, half = probe(images)
    for own, expected in zip(half.double(), exact.double(), strict=True):
        assert (own - expected).norm() < 0.1 * expected.norm()


def test_transforms_run_in_float32_under_autocast():
    class Blend(Transform):
        def __call__(self, images, copy):
            return images @ torch.full((16, 16), 1 / 17)

    images = toys.random_images(1, 16)
    probe = Probe(lambda batch: batch.square().sum((1, 2, 3)), images)
    with torch.autocast("cpu", torch.bfloat16):
        _, mixed = probe(images, Blend())
    assert torch.equal(mixed, probe(images, Blend())[1])


@pytest.mark.parametrize(("name", "size"), [("ti-mim", 15), ("ti-dim", 15), ("logit", 5), ("su", 5)])
def test_ti_spreads_an_impulse_into_the_published_kernel(name, size):
    impulse, density = torch.zeros(1, 3, size, size), norm.pdf(np.linspace(-3, 3, size))
    impulse[0, 1, size // 2, size // 2] = 1
    spread = preset(name).smoothing(impulse)[0]
    np.testing.assert_allclose(spread[1], np.outer(density, density) / density.sum() ** 2, atol=1e-7)
    assert not spread[[0, 2]].any()


@pytest.mark.parametrize(
    ("name", "expected"), [("mim", [2, 2]), ("logit", [4, 0.5 + 1]), ("pgd", [1, 1]), ("ags", [1, 1])]
)
def test_momentum_is_normalised_for_each_image_unless_the_method_says_otherwise(name, expected):
    gradient = torch.tensor([3, 0.5]).view(2, 1, 1, 1)
    assert preset(name).update(gradient, torch.ones_like(gradient)).flatten().tolist() == expected


@pytest.mark.parametrize(("name", "levels"), [("mim", 1.6), ("logit", 2), ("ilpd", 1)])
def test_steps_are_the_published_length_and_scale_with_the_budget(name, levels):
    model, images = staged(), toys.random_images()
    for scale in (1, 0.25):
        moved = preset(name, steps=1).perturb(images, task_for(model, images, eps=scale * EPS)) - images
        assert 255 * moved.abs().max().item() == pytest.approx(scale * levels, abs=1e-3)


def test_saturated_pixels_still_move():
    white = torch.ones(1, 3, 8, 8)
    task = Task(EPS, Classifier(toys.Tint()).freeze(), Goal(torch.tensor([0]), targeted=True))
    assert (Iterative()(white, task)[0, :, 0, 0] * 255).round().tolist() == [239, 239, 255]


def test_a_gradient_of_zero_is_no_step_and_nan_is_an_error():
    images, goal = toys.random_images(), Goal(torch.tensor([0, 1]))
    assert torch.equal(Iterative()(images, Task(EPS, Classifier(toys.Tint(0.0)), goal)), images)
    with pytest.raises(InputError, match="NaN"):
        Iterative()(images, Task(EPS, Classifier(toys.Tint(torch.nan)), goal))


def test_a_task_without_a_goal_is_refused():
    with pytest.raises(InputError, match="needs a task with a surrogate and a goal"):
        Iterative()(toys.random_images(), Task(EPS, Classifier(nn.Identity())))


def test_the_presets_have_the_published_schedules():
    long = {
        "logit": (300, 2),
        "su": (300, 2),
        "ilpd": (100, 1),
        "ags": (300, 1),
        "cwa": (10, 3.2),
        "pgd": (20, 2),
        "rdi": (300, 2),
        "cfm": (299, 2),
        "ftm": (299, 2),
        "s4st": (900, 2),
        "dem": (10, 16),
        "mef": (20, 1.6),
        "blindside": (40, 8),
    }
    for name in NAMES:
        assert (preset(name).steps, 16 * preset(name).step_size) == pytest.approx(
            long.get(name, (10, 1.6))
        ), name
