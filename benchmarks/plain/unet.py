"""MF-CLIP's U-Net as its paper's code defines it. The layers have the names of the product's."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEADS = 8


class PlainUNet(nn.Module):
    def __init__(self, eps: float = 16 / 255) -> None:
        super().__init__()
        self.eps = eps
        self.stem = _activated(nn.Conv2d(3, 32, 7, padding=3, padding_mode="reflect"))
        self.down1 = nn.Sequential(nn.Conv2d(32, 64, 4, 2, 1), Residual(64))
        self.down2 = nn.Sequential(nn.Conv2d(64, 128, 4, 2, 1), Residual(128))
        self.middle = nn.Sequential(*(Residual(128) for _ in range(3)))
        self.up2 = _activated(nn.Conv2d(128, 64, 3, padding=1))
        self.up1 = _activated(nn.Conv2d(64, 32, 3, padding=1))
        self.out = nn.Conv2d(32, 3, 7, padding=3, padding_mode="reflect")

    def forward(self, images: Tensor) -> Tensor:
        full = self.stem(images)
        half = self.down1(full)
        features = self.middle(self.down2(half))
        for stage, skip in ((self.up2, half), (self.up1, full)):
            enlarged = F.interpolate(features, scale_factor=2, mode="bilinear", align_corners=True)
            features = stage(enlarged) + skip
        return self.out(features).clamp(-self.eps, self.eps)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.body = nn.Sequential(*_activated(first), second, nn.BatchNorm2d(width), Attention(width))
        self.shortcut = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return F.leaky_relu(self.body(features) + self.shortcut(features), 0.2)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries, self.keys = nn.Conv2d(width, width // 4, 1), nn.Conv2d(width, width // 4, 1)
        self.values, self.project = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        parts = (
            layer(features).flatten(2).chunk(HEADS, 1) for layer in (self.queries, self.keys, self.values)
        )
        heads = [(v @ k.softmax(2).mT) @ q.softmax(1) for q, k, v in zip(*parts, strict=True)]
        return features + self.project(torch.cat(heads, 1).view_as(features))


def _activated(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(
        convolution, nn.BatchNorm2d(convolution.out_channels), nn.LeakyReLU(0.2, inplace=True)
    )
