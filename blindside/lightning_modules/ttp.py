"""TTP (Naseer et al., ICCV 2021): perturbed images should look, to the surrogate, like the target's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import default_collate

from blindside.core.classes import find_class, name_key
from blindside.core.transfer import send
from blindside.datamodules import Batch, StageData
from blindside.errors import InputError
from blindside.lightning_modules.generator import GeneratorTraining
from blindside.training.shared_batch import whole_batch
from blindside.training.views import make_view


class TargetMatching(GeneratorTraining):
    """Generator training with TTP's loss, which spans the views of a batch and needs images of the target."""

    def __init__(self, **generator_training: Any) -> None:
        super().__init__(**generator_training)
        if generator_training.get("objective"):
            raise InputError("TTP has its own loss, so it cannot take `model.objective`")

    def can_be_recorded(self) -> bool:
        return False  # each step reads other images of the target

    def get_ready(self, data: StageData) -> None:
        super().get_ready(data)
        targets = self.generator.targets
        if targets is None or len(targets.indices) > 1:
            raise InputError("TTP trains one generator per target: give `model.targets` one class")
        data.name_classes(self.surrogate)
        name = targets.classes[targets.indices[0]]
        self.target_images: Sequence[Any] = ()
        if name_key(name) in map(name_key, data.classes):
            self.target_images = data.of_class(find_class(data.classes, f"name:{name}"))
        if not len(self.target_images):
            raise InputError(f"TTP needs images of its target, and {data.name} has none of {name!r}")

    def loss(self, batch: Batch) -> Tensor:
        goal = self.goal(batch, batch.indices, self.data)
        with torch.no_grad():
            real = self.surrogate(self._draw_target_images(len(batch.images)))
        views = [self.surrogate(self.perturb(make_view(view, batch), goal)) for view in self.views]
        # The loss compares each image with every other, on whichever process that is.
        size = round(len(batch.images) * self.world_size / self.data.weight(batch))
        real, *views = (whole_batch(one, size, self.global_rank, self.world_size) for one in (real, *views))
        with torch.autocast(self.device.type, enabled=False):
            return matching_loss(views, real)

    def _draw_target_images(self, count: int) -> Tensor:
        """The same ones however many processes share the batch."""
        random = np.random.default_rng(self.step_seed())
        drawn = random.integers(len(self.target_images), size=count * self.world_size)
        images = [
            self.target_images[index][0] for index in drawn[self.global_rank :: self.world_size].tolist()
        ]
        return send(default_collate(images), self.device)


def matching_loss(views: list[Tensor], real: Tensor) -> Tensor:
    """Each view's N x C logits against the real ones, and their similarities to the first view's likewise."""
    distributions = [_divergence(view, real) for view in views]
    neighbourhoods = [_divergence(_similarity(views[0], view), _similarity(real, real)) for view in views[1:]]
    return torch.stack(distributions + neighbourhoods).sum()


def _divergence(first: Tensor, second: Tensor) -> Tensor:
    """KL in both directions between the rows' softmaxes, averaged over the rows."""
    first, second = F.log_softmax(first, 1), F.log_softmax(second, 1)
    return ((first.exp() - second.exp()) * (first - second)).sum(1).mean()


def _similarity(first: Tensor, second: Tensor) -> Tensor:
    """N x N dot products. The release divides them all by one number, so they are not cosines."""
    return first @ second.T / (first.norm(dim=1) @ second.norm(dim=1))
