"""The one iterative loop. The packaged attacks are settings of its four parts."""

import warnings

import numpy as np
import torch
from torch import Tensor

from blindside.attacks.base import Attack, Task
from blindside.attacks.chunks import default_chunk
from blindside.attacks.enlarged import at_any_size
from blindside.attacks.gradients import Probe, Sampler
from blindside.attacks.updates import Momentum, Smoothing, Update
from blindside.core.pixels import bounds, project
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
        chunk: The most images in one pass, unless the batch is larger. It sets the memory. By default
            32 on a CPU, and on a GPU what its memory allows at the images' size.
        last_step_size: If given, the steps change evenly from `step_size` to this.
        overshoot: How far past the budget's edge a pixel's steps may add up, as a share of the budget. The
            pixel itself stays at the edge, and a few steps the other way no longer undo many that agreed.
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
        chunk: int | None = None,
        last_step_size: float | None = None,
        overshoot: float | None = None,
    ) -> None:
        require_schedule(steps, step_size, last_step_size)
        if overshoot is not None and not overshoot >= 0:
            raise InputError(f"overshoot must be 0 or more; got {overshoot}")
        if not name:
            raise InputError("the attack's name cannot be empty")
        if chunk is not None and chunk < 1:
            raise InputError(f"chunk must be at least 1; got {chunk}")
        self.name, self.white_box = name, white_box
        self.transform, self.objective = transform, objective or CrossEntropy()
        self.smoothing, self.update = smoothing, update or Momentum()
        self.steps, self.step_size, self.random_start, self.chunk = steps, step_size, random_start, chunk
        self.last_step_size, self.overshoot = last_step_size, overshoot
        self.uses_labels = self.objective.uses_labels

    def check(self, surrogate: Classifier, targeted: bool) -> None:
        self.objective.check(surrogate, targeted)

    @torch.no_grad()
    def perturb(self, images: Tensor, task: Task) -> Tensor:
        surrogate, goal = self.require_surrogate(task)
        loss = at_any_size(surrogate, images, self.objective.bind(surrogate, images, goal))
        probe = Probe(loss, images, self.chunk or default_chunk(surrogate, images), task.eps)
        gradient_at = self.transform.bind(probe) if self.transform else lambda point: probe(point)[1]
        adversarial = random_start_point(images, task.eps) if self.random_start else images
        velocity, pushed, (lowest, highest) = torch.zeros_like(images), adversarial, bounds(images, task.eps)
        reach = (self.overshoot or 0) * task.eps
        farthest = (lowest - reach, highest + reach) if reach else (lowest, highest)
        sizes = np.linspace(self.step_size, self.last_step_size or self.step_size, self.steps).tolist()
        for step, size in enumerate(sizes, 1):
            gradient = gradient_at(adversarial)
            with float32(images.device.type):
                velocity = self.update(self.smoothing(gradient) if self.smoothing else gradient, velocity)
            pushed = pushed.add(_sign(velocity), alpha=-size * task.eps).clamp_(*farthest)
            adversarial = pushed.clamp(lowest, highest) if reach else pushed
            task.after_step(step, adversarial)
        return adversarial


def descend(adversarial: Tensor, gradient: Tensor, step_size: float, clean: Tensor, eps: float) -> Tensor:
    """One signed step, kept within the budget."""
    return project(adversarial.add(_sign(gradient), alpha=-step_size * eps), clean, eps)


def _sign(gradient: Tensor) -> Tensor:
    """NaN spreads, where torch's own would hide it as a step of 0."""
    return torch.where(gradient.isnan(), gradient, gradient.sign())


def random_start_point(clean: Tensor, eps: float) -> Tensor:
    """A uniformly random point within the budget."""
    return project(clean + torch.empty_like(clean).uniform_(-eps, eps), clean, eps)


def require_schedule(steps: int, step_size: float, last_step_size: float | None = None) -> None:
    if steps < 1:
        raise InputError(f"steps must be at least 1; got {steps}")
    for name, size in {"step_size": step_size, "last_step_size": last_step_size}.items():
        if size is not None and not 0 < size <= 2:
            raise InputError(f"{name} is a share of the budget, above 0 and at most 2; got {size}")
    mean = np.linspace(step_size, last_step_size or step_size, steps).mean()
    if steps * mean < 0.99:
        names = "step_size and last_step_size" if last_step_size else "step_size"
        warnings.warn(
            f"{steps} steps of {mean:g} cover only {steps * mean:.0%} of the budget, which makes "
            f"a weak attack: set {names} to {1 / steps:.3g} or more",
            stacklevel=3,
        )
