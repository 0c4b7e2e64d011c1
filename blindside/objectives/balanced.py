"""An objective on each model of an ensemble, with equal say for each."""

import torch
from torch import Tensor

from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.logits import CrossEntropy


class Balanced(Objective):
    """Each member's gradient is scaled to one size, image by image, before they are added.

    Averaging logits leaves the attack to whichever member has the steepest gradient, and it then misses the
    victims that resemble the others.

    Args:
        objective: The loss on each member; cross-entropy by default.
    """

    def __init__(self, objective: Objective | None = None) -> None:
        self.objective = objective or CrossEntropy()
        self.uses_labels = self.objective.uses_labels

    def check(self, model: Classifier, targeted: bool) -> None:
        for member in model.members:
            self.objective.check(member, targeted)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        losses = [self.objective.bind(member, clean, goal) for member in model.members]
        return lambda adversarial: torch.stack([_levelled(loss, adversarial) for loss in losses]).mean(0)


def _levelled(loss: Loss, images: Tensor) -> Tensor:
    """The same losses, each with a gradient of unit length. Any later factor on a loss still applies."""
    images, factors = images.view_as(images), list[Tensor]()

    def rescale(gradient: Tensor) -> Tensor:
        # Through its peak first: a confident model's gradient is too small to square.
        gradient = gradient / gradient.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-36)
        length = gradient.square().sum((1, 2, 3), keepdim=True).sqrt().clamp_min(1e-12)
        return gradient / length * factors.pop().abs().view(-1, 1, 1, 1)

    losses = loss(images)
    if images.requires_grad and losses.requires_grad:
        losses.register_hook(factors.append)
        images.register_hook(rescale)
    return losses
