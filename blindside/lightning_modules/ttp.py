"""TTP (Naseer et al., ICCV 2021): perturbed images should look, to the surrogate, like the target's own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import default_collate

from blindside.core.classes import find_class, name_key
from blindside.datamodules import Batch, StageData
from blindside.errors import InputError
from blindside.lightning_modules.generator import GeneratorTraining
from blindside.training.views import make_view


class TargetMatching(GeneratorTraining):
    """Generator training with TTP's loss, which spans the views of a batch and needs images of the target."""

    def __init__(self, **generator_training: Any) -> None:
        super().__init__(**generator_training)
        if generator_training.get("objective"):
            raise InputError("TTP has its own loss, so it cannot take `model.objective`")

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
        drawn = torch.randint(len(self.target_images), (len(batch.images),)).tolist()
        with torch.no_grad():
            real = self.surrogate(
                default_collate([self.target_images[index][0] for index in drawn]).to(self.device)
            )
        views = [self.surrogate(self.perturb(make_view(view, batch), goal)) for view in self.views]
        with torch.autocast(self.device.type, enabled=False):
            return matching_loss(views, real)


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
