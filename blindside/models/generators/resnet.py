"""The residual trunk that CGNC inherits from earlier generative attacks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ResidualBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *activated(nn.Conv2d(width, width, 3, padding=1, padding_mode="reflect", bias=False)),
            nn.Dropout(dropout),
            nn.Conv2d(width, width, 3, padding=1, padding_mode="reflect", bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class Decoder(nn.Module):
    """From 4 x `width` channels at a quarter of the size to three unbounded float32 channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.up1 = activated(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, output_padding=1, bias=False))
        self.up2 = activated(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, output_padding=1, bias=False))
        self.out = nn.Conv2d(width, 3, 7, padding=3, padding_mode="reflect")

    def forward(self, features: Tensor, size: torch.Size) -> Tensor:
        output = self.out(self.up2(self.up1(features))).float()
        # Sides come out rounded up to a multiple of four. Published weights drop the top and the right.
        return output[..., -size[0] :, : size[1]]


def activated(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))


def blur(images: Tensor) -> Tensor:
    """A 3 x 3 Gaussian with σ = 1 and zero padding, in float32."""
    line = torch.tensor([-0.5, 0, -0.5], device=images.device).softmax(0)
    with torch.autocast(images.device.type, enabled=False):
        return F.conv2d(images, line.outer(line).expand(3, 1, 3, 3), padding=1, groups=3)
