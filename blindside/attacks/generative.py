"""A trained generator as an attack."""

from collections.abc import Sequence

import torch
from torch import Tensor

from blindside.attacks.base import Attack, Task
from blindside.core.classes import find_class
from blindside.models import Generator
from blindside.models.speedups import speed_up
from blindside.objectives import Goal


class GeneratorAttack(Attack):
    """One forward pass. `classes` names a goal's labels where they are not the generator's own indices."""

    name = "generator"
    needs_surrogate = False
    uses_labels = False

    def __init__(self, generator: Generator, classes: Sequence[str] = ()) -> None:
        self.generator = speed_up(generator)
        self.classes = classes

    def perturb(self, images: Tensor, task: Task) -> Tensor:
        return images + self.perturbation(images, task.goal, task.eps)

    @torch.no_grad()
    def perturbation(self, images: Tensor, goal: Goal | None, eps: float) -> Tensor:
        """What the generator, in evaluation mode, adds to N x 3 x H x W images."""
        targets = goal.labels if goal and goal.targeted else None
        if targets is not None and self.classes and (own := self.generator.targets):
            labels, position = targets.unique(return_inverse=True)
            indices = [find_class(own.classes, f"name:{self.classes[label]}") for label in labels.tolist()]
            targets = targets.new_tensor(indices)[position]
        was_training = self.generator.training
        try:
            return self.generator.to(images.device).eval()(images, targets, eps)
        finally:
            self.generator.train(was_training)
