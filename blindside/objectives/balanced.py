"""An objective on each model of an ensemble, with equal say for each."""

import math

import torch
from torch import Tensor

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.logits import CrossEntropy


class Balanced(Objective):
    """Each member's gradient is scaled to one size, image by image, before they are added.

    Averaging logits leaves the attack to whichever member has the steepest gradient, and it then misses the
    victims that resemble the others.

    Args:
        objective: The loss on every member, or a list with one for each; cross-entropy by default.
        weights: The relative length of each member's gradient; all equal by default.
    """

    def __init__(
        self, objective: Objective | list[Objective] | None = None, weights: list[float] | None = None
    ) -> None:
        if weights is not None and not (all(0 <= weight < math.inf for weight in weights) and any(weights)):
            raise InputError(f"weights must be 0 or more, and not all 0; got {weights}")
        self.objective, self.weights = objective or CrossEntropy(), weights
        listed = self.objective if isinstance(self.objective, list) else [self.objective]
        self.uses_labels = any(one.uses_labels for one in listed)

    def check(self, model: Classifier, targeted: bool) -> None:
        for member, objective, _ in self._parts(model):
            objective.check(member, targeted)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        parts = self._parts(model)
        losses = [(weight, one.bind(member, clean, goal)) for member, one, weight in parts if weight]

        def loss(images: Tensor) -> Tensor:
            return torch.stack([weight * _with_unit_gradient(one, images) for weight, one in losses]).mean(0)

        return loss

    def _parts(self, model: Classifier) -> list[tuple[Classifier, Objective, float]]:
        count = len(model.members)
        objectives = self.objective if isinstance(self.objective, list) else [self.objective] * count
        weights = self.weights or [1.0] * count
        for name, listed in {"losses": len(objectives), "weights": len(weights)}.items():
            if listed != count:
                raise InputError(
                    f"the objective has {listed} {name}, one for each surrogate, and was given {count}: "
                    "list the surrogates in its order, as `model.surrogate '[SPEC, SPEC]'`"
                )
        return list(zip(model.members, objectives, weights, strict=True))


def _with_unit_gradient(loss: Loss, images: Tensor) -> Tensor:
    """The same losses, each with a gradient of unit length. Any later factor on a loss still applies."""
    images = images.view_as(images)  # so that the hook sees this loss's gradient alone
    factors: list[Tensor] = []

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
