"""Gradients of a loss over many copies of a batch, in bounded memory and at any autocast precision."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from blindside.errors import InputError
from blindside.objectives import Loss

# N x 3 x H x W adversarial images to the gradient of the loss at them.
Gradient = Callable[[Tensor], Tensor]
# A tensor to differentiate by, and the number of a copy, to that copy of the batch.
Copier = Callable[[Tensor, int], Tensor]
# The same for a run of numbers. The copies come one after another, in one batch unless their sizes differ.
Maker = Callable[[Tensor, slice], list[Tensor]]


@dataclass(frozen=True)
class Probe:
    """Measures a loss and its gradient over copies of a batch.

    Attributes:
        loss: The loss, bound to `clean`.
        clean: N x 3 x H x W images in [0, 1].
        chunk: One pass takes as many whole copies as fit in this many images, and at least one.
        eps: The budget, for a sampler whose noise is in proportion to it.
        in_step: Other processes take the same passes, and exchange numbers within each.
    """

    loss: Loss
    clean: Tensor
    chunk: int = 1
    eps: float = 0.0
    in_step: bool = False

    def __call__(
        self, point: Tensor, copier: Copier = lambda images, _: images, copies: int = 1
    ) -> tuple[Tensor, Tensor]:
        """The mean loss over all images of all copies, and its gradient with respect to `point`."""

        def make(point: Tensor, part: slice) -> list[Tensor]:
            made = (copier(point, number) for number in range(copies)[part])
            groups = [list(alike) for _, alike in groupby(made, Tensor.size)]
            return [torch.cat(group) if len(group) > 1 else group[0] for group in groups]

        return self.in_parts(point, make, copies)

    @torch.enable_grad()
    def in_parts(self, point: Tensor, make: Maker, copies: int) -> tuple[Tensor, Tensor]:
        """The same, where all the copies of a pass are made in one call."""
        point = point.detach().requires_grad_()
        per_pass, count = max(1, self.chunk // len(self.clean)), copies * len(self.clean)
        sums: tuple[Tensor, Tensor] | None = None
        for start in range(0, copies, per_pass):
            with _no_autocast(point):
                batches = make(point, slice(start, min(start + per_pass, copies)))
            for batch in batches:
                loss, gradient = self._differentiate(batch)
                if batch is not point:
                    with _no_autocast(point):
                        (gradient,) = torch.autograd.grad(batch, point, gradient)
                sums = (sums[0] + loss, sums[1] + gradient) if sums else (loss, gradient)
        assert sums
        return sums[0] / count, sums[1] / count

    def _differentiate(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The summed loss and its gradient. The surrogate's activations are freed on return."""
        batch = batch.detach().requires_grad_()
        losses, device = self.loss(batch), batch.device.type
        if not losses.requires_grad:
            raise InputError("the surrogate gives no gradients, and this attack needs them")
        half = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.float16
        with _no_autocast(batch):
            total = losses.sum()
            if half:
                gradient = _rescaled(losses, batch, self.in_step)
            else:
                (gradient,) = torch.autograd.grad(total, batch)
        return total.detach(), gradient


class Sampler(ABC):
    """Decides which copies of the adversarial images a step's gradient is taken over."""

    @abstractmethod
    def bind(self, probe: Probe) -> Gradient:
        """Called once for each batch; the result is called once for each step."""


def unit_mean(gradient: Tensor) -> Tensor:
    """Each image's gradient over its mean magnitude. A gradient of zero stays zero."""
    magnitude = gradient.abs().mean((1, 2, 3), keepdim=True)
    return gradient / magnitude.where(magnitude > 0, 1)


def _rescaled(losses: Tensor, batch: Tensor, in_step: bool, attempts: int = 5) -> Tensor:
    """Backpropagate through float16, with a loss scale for each image that keeps its gradient in range.

    A confident surrogate's gradient is far below float16's smallest number, and a fooled one's far above it,
    so no single scale serves a whole batch. The host must wait to learn whether another attempt is needed.
    """
    scale, gradient = torch.full_like(losses, 1024), torch.full_like(batch, torch.nan)
    for _ in range(attempts):
        (scaled,) = torch.autograd.grad(losses, batch, scale, retain_graph=True)
        peak = scaled.abs().amax((1, 2, 3))
        finite, faint = peak.isfinite(), peak < 2**-3
        gradient = torch.where(finite.view(-1, 1, 1, 1), scaled / scale.view(-1, 1, 1, 1), gradient)
        done = (finite & ~faint).all().int()
        if in_step:
            torch.distributed.all_reduce(done, torch.distributed.ReduceOp.MIN)
        if done:
            break
        scale = scale * torch.where(finite, torch.where(faint, 4 / peak.clamp_min(2**-20), 1), 2**-8)
    return gradient


def _no_autocast(tensor: Tensor) -> torch.autocast:
    return torch.autocast(tensor.device.type, enabled=False)
