"""What an attack minimises. Generators and iterative attacks share these."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from blindside.models import Classifier

# Adversarial images to one loss per image; lower is better for the attacker. The batch may hold
# several copies of the clean batch, one whole copy after another.
Loss = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Goal:
    """One class per image, as an index into the model's outputs: to reach if `targeted`, else to leave."""

    labels: Tensor
    targeted: bool = False

    def labels_for(self, copies: Tensor) -> Tensor:
        return self.labels.repeat(len(copies) // len(self.labels))


class Objective(ABC):
    uses_labels = True  # False lets an untargeted attack use a surrogate that knows other classes

    @abstractmethod
    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        """Do the work that depends only on the clean images, and return the loss."""


class CrossEntropy(Objective):
    """Lower the target's cross-entropy (CGNC's Eq. 3), or raise the true class's (MF-CLIP's Eq. 8).

    Args:
        margin: Apply the surrogate's angular margin, if it has one, as MF-CLIP's code does.
    """

    def __init__(self, margin: bool = False) -> None:
        self.margin = margin

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        def loss(adversarial: Tensor) -> Tensor:
            logits, labels = model(adversarial), goal.labels_for(adversarial)
            logits = model.with_margin(logits, labels) if self.margin else logits
            entropy = F.cross_entropy(logits, labels, reduction="none")
            return entropy if goal.targeted else -entropy

        return loss
