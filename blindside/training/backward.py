"""Differentiating one term of a loss early, so that its activations are freed before the next is computed."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def settled(loss: Tensor, weights: Sequence[Tensor], scaler: torch.amp.GradScaler | None = None) -> Tensor:
    """The same scalar, with the same gradient for `weights`, holding only that gradient and no graph.

    Calling `backward` here would go behind the back of DDP, of gradient accumulation and of the scaler.
    """
    if not loss.requires_grad:
        return loss
    scale = scaler.scale(torch.ones_like(loss)) if scaler else torch.ones_like(loss)
    with torch.autocast(loss.device.type, enabled=False):
        gradients = torch.autograd.grad(loss, weights, scale, allow_unused=True)
    return _Settled.apply(loss.detach(), scale, gradients, *weights)


class _Settled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, loss: Tensor, scale: Tensor, gradients: Sequence[Tensor | None], *_: Tensor
    ) -> Tensor:
        ctx.scale, ctx.gradients = scale, gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        factor = factor / ctx.scale
        return None, None, None, *(None if one is None else factor * one for one in ctx.gradients)
