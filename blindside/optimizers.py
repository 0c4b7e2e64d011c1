"""An optimiser for short runs."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


class OrthogonalAdam(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for matrices and convolutions, Adam for the rest, at one rate.

    A young generator's gradient is dominated by a few directions, such as a flat tint or a checkerboard, and
    Adam follows little else. Muon gives all of a weight's directions equal steps. torch's own takes only 2-D
    weights.
    """

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3, momentum: float = 0.9) -> None:
        if lr < 0 or not 0 <= momentum < 1:
            raise ValueError(
                f"the learning rate must be 0 or more and momentum in [0, 1); got {lr}, {momentum}"
            )
        super().__init__(params, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.sub_(self._direction(weight, weight.grad, group["momentum"]), alpha=group["lr"])
        return loss

    def _direction(self, weight: Tensor, gradient: Tensor, momentum: float) -> Tensor:
        state = self.state[weight]
        if "mean" not in state:
            state["mean"] = torch.zeros_like(weight)
        mean = state["mean"].lerp_(gradient, 1 - momentum)
        if weight.dim() < 2:
            square = state.setdefault("square", gradient.square()).lerp_(gradient.square(), 0.01)
            return mean / (square.sqrt() + 1e-8)
        matrix = orthogonalize(gradient.lerp(mean, momentum).flatten(1))
        return 0.2 * max(matrix.shape) ** 0.5 * matrix.view(weight.shape)  # as long as a typical Adam step


def orthogonalize(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every sizeable singular value to about 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T.contiguous()
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix.contiguous()
