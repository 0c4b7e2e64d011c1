"""What is particular to our own attack."""

import pytest
import torch
from torch import nn

from blindside.attacks import Iterative, Task
from blindside.attacks.updates import GaussianSmoothing, GreySmoothing, Momentum
from blindside.models import Classifier, load_classifier
from blindside.models.ensemble import Ensemble
from blindside.objectives import Goal, Lead, Objective
from tests import toys
from tests.attacks.presets import EPS, preset, staged, task_for


class Pushes(Objective):
    """Pushes every pixel up or down, as listed for each step."""

    def __init__(self, directions):
        self.directions = directions

    def bind(self, model, clean, goal):
        directions = iter(self.directions)
        return lambda images: -next(directions) * images.sum((1, 2, 3))


def path(directions, start=0.5, **settings):
    """A pixel's change after each step, as a share of the budget."""
    attack = Iterative(objective=Pushes(directions), update=Momentum(0), steps=len(directions), **settings)
    changes = []

    def note(step, images):
        changes.append((images.flatten()[0].item() - start) / EPS)

    attack(torch.full((1, 3, 4, 4), start), Task(EPS, staged(), Goal(torch.tensor([0])), after_step=note))
    return pytest.approx(changes, abs=1e-4)


def test_steps_shorten_evenly():
    assert path([1, -1, 1, -1], step_size=0.8, last_step_size=0.2) == [0.8, 0.2, 0.6, 0.4]


def test_a_pixel_stays_at_the_edge_until_its_overshoot_is_spent():
    pushes = [1, 1, 1, 1, 1, -1, -1]
    assert path(pushes, step_size=0.5) == [0.5, 1, 1, 1, 1, 0.5, 0]
    assert path(pushes, step_size=0.5, overshoot=0.75) == [0.5, 1, 1, 1, 1, 1, 0.75]
    assert path([1, -1, -1], start=1.0, step_size=0.5, overshoot=1) == [0, 0, -0.5]


def test_short_last_steps_count_towards_the_warning():
    with pytest.warns(UserWarning, match="only 90%"):
        Iterative(steps=3, step_size=0.5, last_step_size=0.1)


def test_grey_smoothing_keeps_brightness_and_shrinks_hue():
    gradient = torch.randn(2, 3, 9, 9, generator=torch.Generator().manual_seed(0))
    plain, greyed = GaussianSmoothing(5)(gradient), GreySmoothing(5, 0.75)(gradient)
    torch.testing.assert_close(greyed.mean(1), plain.mean(1))
    torch.testing.assert_close(greyed[:, 0] - greyed[:, 1], (plain[:, 0] - plain[:, 1]) / 4)


def lead_gradient(logits, targeted=True):
    """The loss's gradient at these logits, for class 0."""
    images = logits.view(1, 3, 1, -1).clone().requires_grad_()
    loss = Lead(0.5).bind(Classifier(nn.Flatten()), images, Goal(torch.tensor([0]), targeted))
    return torch.autograd.grad(loss(images).sum(), images)[0].flatten()


def test_the_lead_presses_the_strongest_rival_hardest_at_any_scale_of_logits():
    logits = torch.tensor([2.0, 5, 1, 0, -3, 0.5])
    gradient = lead_gradient(logits)
    assert gradient.argsort().tolist() == [0, 4, 3, 5, 2, 1]
    torch.testing.assert_close(lead_gradient(100 * logits + 7), gradient)
    torch.testing.assert_close(lead_gradient(logits, targeted=False), -gradient)
    assert lead_gradient(torch.zeros(6))[0] < 0


@pytest.mark.parametrize("targeted", [False, True])
def test_each_step_is_one_pass_of_the_next_member_of_any_kind(clips, targeted):
    members = [staged(), load_classifier(clips["vit"], toys.CLASSES), staged(1)]
    model, images, passes = Ensemble(members).freeze(), toys.random_images(), []
    task = task_for(model, images, targeted)
    for number, member in enumerate(members):
        member.register_forward_pre_hook(lambda _, inputs, number=number: passes.append(number))
    adversarial = preset("blindside", steps=7)(images, task)
    assert passes == [0, 1, 2, 0, 1, 2, 0]
    loss = Lead().bind(model, images, task.goal)
    assert (loss(adversarial) < loss(images)).all()
