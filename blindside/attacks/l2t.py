"""L2T, learning to transform (Zhu et al., CVPR 2024)."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from blindside.attacks import transforms as T
from blindside.attacks.gradients import Gradient, Probe, Sampler
from blindside.errors import InputError


class LearnedTransforms(Sampler):
    """Draws chains of operations, and learns within each batch to prefer those that the attack survives.

    Args:
        operations: The transforms to draw from. By default the 98 published ones.
        trials: The chains in a step.
        length: The operations in a chain. Their copies multiply.
        rate: The learning rate of the operations' logits.
    """

    def __init__(
        self,
        operations: Sequence[T.Transform] | None = None,
        trials: int = 3,
        length: int = 2,
        rate: float = 0.01,
    ) -> None:
        self.operations = operations
        self.choices = published_operations() if operations is None else operations
        if min(len(self.choices), trials, length) < 1 or rate < 0:
            raise InputError("L2T needs at least one operation, trial and length, and a rate of at least 0")
        self.trials, self.length, self.rate = trials, length, rate

    def bind(self, probe: Probe) -> Gradient:
        logits = torch.zeros(len(self.choices))

        def gradient(adversarial: Tensor) -> Tensor:
            draws = logits.softmax(0).expand(self.trials, -1).multinomial(self.length, replacement=True)
            chains = [T.Chain([self.choices[index] for index in draw]) for draw in draws.tolist()]
            losses, total = [], torch.zeros_like(adversarial)
            for chain in chains:
                loss, own = chain.loss_and_gradient(probe, adversarial)
                losses.append(loss)
                total += own
            if self.rate:  # the host chooses the next step's operations by these losses, so it waits for them
                found = torch.stack(losses).cpu().nan_to_num(0, 0, 0)
                logits.sub_(self.rate * policy_gradient(logits, draws, found))
            return total / self.trials

        return gradient


@torch.enable_grad()
def policy_gradient(logits: Tensor, draws: Tensor, losses: Tensor) -> Tensor:
    """The gradient of the trials' mean of probability × loss. `draws` is trials x length."""
    logits = logits.detach().requires_grad_()
    return torch.autograd.grad((logits.softmax(0)[draws].prod(1) * losses).mean(), logits)[0]


def published_operations() -> list[T.Transform]:
    rates = (0.1, 0.2, 0.3, 0.4, 0.5)
    tenths = [tenth / 10 for tenth in range(1, 10)]
    return [
        T.Chain([]),
        *(T.Rotate(degrees) for degrees in range(30, 301, 30)),
        *(T.Scale(copies) for copies in range(1, 11)),
        *(T.ResizePad(percent / 100, probability=1) for percent in range(110, 156, 5)),
        *(T.BlockShuffle(10, strips, degrees=0, narrowest=0) for strips in range(3, 13)),
        *(T.Chain([T.Admix(count, share), T.Scale(3)]) for share in (0.2, 0.4) for count in range(1, 6)),
        *(T.Dropout(rates[:count]) for count in range(1, 6)),
        *(T.Dropout(four) for four in combinations(rates, 4)),
        *(T.MaskCell(cells) for cells in range(2, 12)),
        *(T.Spectrum(spread) for spread in tenths),
        *(T.Zoom(smallest) for smallest in tenths),
        *(T.Shift(percent / 100) for percent in range(50, 91, 5)),
    ]
