"""The losses of the generative baselines."""

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.features import features
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.features import Layers, member_layers
from blindside.objectives.logits import CrossEntropy


class BIA(Objective):
    """Lower the cosine between adversarial and clean mid-layer features (Zhang et al., ICLR 2022).

    Args:
        layer: The layer, or one for each member of an ensemble. By default the end of the second stage.
        attention: BIA-DA. Weight each position by the magnitude of the clean features' mean over channels.
        random_normalization: BIA-RN. Replace the surrogate's mean and std with one random draw per batch.
    """

    uses_labels = False

    def __init__(
        self, layer: Layers = None, attention: bool = False, random_normalization: bool = False
    ) -> None:
        self.layer, self.attention, self.random_normalization = layer, attention, random_normalization

    def check(self, model: Classifier, targeted: bool) -> None:
        if targeted:
            raise InputError("BIA uses no classes, so it cannot aim at one: drop the targets")
        member_layers(model, self.layer, stage=2)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        losses = [self._bind_member(*pair, clean) for pair in member_layers(model, self.layer, stage=2)]
        return lambda adversarial: torch.stack([loss(adversarial) for loss in losses]).mean(0)

    def _bind_member(self, model: Classifier, layer: str, clean: Tensor) -> Loss:
        mean, std = (torch.tensor([0.5, 0.75]) + 0.08 * torch.randn(2)).tolist()

        def extract(images: Tensor) -> Tensor:
            if self.random_normalization:  # scaled so that the model's own normalisation cancels out
                images = (images - mean) / std * model.std + model.mean
            return features(model, images, layer)

        with torch.no_grad():
            anchor = extract(clean)
        channels = 1 if anchor.dim() == 4 else -1  # a transformer's tokens have theirs last
        weight = anchor.mean(channels, keepdim=True).abs() if self.attention else 1
        anchor = (anchor * weight).flatten(1)

        def loss(adversarial: Tensor) -> Tensor:
            copies = extract(adversarial).unflatten(0, (-1, len(clean))) * weight
            return F.cosine_similarity(copies.flatten(2), anchor, dim=2).flatten()

        return loss


class LogCrossEntropy(Objective):
    """GAP (Poursaeed et al., CVPR 2018). Untargeted, it aims at each clean image's least likely class.

    The logarithm is taken of the batch's mean, so every image gets the same loss.
    """

    uses_labels = False

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        if not goal.targeted:
            with torch.no_grad():
                goal = Goal(model(clean).argmin(1), targeted=True)

        def loss(adversarial: Tensor) -> Tensor:
            entropy = F.cross_entropy(model(adversarial), goal.labels_for(adversarial))
            return entropy.clamp_min(1e-12).log().expand(len(adversarial))

        return loss


class Relativistic(Objective):
    """CD-AP (Naseer et al., NeurIPS 2019): cross-entropy on the change in logits, away from the clean
    prediction. Targeted, its release has plain cross-entropy plus a term that the generator cannot affect.
    """

    uses_labels = False

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        if goal.targeted:
            return CrossEntropy().bind(model, clean, goal)
        with torch.no_grad():
            before = model(clean)
        predicted = Goal(before.argmax(1))

        def loss(adversarial: Tensor) -> Tensor:
            change = model(adversarial) - before.repeat(len(adversarial) // len(clean), 1)
            return -F.cross_entropy(change, predicted.labels_for(adversarial), reduction="none")

        return loss
