"""Objectives on the surrogate's mid-layer features."""

from contextlib import ExitStack
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.features import default_layer, features, find_layer, tapped
from blindside.objectives.base import Goal, Loss, Objective, require_same_size
from blindside.objectives.logits import CrossEntropy

# One name for every member of the surrogate, a name for each, or None for the method's default.
Layers = str | list[str] | None


def member_layers(model: Classifier, layers: Layers, stage: Literal[2, 3]) -> list[tuple[Classifier, str]]:
    """Each member of `model`, with the full name of its layer."""
    if layers is None:
        return [(member, default_layer(member, stage)) for member in model.members]
    names = [layers] * len(model.members) if isinstance(layers, str) else layers
    if len(names) != len(model.members):
        raise InputError(f"{len(names)} layers are named for the {len(model.members)} models of {model.spec}")
    return [(member, find_layer(member, name)) for member, name in zip(model.members, names, strict=True)]


class FeatureSimilarity(Objective):
    """Lower the cosine between the adversarial and clean features, as AGS does (Wang et al., AAAI 2024).

    Its gradient is zero at the clean image, so an iterative attack needs a random start.

    Args:
        layer: The layer, or one for each member of an ensemble. By default the end of `stage`.
        stage: 2 or 3: where a CNN is at 1/8 or 1/16 of its input's side. None means 2.
    """

    uses_labels = False

    def __init__(self, layer: Layers = None, stage: Literal[2, 3] | None = None) -> None:
        self.layer, self.stage = layer, stage

    def check(self, model: Classifier, targeted: bool) -> None:
        if targeted:
            raise InputError("feature similarity uses no classes, so it cannot aim at one: drop the targets")
        member_layers(model, self.layer, self.stage or 2)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        self.check(model, goal.targeted)
        layers = member_layers(model, self.layer, self.stage or 2)

        def directions(images: Tensor) -> list[Tensor]:
            return [F.normalize(features(member, images, layer).flatten(1)) for member, layer in layers]

        with torch.no_grad():
            anchors = directions(clean)

        def loss(adversarial: Tensor) -> Tensor:
            require_same_size(self, adversarial, clean)
            pairs = zip(directions(adversarial), anchors, strict=True)
            cosines = [(own.unflatten(0, (-1, len(clean))) * anchor).sum(2) for own, anchor in pairs]
            return torch.stack(cosines).mean(0).flatten()

        return loss


class FeatureDecay(Objective):
    """ILPD (Li et al., NeurIPS 2023): cross-entropy, with one layer's output pulled back to the clean one.

    Args:
        layer: The layer, or one for each member of an ensemble. By default the end of the second stage.
        keep: The share of the change in that layer's output that reaches the next layer.
        noise: The standard deviation of the noise on the clean image, drawn afresh for every pass.
    """

    def __init__(self, layer: Layers = None, keep: float = 0.1, noise: float = 0.05) -> None:
        if not 0 < keep <= 1 or noise < 0:
            raise InputError(f"keep must be in (0, 1] and noise at least 0; got {keep} and {noise}")
        self.layer, self.keep, self.noise = layer, keep, noise

    def check(self, model: Classifier, targeted: bool) -> None:
        member_layers(model, self.layer, stage=2)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        layers, entropy = member_layers(model, self.layer, stage=2), CrossEntropy().bind(model, clean, goal)

        def loss(adversarial: Tensor) -> Tensor:
            noisy = clean + self.noise * torch.randn_like(clean)
            with ExitStack() as taps:
                for member, layer in layers:
                    with torch.no_grad():
                        anchor = features(member, noisy, layer)
                    taps.enter_context(tapped(member, layer, partial(self._decay, anchor)))
                return entropy(adversarial)

        return loss

    def _decay(self, anchor: Tensor, output: Tensor) -> Tensor:
        anchors = torch.cat([anchor] * (len(output) // len(anchor)))
        return anchors.lerp(output.float(), self.keep).to(output.dtype)
