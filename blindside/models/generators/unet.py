"""MF-CLIP's generator: a small U-Net with linear attention in its residual blocks."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models.generators.base import Generator
from blindside.models.generators.resnet import reflected


class UNet(Generator):
    """Untargeted. The defaults are the paper's network, with 1,768,547 parameters.

    Args:
        width: Channels at full resolution; they double at each of the two halvings.
        depth: Residual blocks at the lowest resolution.
        gain: A factor on the last layer. Clipped values get no gradient, and a low gain keeps a short run
            at a high rate from clipping them all.
    """

    def __init__(self, width: int = 32, depth: int = 3, gain: float = 1.0) -> None:
        super().__init__()
        if width < 2 or width % 2 or depth < 0:
            raise InputError(
                f"the U-Net needs an even width and a depth of 0 or more, not {width} and {depth}"
            )
        self.gain = gain
        self.stem = _activated(reflected(3, width, 7))
        self.down1 = nn.Sequential(nn.Conv2d(width, 2 * width, 4, 2, 1), AttentionResidual(2 * width))
        self.down2 = nn.Sequential(nn.Conv2d(2 * width, 4 * width, 4, 2, 1), AttentionResidual(4 * width))
        self.middle = nn.Sequential(*(AttentionResidual(4 * width) for _ in range(depth)))
        self.up2 = _activated(nn.Conv2d(4 * width, 2 * width, 3, padding=1))
        self.up1 = _activated(nn.Conv2d(2 * width, width, 3, padding=1))
        self.out = reflected(width, 3, 7)

    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        full = self.stem(images)
        half = self.down1(full)
        features = self.middle(self.down2(half))
        features = self.up2(_enlarge(features, half)) + half
        features = self.up1(_enlarge(features, full)) + full
        return self.gain * self.out(features).float()


class AttentionResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_activated(nn.Conv2d(width, width, 3, padding=1)),
            nn.Conv2d(width, width, 3, padding=1),
            nn.BatchNorm2d(width),
            LinearAttention(width),
        )
        self.shortcut = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return F.leaky_relu(self.body(features) + self.shortcut(features), 0.2)


class LinearAttention(nn.Module):
    """Efficient attention (Shen et al., 2021): per head, (V·Kᵀ)·Q, projected and added to the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        keys = width // 4
        self.heads = math.gcd(8, max(keys // 2, 1), keys)  # fewer than 8 only in a narrow network
        self.queries, self.keys = nn.Linear(width, keys), nn.Linear(width, keys)
        self.values, self.project = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        attended = self.attend(features.flatten(2).mT)
        return features + attended.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)

    def attend(self, tokens: Tensor) -> Tensor:
        """N x positions x width, in and out."""
        queries, keys, values = (  # each N x heads x channels x positions
            layer(tokens).mT.unflatten(1, (self.heads, -1))
            for layer in (self.queries, self.keys, self.values)
        )
        context = values @ keys.softmax(3).mT
        return self.project((context @ queries.softmax(2)).flatten(1, 2).mT)


def _activated(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(
        convolution, nn.BatchNorm2d(convolution.out_channels), nn.LeakyReLU(0.2, inplace=True)
    )


def _enlarge(features: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(features, like.shape[-2:], mode="bilinear", align_corners=True)
