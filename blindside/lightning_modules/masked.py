"""CGNC's masked fine-tuning: a trained generator specialised to one target (section 3.3)."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.datamodules import StageData
from blindside.errors import InputError
from blindside.lightning_modules.generator import GeneratorTraining
from blindside.models import Generator, ModelSource
from blindside.models.provenance import Parent, hash_weights
from blindside.models.weights import own_generator
from blindside.objectives import Goal, Objective
from blindside.training.views import View


class MaskedFineTuning(GeneratorTraining):
    """Specialises a targeted generator to one of its targets."""

    network_argument = "generator"

    def __init__(
        self,
        generator: str | Generator | None = None,
        target: int | str | None = None,
        surrogate: ModelSource | list[ModelSource] | None = None,
        mask_ratio: float = 0.2,
        patch_size: int | None = None,
        eps: str | float | None = None,
        objective: Objective | None = None,
        views: list[View] | None = None,
        **training: Any,
    ) -> None:
        """Continue a targeted generator on one of its targets, with a new optimiser.

        Args:
            generator: The weight file to start from, or a generator, which is copied.
            target: One of its targets, by name or index; the first by default.
            surrogate: The model SPEC to train against; by default the one that the generator was trained on.
            mask_ratio: The share of the perturbation's patches zeroed in training. 0 is plain fine-tuning.
            patch_size: The side of a patch: by default 32 pixels, or a seventh of an image smaller than 224.
            eps: The budget; by default the generator's.
            objective: The loss, by class path; cross-entropy by default.
            views: The views of each batch whose losses are summed; `plain` by default.
        """
        if generator is None:
            raise InputError("masked fine-tuning starts from a trained generator: add `model.generator` FILE")
        if not 0 <= mask_ratio < 1 or (patch_size is not None and patch_size < 1):
            raise InputError("mask_ratio must be at least 0 and below 1, and patch_size positive")
        network, name = own_generator(generator)
        _keep_one_target(network, target, name)
        super().__init__(
            network,
            surrogate,
            network.eps if eps is None else eps,
            objective=objective,
            views=views,
            **training,
        )
        self.mask_ratio, self.patch_size = mask_ratio, patch_size or 0
        self.parents["generator"] = Parent(name, hash_weights(network.state_dict()))
        self.train()

    def get_ready(self, data: StageData) -> None:
        super().get_ready(data)
        self.patch_size = self.patch_size or min(32, max(data.image_size // 7, 1))
        patches = (data.image_size // self.patch_size) ** 2
        if self.mask_ratio and not int(self.mask_ratio * patches):
            raise InputError(
                f"mask_ratio {self.mask_ratio} of {patches} patches masks nothing: lower patch_size"
            )

    def perturbation(self, images: Tensor, goal: Goal) -> Tensor:
        return super().perturbation(images, goal) * patch_mask(images, self.mask_ratio, self.patch_size)


def patch_mask(images: Tensor, ratio: float, patch_size: int) -> Tensor:
    """N x 1 x H x W of ones, with ⌊ratio × patches⌋ patches zeroed anew for each image.

    Only whole patches count, so at 299 px it zeroes 16 of 9 x 9, as the release does.
    """
    height, width = images.shape[-2:]
    rows, columns = height // patch_size, width // patch_size
    rank = torch.rand(len(images), rows * columns, device=images.device).argsort(1)
    kept = (rank >= int(ratio * rows * columns)).view(len(images), 1, rows, columns)
    pixels = kept.repeat_interleave(patch_size, 2).repeat_interleave(patch_size, 3)
    return F.pad(pixels, (0, width % patch_size, 0, height % patch_size), value=True)


def _keep_one_target(network: Generator, target: int | str | None, file: str) -> None:
    if (targets := network.targets) is None:
        raise InputError(f"{file} is untargeted; masked fine-tuning needs a targeted generator")
    row = 0 if target is None else targets.indices.index(targets.find(target))
    one = slice(row, row + 1)
    embeddings = None if network.embeddings is None else network.embeddings[one]
    network.aim(replace(targets, indices=targets.indices[one], prompts=targets.prompts[one]), embeddings)
