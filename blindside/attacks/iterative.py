"""The one iterative loop. The packaged attacks are settings of its four parts."""

import warnings

import torch
from torch import Tensor

from blindside.attacks.base import Attack, Task
from blindside.attacks.enlarged import at_any_size
from blindside.attacks.gradients import Probe, Sampler
from blindside.attacks.updates import Momentum, Smoothing, Update
from blindside.core.pixels import project
from blindside.core.precision import float32
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import CrossEntropy, Objective


class Iterative(Attack):
    """Signed steps down the gradient of an objective. With the default parts, this is MIM.

    Args:
        name: The `attack` column.
        transform: The copies that the gradient is averaged over. By default, the images themselves.
        objective: What to minimise. By default, cross-entropy.
        smoothing: Applied to each step's gradient.
        update: How gradients add up over the steps. By default, momentum with a decay of 1.
        steps: The number of steps.
        step_size: The length of a step, as a share of the budget.
        random_start: Start anywhere within the budget, instead of at the clean image.
        white_box: Given no surrogate, attack each victim itself.
        chunk: The most images in one pass, unless the batch is larger. It sets the memory.
    """

    name = "iterative"
    steps: int

    def __init__(
        self,
        name: str = "iterative",
        transform: Sampler | None = None,
        objective: Objective | None = None,
        smoothing: Smoothing | None = None,
        update: Update | None = None,
        steps: int = 10,
        step_size: float = 0.1,
        random_start: bool = False,
        white_box: bool = False,
        chunk: int = 32,
    ) -> None:
        require_schedule(steps, step_size)
        if not name:
            raise InputError("the attack's name cannot be empty")
        if chunk < 1:
            raise InputError(f"chunk must be at least 1; got {chunk}")
        self.name, self.white_box = name, white_box
        self.transform, self.objective = transform, objective or CrossEntropy()
        self.smoothing, self.update = smoothing, update or Momentum()
        self.steps, self.step_size, self.random_start, self.chunk = steps, step_size, random_start, chunk
        self.uses_labels = self.objective.uses_labels

    def check(self, surrogate: Classifier, targeted: bool) -> None:
        self.objective.check(surrogate, targeted)

    @torch.no_grad()
    def perturb(self, images: Tensor, task: Task) -> Tensor:
        surrogate, goal = self.require_surrogate(task)
        loss = at_any_size(surrogate, images, self.objective.bind(surrogate, images, goal))
        probe = Probe(loss, images, self.chunk, task.eps)
        gradient_at = self.transform.bind(probe) if self.transform else lambda point: probe(point)[1]
        adversarial = random_start_point(images, task.eps) if self.random_start else images
        velocity = torch.zeros_like(images)
        for step in range(1, self.steps + 1):
            gradient = gradient_at(adversarial)
            with float32(images.device.type):
                velocity = self.update(self.smoothing(gradient) if self.smoothing else gradient, velocity)
            adversarial = descend(adversarial, velocity, self.step_size, images, task.eps)
            task.after_step(step, adversarial)
        return adversarial


def descend(adversarial: Tensor, gradient: Tensor, step_size: float, clean: Tensor, eps: float) -> Tensor:
    """One signed step, kept within the budget. NaN spreads, where `sign` would hide it as a step of 0."""
    direction = torch.where(gradient.isnan(), gradient, gradient.sign())
    return project(adversarial - step_size * eps * direction, clean, eps)


def random_start_point(clean: Tensor, eps: float) -> Tensor:
    """A uniformly random point within the budget."""
    return project(clean + torch.empty_like(clean).uniform_(-eps, eps), clean, eps)


def require_schedule(steps: int, step_size: float) -> None:
    if steps < 1:
        raise InputError(f"steps must be at least 1; got {steps}")
    if not 0 < step_size <= 2:
        raise InputError(f"step_size is a share of the budget, above 0 and at most 2; got {step_size}")
    if steps * step_size < 0.99:
        warnings.warn(
            f"{steps} steps of {step_size:g} cover only {steps * step_size:.0%} of the budget, which makes "
            f"a weak attack: set step_size to {1 / steps:.3g} or more",
            stacklevel=3,
        )
