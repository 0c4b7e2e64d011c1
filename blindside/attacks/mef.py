"""MEF, maximin expected flatness (Qiu et al., 2024)."""

import torch
from torch import Tensor

from blindside.attacks.gradients import Gradient, Probe, Sampler, unit_mean
from blindside.errors import InputError


class GuidedNeighbours(Sampler):
    """Noisy copies, each shifted by its own earlier gradients. Lengths are shares of the budget.

    Args:
        copies: The copies in a step.
        radius: The bound of the uniform noise.
        shift: The length of the shift along a copy's guide.
        decay: A copy's next guide is its normalised direction of attack, less this share of its last guide.
    """

    def __init__(
        self, copies: int = 20, radius: float = 2.0, shift: float = 0.15, decay: float = 0.9
    ) -> None:
        if copies < 1 or min(radius, shift, decay) < 0:
            raise InputError("MEF needs at least 1 copy, and a radius, shift and decay of at least 0")
        self.copies, self.radius, self.shift, self.decay = copies, radius, shift, decay

    def bind(self, probe: Probe) -> Gradient:
        guides = probe.clean.new_zeros(self.copies, *probe.clean.shape)

        def gradient(adversarial: Tensor) -> Tensor:
            noise = torch.empty_like(guides).uniform_(-self.radius, self.radius)
            neighbours = adversarial + probe.eps * (noise + self.shift * guides)
            _, each = probe.in_parts(neighbours, lambda stack, part: [stack[part].flatten(0, 1)], self.copies)
            guides.mul_(-self.decay).sub_(unit_mean(each.flatten(0, 1)).view_as(guides))
            return each.sum(0)

        return gradient
