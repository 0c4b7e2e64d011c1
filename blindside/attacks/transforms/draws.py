"""Random numbers and settings for a transform, none of which makes the host wait for a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from blindside.core import transfer


# These three draw on the CPU, for a choice that Python makes. The attack's seed fixes them too.
def random_integer(low: int, high: int) -> int:
    """Uniform from `low` up to, but without, `high`; `low` if there is no such number."""
    return int(torch.randint(low, max(high, low + 1), ()))


def random_uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def random_seeds(count: int) -> list[int]:
    return torch.randint(2**32, (count,)).tolist()


def noise_like(stack: Tensor, seeds: Sequence[int], fill: Callable[..., Tensor] = Tensor.uniform_) -> Tensor:
    """Noise for each copy from its own seed, so it is the same whichever copies share a pass."""
    noise, generator = stack.new_empty(stack.shape), torch.Generator(stack.device)
    for own, seed in zip(noise, seeds, strict=True):
        fill(own, generator=generator.manual_seed(seed))
    return noise


def send(values: Any, device: torch.device) -> Tensor:
    """Numbers from the host as float32 on `device`. A plain copy would wait for all the work before it."""
    return transfer.send(torch.as_tensor(values, dtype=torch.float32), device)


def per_copy(values: Sequence[float], device: torch.device) -> Tensor:
    """One number for each of K copies, as K x 1 x 1 x 1 x 1."""
    return send(values, device).view(-1, 1, 1, 1, 1)
