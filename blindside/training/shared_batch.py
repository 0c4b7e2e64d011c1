"""A batch that is shared among processes, treated as one: many devices then learn what one would."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class SharedBatchNorm(TorchFunctionMode):
    """Within it, a BatchNorm that is learning takes its statistics over the images of all processes.

    torch's SyncBatchNorm runs on GPUs alone, makes the host wait in every layer, and drops the activation of
    timm's combined layers.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (_batch_norm if func is F.batch_norm else func)(*args, **(kwargs or {}))


def _batch_norm(
    features: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if not training:
        return F.batch_norm(features, running_mean, running_var, weight, bias, False, momentum, eps)
    return _learning_batch_norm(features, running_mean, running_var, weight, bias, momentum, eps)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _learning_batch_norm(
    features: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
) -> Tensor:
    with torch.no_grad():
        count, mean, variance = _statistics(features)
        if running_mean is not None and running_var is not None:
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * count / (count - 1), momentum)
    return _Normalise.apply(features, weight, bias, count, mean, variance, eps)


def _statistics(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each channel's number of values, mean and variance, over all processes."""
    variance, mean = (
        one.double() for one in torch.var_mean(features.float(), _others(features), correction=0)
    )
    sums = torch.stack([torch.ones_like(mean), mean, variance + mean.square()]) * features[:, 0].numel()
    torch.distributed.all_reduce(sums)
    mean, square = sums[1:] / sums[0]
    return sums[0].float(), mean.float(), (square - mean.square()).clamp_min(0).float()


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        count: Tensor,
        mean: Tensor,
        variance: Tensor,
        eps: float,
    ) -> Tensor:
        ctx.save_for_backward(features, weight, bias, count, mean, (variance + eps).rsqrt())
        return F.batch_norm(features, mean, variance, weight, bias, eps=eps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, weight, bias, count, mean, inverse = ctx.saved_tensors
        shape, others = (-1,) + (1,) * (features.dim() - 2), _others(features)
        normalised = (features - mean.view(shape)) * inverse.view(shape)
        for_bias, for_weight = gradient.sum(others, dtype=torch.float32), (gradient * normalised).sum(others)
        means = torch.stack([for_bias, for_weight]) / count
        torch.distributed.all_reduce(means)
        centred = gradient - torch.addcmul(means[0].view(shape), normalised, means[1].view(shape))
        for_features = centred * (inverse if weight is None else inverse * weight).view(shape)
        own = (None if weight is None else for_weight, None if bias is None else for_bias)
        return for_features.to(features.dtype), *own, None, None, None, None


def _others(features: Tensor) -> list[int]:
    """Every axis but the channels'."""
    return [0, *range(2, features.dim())]


def whole_batch(rows: Tensor, size: int, rank: int, world: int) -> Tensor:
    """The `size` rows of all processes, from this one's share. Each row's gradient returns to its process."""
    if world == 1:
        return rows
    whole = rows.new_zeros(size, *rows.shape[1:])
    whole[rank::world] = rows
    return _Sum.apply(whole)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Sum.forward(ctx, gradient)
