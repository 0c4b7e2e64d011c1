"""An objective on one model of an ensemble at a time."""

from itertools import cycle

from torch import Tensor

from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss
from blindside.objectives.wrapper import Wrapper


class InTurn(Wrapper):
    """Each pass takes the next member, so an iterative attack costs the same passes on any ensemble.

    Args:
        objective: The loss on that member; cross-entropy by default.
    """

    def check(self, model: Classifier, targeted: bool) -> None:
        for member in model.members:
            super().check(member, targeted)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        losses = cycle([self.objective.bind(member, clean, goal) for member in model.members])
        return lambda adversarial: next(losses)(adversarial)
