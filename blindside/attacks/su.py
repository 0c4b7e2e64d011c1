"""SU, self-universality (Wei et al., CVPR 2023)."""

from contextlib import ExitStack
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms import RandomResizedCrop

from blindside.attacks.enlarged import at_any_size
from blindside.attacks.transforms import NearestResizePad, ResizePad
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.features import tapped
from blindside.objectives import Goal, Loss, Objective
from blindside.objectives.base import require_same_size
from blindside.objectives.features import Layers, member_layers
from blindside.objectives.logits import logit_loss


class SelfUniversality(Objective):
    """One perturbation must reach the target, through similar features, on the image and on a crop of it.

    The crop takes the perturbation before any transform, so DIM's is applied here and not by the loop.

    Args:
        layer: The layer, or one for each member of an ensemble. By default the end of the third stage.
        weight: The weight of the features' cosine, beside the target's logit.
        area: The crop's share of the image.
        probability: The chance that DIM's transform is applied in a step.
        resizing: `nearest` is the authors' `NearestResizePad`. None means `bilinear`, which is `ResizePad`.
    """

    def __init__(
        self,
        layer: Layers = None,
        weight: float = 0.001,
        area: float = 0.1,
        probability: float = 0.7,
        resizing: Literal["nearest", "bilinear"] | None = None,
    ) -> None:
        if weight < 0 or not 0 < area <= 1:
            raise InputError(f"weight must be at least 0 and area in (0, 1]; got {weight} and {area}")
        self.layer, self.weight, self.area, self.probability = layer, weight, area, probability
        self.resizing = resizing
        self.transform = (NearestResizePad if resizing == "nearest" else ResizePad)(probability=probability)

    def check(self, model: Classifier, targeted: bool) -> None:
        if not targeted:
            raise InputError("self-universality is a targeted objective: add `model.targets`")
        member_layers(model, self.layer, stage=3)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        self.check(model, goal.targeted)
        layers = member_layers(model, self.layer, stage=3)
        crop = RandomResizedCrop(clean.shape[-2:], scale=(self.area, self.area))

        def paired_loss(pairs: Tensor) -> Tensor:
            cosines = []

            def compare(output: Tensor) -> Tensor:
                of_whole, of_local = output.float().flatten(1).chunk(2)
                cosines.append(F.cosine_similarity(of_whole, of_local))
                return output.clone()

            with ExitStack() as taps:
                for member, layer in layers:
                    taps.enter_context(tapped(member, layer, compare))
                logits = model(pairs)
            return logit_loss(logits, goal).view(2, -1).mean(0) - self.weight * torch.stack(cosines).mean(0)

        sized_loss = at_any_size(model, clean, paired_loss)

        def loss(adversarial: Tensor) -> Tensor:
            require_same_size(self, adversarial, clean)
            local = adversarial + (crop(clean) - clean).repeat(len(adversarial) // len(clean), 1, 1, 1)
            return sized_loss(self.transform(torch.cat([adversarial, local]), 0))

        return loss
