"""Signs that a generator has stopped learning, which its loss does not show."""

import torch
from torch import Tensor

from blindside.models import Generator

NEGLIGIBLE = 0.01  # of the budget


@torch.no_grad()
def collapse(generator: Generator, images: Tensor) -> str | None:
    """What is wrong with the generator's output on these images, if anything."""
    indices = generator.targets.indices if generator.targets else ()

    def output(target: int | None) -> Tensor:
        targets = None if target is None else torch.full((len(images),), target, device=images.device)
        return generator(images, targets) / generator.eps

    first = output(indices[0] if indices else None)
    if first.abs().mean() < NEGLIGIBLE:
        return "its perturbation is nearly zero"
    if (first - first.flatten(2).median(2).values[..., None, None]).abs().mean() < NEGLIGIBLE:
        return "its perturbation is one flat colour"
    if len(indices) > 1 and all((output(other) - first).abs().mean() < NEGLIGIBLE for other in indices[1:4]):
        return "it gives every target the same perturbation"
    return None
