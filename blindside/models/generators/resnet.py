"""The residual generator of the earlier generative attacks, whose trunk CGNC inherits."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models.classifier import IMAGENET_STATISTICS
from blindside.models.generators.base import Generator


class ResNet(Generator):
    """The generator of BIA, CD-AP and TTP, with 7,841,411 parameters. It draws a whole image, which is
    then clipped to the budget around the clean one.

    Args:
        width: Channels at full resolution; the residual blocks have four times as many.
        depth: Residual blocks.
        dropout: Rate inside the residual blocks.
        smooth: Blur the drawn image before clipping it, as TTP does.
    """

    def __init__(self, width: int = 64, depth: int = 6, dropout: float = 0.5, smooth: bool = False) -> None:
        super().__init__()
        self.trunk, self.smooth = Trunk(width, depth, dropout), smooth

    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        drawn = (self.trunk(images).tanh() + 1) / 2
        return (blur(drawn) if self.smooth else drawn) - images


class GAP(Generator):
    """Poursaeed et al., CVPR 2018. Each channel of each perturbation is scaled into the budget, not clipped.

    Args:
        width: Channels at full resolution; the residual blocks have four times as many.
        depth: Residual blocks.
    """

    statistics: Tensor

    def __init__(self, width: int = 64, depth: int = 6) -> None:
        super().__init__()
        self.trunk = Trunk(width, depth, dropout=0)
        self.register_buffer("statistics", torch.tensor(IMAGENET_STATISTICS), persistent=False)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.normal_(layer.weight, 0, 0.02)
            elif isinstance(layer, nn.BatchNorm2d):
                nn.init.normal_(layer.weight, 1, 0.02)

    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        mean, std = self.statistics[..., None, None]
        output = self.trunk((images - mean) / std).tanh()
        peak = output.detach().abs().amax((2, 3), keepdim=True)
        return output * (eps / peak.clamp_min(1e-12)).clamp_max(1)


class Trunk(nn.Module):
    """Images to three unbounded float32 channels of the same size."""

    def __init__(self, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        if width < 1 or depth < 0:
            raise InputError(
                f"a generator needs a positive width and no negative depth, not {width} and {depth}"
            )
        self.encoder = nn.Sequential(
            activated(reflected(3, width, 7, bias=False)),
            activated(nn.Conv2d(width, 2 * width, 3, 2, 1, bias=False)),
            activated(nn.Conv2d(2 * width, 4 * width, 3, 2, 1, bias=False)),
        )
        self.blocks = nn.Sequential(*(ResidualBlock(4 * width, dropout) for _ in range(depth)))
        self.decoder = Decoder(width)

    def forward(self, images: Tensor) -> Tensor:
        return self.decoder(self.blocks(self.encoder(images)), images.shape[-2:])


class ResidualBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *activated(reflected(width, width, 3, bias=False)),
            nn.Dropout(dropout),
            reflected(width, width, 3, bias=False),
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
        self.out = reflected(width, 3, 7)

    def forward(self, features: Tensor, size: torch.Size) -> Tensor:
        output = self.out(self.up2(self.up1(features))).float()
        # Sides come out rounded up to a multiple of four. Published weights drop the top and the right.
        return output[..., -size[0] :, : size[1]]


def reflected(inputs: int, outputs: int, side: int, bias: bool = True) -> nn.Conv2d:
    """A convolution that keeps the size, by reflecting the features at their borders."""
    return nn.Conv2d(inputs, outputs, side, padding=side // 2, padding_mode="reflect", bias=bias)


def activated(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))


def blur(images: Tensor) -> Tensor:
    """A 3 x 3 Gaussian with σ = 1 and zero padding, in float32."""
    line = (torch.arange(-1.0, 2.0, device=images.device).square() / -2).softmax(0)
    with torch.autocast(images.device.type, enabled=False):
        return F.conv2d(images, line.outer(line).expand(3, 1, 3, 3), padding=1, groups=3)
