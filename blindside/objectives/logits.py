"""Objectives on the surrogate's logits."""

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.errors import InputError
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
            if not self.margin:
                return entropy_loss(model(adversarial), goal)
            labels = goal.labels_for(adversarial)
            each = [member.with_margin(member(adversarial), labels) for member in model.members]
            return entropy_loss(torch.stack(each).mean(0), goal)

        return loss


class CalibratedEntropy(Objective):
    """S4ST's loss: cross-entropy on the logits over the gap between the two largest. It never saturates."""

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        def loss(adversarial: Tensor) -> Tensor:
            logits = model(adversarial)
            best = logits.detach().topk(2).values
            gap = (best[:, :1] - best[:, 1:]).clamp_min(1e-3)  # in half precision they often tie
            return entropy_loss(logits / gap, goal)

        return loss


def entropy_loss(logits: Tensor, goal: Goal) -> Tensor:
    entropy = cross_entropy(logits, goal.labels_for(logits))
    return entropy if goal.targeted else -entropy


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Per image. torch's own loses the label's gradient once its probability rounds to 1, at a gap of 17."""
    others = logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return F.softplus(others - logits.gather(1, labels[:, None])[:, 0])


class Logit(Objective):
    """Raise the target's logit (Zhao et al., NeurIPS 2021), or lower the true class's. It never saturates."""

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        return lambda adversarial: logit_loss(model(adversarial), goal)


def logit_loss(logits: Tensor, goal: Goal) -> Tensor:
    chosen = logits.gather(1, goal.labels_for(logits)[:, None])[:, 0]
    return -chosen if goal.targeted else chosen


class Lead(Objective):
    """Widen the target's lead over its rivals, or narrow the true class's. It never saturates.

    Raising one logit alone also raises those of similar classes, and a victim may then answer one of them.
    The rivals are the other classes, weighted by a softmax of their logits over the logits' spread, so the
    loss suits a model of any confidence.

    Args:
        rivals: The weight of the rivals' logits, where that of the target or true class is 1.
    """

    def __init__(self, rivals: float = 0.7) -> None:
        if not 0 <= rivals <= 1:
            raise InputError(f"rivals must be from 0 to 1; got {rivals}")
        self.rivals = rivals

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        def loss(adversarial: Tensor) -> Tensor:
            logits = model(adversarial)
            logits = logits - logits.mean(1, keepdim=True)
            standard = logits.detach() / logits.detach().std(1, keepdim=True).clamp_min(1e-12)
            shares = standard.scatter(1, goal.labels_for(logits)[:, None], -torch.inf).softmax(1)
            return logit_loss(logits - self.rivals * (shares * logits).sum(1, keepdim=True), goal)

        return loss
