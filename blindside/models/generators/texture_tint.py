"""Blindside's own generator: cheap, and made to spend the budget on two kinds of victim at once."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models.generators.base import Generator

CELL = 8  # the side, in pixels, over which the tint is one colour and the texture has unit variance
SHARPNESS = 2.5  # before the tanh: most pixels reach the budget, and still get a gradient


class TextureTint(Generator):
    """δ = ε·tanh(2.5·(texture + `tint`·colour)), computed at a quarter and an eighth of the image's side.

    Pretrained victims fall to fine texture, and victims trained from scratch to colour. A single output
    saturates on one of the two and stays there. So the texture is normalised in every cell, where it cannot
    fade, and the colour over the batch, where it cannot become one tint for all images.

    Args:
        width: Channels at a quarter of the side; there are twice as many at an eighth.
        depth: Residual blocks at an eighth of the side.
        tint: The most that the colour may shift the texture, in its standard deviations.
        embedding_dim: The most targets that it can have. With 0 it is not conditional.
    """

    def __init__(self, width: int = 48, depth: int = 2, tint: float = 1.3, embedding_dim: int = 0) -> None:
        super().__init__()
        if width < 1 or depth < 1 or not 0 <= tint < math.inf or embedding_dim < 0:
            raise InputError("TextureTint needs a positive width and depth, and no negative setting")
        self.condition = "one-hot" if embedding_dim else None
        self.embedding_dim, self.tint = embedding_dim, tint
        self.stem, self.down = nn.Conv2d(3, width, 4, 4), nn.Conv2d(width, 2 * width, 2, 2)
        self.coarse = nn.ModuleList(Block(2 * width, embedding_dim) for _ in range(depth))
        self.context = nn.Linear(2 * width, 2 * width)
        self.colour = nn.Sequential(nn.Conv2d(2 * width, 3, 1, bias=False), nn.BatchNorm2d(3, affine=False))
        self.up, self.fine = nn.Conv2d(2 * width, width, 1), Block(width, embedding_dim)
        self.texture = nn.Sequential(nn.Conv2d(width, 3 * 4**2, 3, padding=1), nn.PixelShuffle(4))

    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        height, width = images.shape[-2:]
        fine = self.stem(F.pad(4 * images - 2, (0, -width % CELL, 0, -height % CELL), "replicate"))
        first, *others = self.coarse
        coarse = first(self.down(F.relu(fine)), embeddings)
        coarse = coarse + self.context(coarse.mean((2, 3)))[..., None, None]
        for block in others:
            coarse = block(coarse, embeddings)
        fine = self.fine(fine + _enlarge(self.up(coarse), 2), embeddings)
        colour = _enlarge(torch.tanh(2 * self.colour(coarse).float()), CELL)
        return eps * torch.tanh(SHARPNESS * (_standardise(self.texture(fine).float()) + self.tint * colour))


class Block(nn.Module):
    """A residual convolution. A target scales and shifts each of its channels."""

    def __init__(self, width: int, embedding_dim: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width))
        self.modulation = nn.Parameter(torch.zeros(2 * width, embedding_dim)) if embedding_dim else None

    def forward(self, features: Tensor, embeddings: Tensor | None) -> Tensor:
        change = self.body(features)
        if self.modulation is not None and embeddings is not None:
            # Times four, so that the targets part early in a short run.
            scale, shift = F.linear(4 * embeddings, self.modulation)[..., None, None].chunk(2, 1)
            change = change * (1 + scale) + shift
        return features + F.relu(change)


def _standardise(texture: Tensor) -> Tensor:
    texture = texture - _enlarge(F.avg_pool2d(texture, CELL), CELL)
    return texture * F.interpolate((F.avg_pool2d(texture.square(), CELL) + 1e-6).rsqrt(), scale_factor=CELL)


def _enlarge(features: Tensor, factor: int) -> Tensor:
    return F.interpolate(features, scale_factor=factor, mode="bilinear")
