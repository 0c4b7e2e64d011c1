"""Surrogates and victims: pixels in, logits out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.core.classes import name_key
from blindside.core.pixels import to_bytes
from blindside.core.spec import Channels, Dtype, Layout, Scores
from blindside.errors import InputError
from blindside.models.margin import MarginNetwork
from blindside.models.outputs import OutputReader
from blindside.models.provenance import Parent, Provenance, frozen_weights, hash_code, hash_weights

CLIP_STATISTICS = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
IMAGENET_STATISTICS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LUMA = (0.299, 0.587, 0.114)  # as Pillow and OpenCV make grey


@dataclass(frozen=True)
class Preprocessing:
    """What a network expects. Where the last three are None, a trial pass finds what it accepts.

    Attributes:
        size: Its height and width. Without them, images pass at their own size.
        mean: What is subtracted from [0, 1] pixels, for red, green and blue whatever the `channels`.
        std: What they are then divided by.
        channels: `rgb`, `bgr` or `grey`. No trial can tell BGR from RGB.
        layout: `nchw` or `nhwc`.
        dtype: A type of float, or `uint8` for whole levels from 0 to 255.
    """

    size: tuple[int, int] | None = None
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    channels: Channels | None = None
    layout: Layout | None = None
    dtype: Dtype | None = None


class Classifier(nn.Module):
    """Any network as a function from pixels to logits. Every command and function takes models through it.

    Args:
        network: It returns logits or probabilities: alone, or in a tuple, a mapping or an object.
        preprocessing: What it expects. By default that is [0, 1] RGB of any size.
        classes: Its class names in output order, if it has any.
        spec: Its name in results.
        provenance: What it was trained on, if Blindside trained it.
        output: The name or position of its scores, if it returns several things.
        scores: `logits` or `probabilities`. By default its first answers decide.
        randomized: It answers at random on purpose.

    Attributes:
        is_as_trained: Its preprocessing and class names came with its weights, so they are not in doubt.
        needs_pairs: The network fails on a batch of one, so a lone image is given to it twice.
    """

    mean: Tensor
    std: Tensor
    luma: Tensor
    order: Tensor | None

    def __init__(
        self,
        network: nn.Module,
        preprocessing: Preprocessing | None = None,
        classes: Sequence[str] = (),
        spec: str = "",
        provenance: Provenance | None = None,
        *,
        output: int | str | None = None,
        scores: Scores | None = None,
        randomized: bool = False,
    ) -> None:
        super().__init__()
        self.network = network
        self.classes = tuple(classes)
        self.spec = spec or f"{type(network).__module__}.{type(network).__qualname__}"
        self.provenance = provenance or Provenance()
        self.reader, self.randomized = OutputReader(output, scores), randomized
        self.frozen = self.is_as_trained = self.needs_pairs = False
        self.register_buffer("order", None, persistent=False)
        self.expect(preprocessing or Preprocessing())

    @torch.inference_mode(False)
    def expect(self, preprocessing: Preprocessing) -> None:
        if preprocessing.dtype == "uint8" and (any(preprocessing.mean) or set(preprocessing.std) != {1}):
            raise InputError(
                f"{self.spec} takes uint8 pixels, which cannot be normalised: drop the mean and std"
            )
        self.preprocessing, device = preprocessing, self.mean.device if hasattr(self, "mean") else None
        for name, values in {"mean": preprocessing.mean, "std": preprocessing.std, "luma": LUMA}.items():
            self.register_buffer(name, torch.tensor(values, device=device).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """N x 3 x H x W in [0, 1] to N x classes, in float32."""
        if self.needs_pairs and len(images) == 1:
            return self.forward(images.repeat(2, 1, 1, 1))[:1]
        result = self.network(self.prepare(images))
        try:
            # A network that is still learning gives logits, whatever they look like at first.
            logits = self.reader.logits(result, len(images), settle=self.frozen)
        except InputError as error:
            raise InputError(f"cannot read the answers of {self.spec}: {error.message}") from None
        return logits if self.order is None else logits[:, self.order]

    def prepare(self, images: Tensor) -> Tensor:
        """The network's input."""
        form = self.preprocessing
        if form.size is not None and images.shape[-2:] != form.size:
            # Bilinear, because bicubic overshoots and would nearly double a perturbation's amplitude.
            images = F.interpolate(images, form.size, mode="bilinear", antialias=True)
        if form.channels == "grey":
            grey = (images * self.luma).sum(1, keepdim=True)
            images = (grey - fmean(form.mean)) / fmean(form.std)
        else:
            images = (images - self.mean) / self.std
        if form.channels == "bgr":
            images = images.flip(1)
        if form.layout == "nhwc":
            images = images.permute(0, 2, 3, 1)
        if form.dtype == "uint8":
            if images.requires_grad:
                raise InputError(f"{self.spec} takes uint8, so it has no gradients: it can only be a victim")
            images = to_bytes(images)
        elif form.dtype:
            images = images.to(getattr(torch, form.dtype))
        # The plain layout, because a user's network may call `view`. Channels-last weights bring their own.
        return images.contiguous()

    def with_margin(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The logits as the training loss saw them: unchanged unless the head has an angular margin."""
        if isinstance(self.network, MarginNetwork):
            return self.network.head.with_margin(logits, labels)
        return logits

    @cached_property
    def hash(self) -> str:
        """Identifies the weights, as they are on first use."""
        return hash_weights(self.state_dict() | frozen_weights(self))

    @cached_property
    def code(self) -> str:
        """Tells apart the user's models that share weights. Empty for a network that Blindside builds."""
        return hash_code(self.network)

    @property
    def unusual_settings(self) -> dict[str, str]:
        """Those that change its answers, where they differ from what most models have."""
        form = self.preprocessing
        settings = {"channels": form.channels, "layout": form.layout, "output": self.reader.output}
        settings |= {
            "dtype": "uint8" if form.dtype == "uint8" else None,
            "randomized": self.randomized or None,
        }
        return {name: str(value) for name, value in settings.items() if value not in (None, "rgb", "nchw")}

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
        if self.order is not None:
            return len(self.order)
        if self.reader.width:
            return max(self.reader.width, 2)
        was_training = self.training
        logits = self.eval()(self.mean.new_zeros(2, 3, image_size, image_size))
        self.train(was_training)
        return logits.shape[1]

    def name_outputs(self, classes: Sequence[str], image_size: int) -> None:
        """Name the outputs, in order. Of 1,001 outputs, ImageNet's 1,000 names skip the first."""
        known, self.classes = self.classes, ()
        outputs, self.classes = self.count_outputs(image_size), known
        if outputs == 1001 and len(classes) == 1000:  # a background class, which no image has
            self.order = torch.arange(1, 1001, device=self.mean.device)
        elif outputs != len(classes):
            raise InputError(
                f"{self.spec} has {outputs} outputs, but {len(classes)} classes are "
                f"listed{self.reader.choice}"
            )
        self.classes = tuple(classes)

    def output_names(self, image_size: int) -> tuple[str, ...]:
        """Its class names or, if it carries none, its outputs' numbers."""
        return self.classes or tuple(map(str, range(self.count_outputs(image_size))))

    def align(self, classes: Sequence[str], image_size: int) -> Self:
        """Reorder the outputs by name so that output i is `classes[i]`. Any other outputs follow them."""
        if not self.classes:
            outputs = self.count_outputs(image_size)
            if outputs != len(classes) and (outputs, len(classes)) != (1001, 1000):
                raise InputError(
                    f"{self.spec} has {outputs} outputs and no class names, but there are {len(classes)} "
                    "classes: list its classes in output order, as {spec: ..., classes: [...]}"
                    + self.reader.choice
                )
            self.name_outputs(classes, image_size)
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
