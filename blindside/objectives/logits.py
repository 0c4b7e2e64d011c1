"""Objectives on the surrogate's logits."""

from torch import Tensor
from torch.nn import functional as F

from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss, Objective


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


class Logit(Objective):
    """Raise the target's logit (Zhao et al., NeurIPS 2021), or lower the true class's. It never saturates."""

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        return lambda adversarial: logit_loss(model(adversarial), goal)


def logit_loss(logits: Tensor, goal: Goal) -> Tensor:
    chosen = logits.gather(1, goal.labels_for(logits)[:, None])[:, 0]
    return -chosen if goal.targeted else chosen
