"""An objective whose gradient passes smoothly through the surrogate's ReLUs."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.wrapper import Wrapper

# Each spelling, and whether it works in place. An exported graph calls aten's.
RELUS: dict[Callable[..., Any], bool] = {
    **dict.fromkeys([F.relu, torch.relu, Tensor.relu, torch.ops.aten.relu.default], False),
    **dict.fromkeys([torch.relu_, Tensor.relu_, torch.ops.aten.relu_.default], True),
}


class Softened(Wrapper):
    """The same loss, but each ReLU has a sigmoid for its slope, so a unit that is nearly on gives a gradient.

    The true gradient only strengthens the features that an image already has, and a target needs new ones.
    Other activations, such as GELU and ReLU6, are left as they are.

    Args:
        objective: The loss; cross-entropy by default.
        softness: The sigmoid's scale, as a share of the root mean square of that layer's input for the image.
            0 gives the true gradient.
    """

    def __init__(self, objective: Objective | None = None, softness: float = 0.3) -> None:
        if not 0 <= softness < math.inf:
            raise InputError(f"softness must be 0 or more; got {softness}")
        super().__init__(objective)
        self.softness = softness

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        plain = self.objective.bind(model, clean, goal)

        def loss(adversarial: Tensor) -> Tensor:
            with SlopedReLUs(self._slope):
                return plain(adversarial)

        return loss if self.softness else plain

    def _slope(self, features: Tensor) -> Tensor:
        power = features.float().square().mean(tuple(range(1, features.dim())), keepdim=True)
        sharpness = (self.softness**2 * power + 1e-8).rsqrt().to(features.dtype)
        return (features * sharpness).sigmoid_()


class SlopedReLUs(TorchFunctionMode):
    """Within it, a ReLU is differentiated as if its slope were `slope` of its input, unless that is None."""

    def __init__(self, slope: Callable[[Tensor], Tensor] | None) -> None:
        self.slope = slope

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self.slope and func in RELUS and args and args[0].requires_grad:
            inplace = kwargs.get("inplace", RELUS[func])
            if inplace and torch.compiler.is_compiling():  # `mark_dirty` would end the compiled graph here
                return args[0].copy_(_SoftReLU.apply(args[0].clone(), False, self.slope))
            return _SoftReLU.apply(args[0], inplace, self.slope)
        return func(*args, **kwargs)


class _SoftReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, inplace: bool, slope: Callable[[Tensor], Tensor]) -> Tensor:
        ctx.save_for_backward(slope(features))
        if inplace:
            ctx.mark_dirty(features)
        return F.relu(features, inplace)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient * ctx.saved_tensors[0], None, None
