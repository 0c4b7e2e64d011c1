"""MF-CLIP's surrogate: an image tower under an additive angular margin head (Eq. 7)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.errors import InputError


class MarginHead(nn.Module):
    """Scaled cosines between N x D features and one direction per class. Always in float32."""

    def __init__(self, features: int, classes: int, scale: float = 16.0, margin: float = 0.15) -> None:
        super().__init__()
        if scale <= 0 or not 0 <= margin < math.pi / 2:
            raise InputError(f"scale must be positive and margin from 0 to π/2; got {scale} and {margin}")
        self.scale, self.margin = scale, margin
        self.weight = nn.Parameter(F.normalize(torch.empty(classes, features).uniform_(-1, 1)))

    def forward(self, features: Tensor) -> Tensor:
        # bf16 cannot tell a cosine of 0.999 from 1, and autocast would cast the product back down.
        with torch.autocast(features.device.type, enabled=False):
            return self.scale * F.linear(F.normalize(features.float()), F.normalize(self.weight.float()))

    def with_margin(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Turn each label's s·cos θ into s·cos(θ + m), except where θ + m would pass π."""
        cosine = logits.gather(1, labels[:, None]) / self.scale
        sine = (1 - cosine.square()).clamp_min(1e-6).sqrt()  # the floor keeps the gradient finite at ±1
        shifted = cosine * math.cos(self.margin) - sine * math.sin(self.margin)
        shifted = torch.where(cosine > -math.cos(self.margin), shifted, cosine)
        return logits.scatter(1, labels[:, None], self.scale * shifted)


class MarginNetwork(nn.Module):
    def __init__(self, tower: nn.Module, head: MarginHead) -> None:
        super().__init__()
        self.tower, self.head = tower, head

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.embed(images))

    def embed(self, images: Tensor) -> Tensor:
        features = self.tower(images)
        return features[0] if isinstance(features, tuple) else features  # CoCa's tower adds its tokens
