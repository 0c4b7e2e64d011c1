"""DEM, the diversity ensemble method (Zou et al., ECCV 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from blindside.attacks.transforms import ResizePad
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import Goal, Loss, Objective
from blindside.objectives.logits import entropy_loss


class DiversityEnsemble(Objective):
    """Cross-entropy on the mean logits of several DIM copies. The loop would average their losses instead.

    Args:
        ratios: For each copy, its padded side over the image's.
    """

    def __init__(self, ratios: Sequence[float] = (1.14, 1.27, 1.4, 1.53, 1.66)) -> None:
        if not ratios:
            raise InputError("DEM needs at least one ratio")
        self.ratios = ratios
        self.transforms = [ResizePad(ratio, probability=1) for ratio in ratios]

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        def loss(adversarial: Tensor) -> Tensor:
            logits = [model(transform(adversarial, 0)) for transform in self.transforms]
            return entropy_loss(torch.stack(logits).mean(0), goal)

        return loss
