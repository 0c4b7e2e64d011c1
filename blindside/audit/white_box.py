"""The one attack of an audit that sees the victim: the control that shows what access to it would add."""

import torch
from torch import Tensor

from blindside.attacks import Iterative, Task
from blindside.attacks.updates import Momentum
from blindside.core.precision import float32
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import CrossEntropy, Goal


class WhiteBox(Iterative):
    """PGD, in the precision that the victim is scored in."""

    def __init__(self) -> None:
        super().__init__(
            "pgd",
            None,
            CrossEntropy(),
            update=Momentum(0),
            step_size=0.25,
            random_start=True,
            white_box=True,
        )

    def perturb(self, images: Tensor, task: Task) -> Tensor:
        with float32(images.device.type):
            return super().perturb(images, task)


@torch.enable_grad()
def has_gradients(victim: Classifier, images: Tensor) -> bool:
    images = images.clone().requires_grad_()
    goal = Goal(images.new_zeros(len(images), dtype=torch.long))
    try:
        with float32(images.device.type):
            (gradient,) = torch.autograd.grad(CrossEntropy().bind(victim, images, goal)(images).sum(), images)
    except (InputError, RuntimeError):  # ONNX, quantised layers, a detour through NumPy
        return False
    return bool(gradient.isfinite().all() and gradient.any())
