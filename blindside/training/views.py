"""The views of a batch that a generator trains on. CGNC's release sums its loss over all three."""

from typing import Literal

import torch
from torch import Tensor
from torchvision.transforms import v2

from blindside.datamodules import Batch
from blindside.errors import InputError

View = Literal["plain", "rotated", "augmented"]


def make_view(view: View, batch: Batch) -> Tensor:
    """That view of a batch's images, in their shape and with a fresh draw for each."""
    images = batch.images
    if view == "rotated":
        if images.shape[2] != images.shape[3]:
            raise InputError(f"the rotated view needs square images, not {list(images.shape[2:])}")
        turns = torch.randint(4, (len(images),)).tolist()
        return torch.stack([image.rot90(turn, (1, 2)) for image, turn in zip(images, turns, strict=True)])
    if view == "augmented":
        augment = v2.Compose(
            [
                v2.RandomResizedCrop(images.shape[-2:]),
                v2.RandomHorizontalFlip(),
                v2.RandomApply([v2.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8),
                v2.RandomGrayscale(p=0.2),
            ]
        )
        return (torch.stack([augment(image) for image in images]) * 255).round().clamp(0, 255) / 255
    return images
