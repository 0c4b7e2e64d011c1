"""CWA, the common weakness attack (Chen et al., ICLR 2024). It has an inner loop over an ensemble."""

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.attacks.base import Attack, Task
from blindside.attacks.gradients import Probe, unit_mean
from blindside.attacks.iterative import descend, random_start_point, require_schedule
from blindside.core.pixels import project
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import CrossEntropy


class CommonWeakness(Attack):
    """Seeks a flat minimum that is close to every member's own. Step sizes are shares of the budget.

    Args:
        steps: The number of outer steps.
        step_size: The length of an outer step.
        reverse_step_size: The length of the step uphill that comes first, which rewards flatness.
        inner_step_size: The L2 length of the step on each member. The default is 250 at a budget of 16/255.
        random_start: Start anywhere within the budget, instead of at the clean image.
    """

    name = "cwa"
    steps: int

    def __init__(
        self,
        steps: int = 10,
        step_size: float = 0.2,
        reverse_step_size: float = 1 / 15,
        inner_step_size: float = 250 * 255 / 16,
        random_start: bool = True,
    ) -> None:
        require_schedule(steps, step_size)
        if reverse_step_size < 0 or inner_step_size <= 0:
            raise InputError(
                "reverse_step_size must be at least 0 and inner_step_size above 0; "
                f"got {reverse_step_size} and {inner_step_size}"
            )
        self.steps, self.step_size, self.random_start = steps, step_size, random_start
        self.reverse_step_size, self.inner_step_size = reverse_step_size, inner_step_size

    def check(self, surrogate: Classifier, targeted: bool) -> None:
        if len(surrogate.members) < 2:
            raise InputError("attack cwa needs an ensemble: write `model.surrogate '[SPEC, SPEC]'`")

    @torch.no_grad()
    def perturb(self, images: Tensor, task: Task) -> Tensor:
        surrogate, goal = self.require_surrogate(task)
        eps = task.eps
        fused = Probe(CrossEntropy().bind(surrogate, images, goal), images)
        members = [Probe(CrossEntropy().bind(member, images, goal), images) for member in surrogate.members]
        adversarial = random_start_point(images, eps) if self.random_start else images
        inner, outer = torch.zeros_like(images), torch.zeros_like(images)
        for step in range(1, self.steps + 1):
            inner_point = descend(adversarial, -fused(adversarial)[1], self.reverse_step_size, images, eps)
            for member in members:
                # Through the mean first: the squares of a confident member's gradient would underflow.
                inner += F.normalize(unit_mean(member(inner_point)[1]), dim=(1, 2, 3))  # type: ignore[arg-type]
                inner_point = project(inner_point - self.inner_step_size * eps * inner, images, eps)
            outer += unit_mean(adversarial - inner_point)
            adversarial = descend(adversarial, outer, self.step_size, images, eps)
            task.after_step(step, adversarial)
        return adversarial
