"""An attack with its surrogate and budget, to call on tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from blindside.attacks.base import Attack, Task
from blindside.attacks.generative import GeneratorAttack
from blindside.attacks.labels import (
    GivenTargets,
    class_indices,
    generator_goal,
    targeted_goal,
    untargeted_goal,
)
from blindside.core.budget import levels
from blindside.core.pixels import require_pixels
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.probe import probe
from blindside.objectives import Goal


class BoundAttack:
    """What `blindside.load_attack` returns.

    Attributes:
        attack: The method.
        surrogate: Its own copy of the model that it crafts on, if it has one.
        eps: The budget, as a share of the pixel range.
    """

    def __init__(self, attack: Attack, surrogate: Classifier | None, eps: float) -> None:
        self.attack, self.surrogate, self.eps = attack, surrogate, eps

    def __repr__(self) -> str:
        on = f" on {self.surrogate.spec}" if self.surrogate else ""
        return f"<attack {self.attack.name}{on}, eps {levels(self.eps)}/255>"

    def __call__(
        self,
        images: Tensor,
        labels: Tensor | Sequence[int] | None = None,
        *,
        targets: GivenTargets | None = None,
    ) -> Tensor:
        """Craft adversarial images, on the images' device and with torch's random stream.

        Args:
            images: N x 3 x H x W in [0, 1], not normalised.
            labels: Each image's class, as an index into the surrogate's outputs. An untargeted attack pushes
                away from it, or without labels from the surrogate's own prediction.
            targets: Makes the attack targeted: one class by name or index, or an index for each image.

        Returns:
            Float32 images of whole 8-bit levels, within the budget.
        """
        require_pixels(images)
        if isinstance(self.attack, GeneratorAttack):
            own = self.attack.generator.targets
            if own and targets is None and len(own.indices) > 1:
                raise InputError(f"this generator is targeted: give targets= one of {own}")
            goal = generator_goal(self.attack.generator, images, targets)
        elif self.surrogate and self.attack.needs_surrogate:
            with torch.inference_mode(False):  # or its weights could no longer be differentiated through
                self.surrogate.to(images.device)
            if not all(member.reader.width for member in self.surrogate.members):  # it has never run
                probe(self.surrogate, (images.shape[2], images.shape[3]))
            goal = self._surrogate_goal(self.surrogate, images.float(), labels, targets)
        else:
            goal = None
        return self.attack(images, Task(self.eps, self.surrogate, goal))

    def _surrogate_goal(
        self,
        surrogate: Classifier,
        images: Tensor,
        labels: Tensor | Sequence[int] | None,
        targets: GivenTargets | None,
    ) -> Goal:
        if targets is None and (labels is None or not self.attack.uses_labels):
            return untargeted_goal("predicted", surrogate, images, images.new_empty(0))
        classes = surrogate.output_names(min(images.shape[2:]))
        if targets is not None:
            return targeted_goal(targets, classes, images)
        assert labels is not None
        return Goal(class_indices(labels, len(classes), images))
