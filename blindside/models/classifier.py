"""Surrogates and victims: pixels in, logits out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.core.classes import name_key
from blindside.errors import InputError
from blindside.models.margin import MarginNetwork
from blindside.models.provenance import Parent, Provenance, hash_code, hash_weights

CLIP_STATISTICS = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
IMAGENET_STATISTICS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Preprocessing:
    """What a network expects. `size` is (height, width); without one, images pass at their own size."""

    size: tuple[int, int] | None = None
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)


class Classifier(nn.Module):
    """A network with its own resizing, normalisation and class names (empty if it carries none)."""

    mean: Tensor
    std: Tensor
    order: Tensor | None

    def __init__(
        self,
        network: nn.Module,
        preprocessing: Preprocessing | None = None,
        classes: Sequence[str] = (),
        spec: str = "",
        provenance: Provenance | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.classes = tuple(classes)
        self.spec = spec or f"{type(network).__module__}.{type(network).__qualname__}"
        self.provenance = provenance or Provenance()
        self.frozen = False
        self.register_buffer("order", None, persistent=False)
        self.expect(preprocessing or Preprocessing())

    def expect(self, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(preprocessing.std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """N x 3 x H x W in [0, 1] to N x classes, in float32."""
        logits = self.network(self.prepare(images)).float()
        return logits if self.order is None else logits[:, self.order]

    def prepare(self, images: Tensor) -> Tensor:
        size = self.preprocessing.size
        if size is not None and images.shape[-2:] != size:
            # Bilinear, because bicubic overshoots and would nearly double a perturbation's amplitude.
            images = F.interpolate(images, size, mode="bilinear", antialias=True)
        # The plain layout, because a user's network may call `view`. Channels-last weights bring their own.
        return ((images - self.mean) / self.std).contiguous()

    def with_margin(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The logits as the training loss saw them: unchanged unless the head has an angular margin."""
        if isinstance(self.network, MarginNetwork):
            return self.network.head.with_margin(logits, labels)
        return logits

    @cached_property
    def hash(self) -> str:
        """Identifies the weights, as they are on first use."""
        return hash_weights(self.state_dict())

    @cached_property
    def code(self) -> str:
        """Tells apart the user's models that share weights. Empty for a network that Blindside builds."""
        return hash_code(self.network)

    @property
    def as_parent(self) -> Parent:
        return Parent(self.spec, self.hash)

    @property
    def members(self) -> list["Classifier"]:
        """The models whose gradients an attack on this one follows: itself, unless it is an ensemble."""
        return [self]

    def freeze(self) -> Self:
        """Fix the weights and statistics for good: `.train()` on this or a parent has no effect."""
        self.frozen = True
        return self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    @torch.no_grad()
    def count_outputs(self, image_size: int) -> int:
        if self.classes:
            return len(self.classes)
        was_training = self.training
        logits = self.eval()(self.mean.new_zeros(1, 3, image_size, image_size))
        self.train(was_training)
        return logits.shape[1]

    def output_names(self, image_size: int) -> tuple[str, ...]:
        """Its class names or, if it carries none, its outputs' numbers."""
        return self.classes or tuple(map(str, range(self.count_outputs(image_size))))

    def align(self, classes: Sequence[str], image_size: int) -> Self:
        """Reorder the outputs by name so that output i is `classes[i]`. Any other outputs follow them."""
        if not self.classes:
            if (outputs := self.count_outputs(image_size)) != len(classes):
                raise InputError(
                    f"{self.spec} has {outputs} outputs and no class names, but there are {len(classes)} "
                    "classes: list its classes in output order, as {spec: ..., classes: [...]}"
                )
            self.classes = tuple(classes)
        if self.classes[: len(classes)] == tuple(classes):
            return self
        position = {name_key(name): index for index, name in enumerate(self.classes)}
        if unknown := [name for name in classes if name_key(name) not in position]:
            raise InputError(
                f"the classes do not match: {self.spec} does not know {len(unknown)} of the {len(classes)} "
                f"classes, such as {unknown[0]!r} (its {len(self.classes)} begin with {self.classes[0]!r})"
            )
        wanted = [position[name_key(name)] for name in classes]
        others = sorted(set(range(len(self.classes))) - set(wanted))
        self.classes = (*classes, *(self.classes[index] for index in others))
        order = torch.tensor(wanted + others, device=self.mean.device)
        self.order = order if self.order is None else self.order[order]
        return self
