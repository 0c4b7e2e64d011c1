"""The contract of an objective, and the goal that it is bound to."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.surrogates import Encoder

# Adversarial images to one loss per image; lower is better for the attacker. The batch may hold
# several copies of the clean batch, one whole copy after another.
Loss = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Goal:
    """One class per image, as an index into the model's outputs: to reach if `targeted`, else to leave."""

    labels: Tensor
    targeted: bool = False

    def labels_for(self, copies: Tensor) -> Tensor:
        """The labels, repeated for a batch that holds whole copies of the clean one."""
        return self.labels.repeat(len(copies) // len(self.labels))


class Objective(ABC):
    """A loss for an attack or a generator to minimise. Subclasses write `bind`."""

    uses_labels = True  # False lets an untargeted attack use a surrogate that knows other classes

    def check(self, model: Classifier, targeted: bool) -> None:
        """Raise an `InputError` if the objective does not suit this model or this kind of goal.

        By default it reads logits, so it needs a model that has them.
        """
        for member in model.members:
            if isinstance(member.network, Encoder):
                raise InputError(f"{type(self).__name__} needs classes, and {member.spec} has none")

    def parts(self) -> list["Objective"]:
        """Itself, and every objective that it wraps."""
        held = [
            one for value in vars(self).values() for one in (value if isinstance(value, list) else [value])
        ]
        return [self, *(part for one in held if isinstance(one, Objective) for part in one.parts())]

    @abstractmethod
    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        """Do the work that depends only on the clean images.

        Args:
            model: The frozen surrogate.
            clean: N x 3 x H x W images in [0, 1].
            goal: A class for each of them.

        Returns:
            A function from kN x 3 x H x W adversarial images, k copies of the batch, to their kN losses.
        """


def require_same_size(objective: Objective, adversarial: Tensor, clean: Tensor) -> None:
    """For an objective that sets the adversarial images beside the clean ones, position by position."""
    if adversarial.shape[2:] != clean.shape[2:]:
        raise InputError(
            f"{type(objective).__name__} cannot take enlarged copies: set the transform's `shrink` to true"
        )
