"""Differentiating one term of a loss early, so that its activations are freed before the next is computed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Differentiated(NamedTuple):
    """A scalar without its graph, and the gradient of `scale` times it for each of some weights."""

    loss: Tensor
    scale: Tensor
    gradients: Sequence[Tensor | None]

    def attach(self, weights: Sequence[Tensor]) -> Tensor:
        """The scalar, with these gradients for `weights`."""
        return _Settled.apply(*self, *weights)


def differentiate(loss: Tensor, weights: Sequence[Tensor], scale: Tensor) -> Differentiated:
    """`scale` is the factor that `backward` will be given, such as float16's loss scale."""
    with torch.autocast(loss.device.type, enabled=False):
        gradients = torch.autograd.grad(loss, weights, scale, allow_unused=True)
    return Differentiated(loss.detach(), scale, gradients)


def settled(loss: Tensor, weights: Sequence[Tensor], scale: Tensor) -> Tensor:
    """The same scalar, with the same gradient for `weights`, holding only that gradient and no graph.

    Calling `backward` here would go behind the back of DDP, of gradient accumulation and of the scaler.
    """
    return differentiate(loss, weights, scale).attach(weights) if loss.requires_grad else loss


class _Settled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, loss: Tensor, scale: Tensor, gradients: Sequence[Tensor | None], *_: Tensor
    ) -> Tensor:
        ctx.scale, ctx.gradients = scale, gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        found = [one for one in ctx.gradients if one is not None]
        scaled = iter(torch._foreach_mul(found, factor / ctx.scale) if found else ())
        return None, None, None, *(None if one is None else next(scaled) for one in ctx.gradients)
