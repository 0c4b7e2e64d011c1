"""CGNC's generator: VL-Purifier, F-Encoder and CA-Decoder (section 3.2 of its paper)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from blindside.errors import InputError
from blindside.models.generators.base import Generator
from blindside.models.generators.resnet import Decoder, ResidualBlock, blur, reflected

CODE_DIM = 16


class CGNC(Generator):
    """One generator for many targets. The defaults are the released network; the rest are its ablations.

    Args:
        width: Channels at full resolution; the residual and attention blocks have four times as many.
        depth: Residual blocks.
        attention_blocks: Attention blocks, spread evenly between the residual ones. 0 is CGNC-CA.
        condition: CLIP's embedding of the target's name, or a one-hot vector (CGNC-t).
        purifier: Reduce the embedding to 16 values before the encoder sees it. False is CGNC-P.
        fusion: Append those values to the input of each encoder stage. False is CGNC-F.
        embedding_dim: Width of the text encoder's output, or of the one-hot vector.
        dropout: Rate inside the residual blocks.
        gain: A factor before the tanh. A low one keeps a short run at a high rate from saturating it.
        smooth: Blur the perturbation, as the release does. The paper's equation does not.
    """

    def __init__(
        self,
        width: int = 64,
        depth: int = 6,
        attention_blocks: int = 2,
        condition: Literal["text", "one-hot"] = "text",
        purifier: bool = True,
        fusion: bool = True,
        embedding_dim: int = 512,
        dropout: float = 0.5,
        gain: float = 1.0,
        smooth: bool = True,
    ) -> None:
        super().__init__()
        if width < 1 or depth < 0 or attention_blocks < 0:
            raise InputError("CGNC needs a positive width, and no negative depth or attention_blocks")
        if not fusion and not attention_blocks:
            raise InputError("with no fusion and no attention blocks, CGNC would never see its target")
        self.condition, self.embedding_dim = condition, embedding_dim
        self.gain, self.smooth = gain, smooth
        self.purifier: nn.Module | None = None
        code = embedding_dim if fusion else 0  # the planes that each encoder stage appends
        if fusion and purifier:
            self.purifier, code = spectral_norm(nn.Linear(embedding_dim, CODE_DIM, bias=False)), CODE_DIM
        self.encoder = nn.ModuleList(
            [
                FusionStage(reflected(3 + code, width, 7, bias=False), code),
                FusionStage(nn.Conv2d(width + code, 2 * width, 3, 2, 1, bias=False), code),
                FusionStage(nn.Conv2d(2 * width + code, 4 * width, 3, 2, 1, bias=False), code),
            ]
        )
        blocks: list[nn.Module] = [ResidualBlock(4 * width, dropout) for _ in range(depth)]
        for number in range(attention_blocks, 0, -1):
            blocks.insert(number * depth // (attention_blocks + 1), AttentionBlock(4 * width, embedding_dim))
        self.blocks = nn.ModuleList(blocks)
        self.decoder = Decoder(width)

    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # the power iteration needs float32
            code = embeddings if self.purifier is None else self.purifier(embeddings)
        features = images
        for stage in self.encoder:
            features = stage(features, code)
        for block in self.blocks:
            features = block(features, embeddings) if isinstance(block, AttentionBlock) else block(features)
        bounded = torch.tanh(self.gain * self.decoder(features, images.shape[-2:]))
        return eps * (blur(bounded) if self.smooth else bounded)


class FusionStage(nn.Module):
    """Append the target's code as `code_dim` constant planes; then convolution, BatchNorm and ReLU."""

    def __init__(self, convolution: nn.Conv2d, code_dim: int) -> None:
        super().__init__()
        self.convolution, self.code_dim = convolution, code_dim
        self.norm = nn.BatchNorm2d(convolution.out_channels)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        return F.relu(self.norm(self.convolve(features, code)), inplace=True)

    def convolve(self, features: Tensor, code: Tensor) -> Tensor:
        if self.code_dim:
            planes = code[..., None, None].expand(-1, -1, *features.shape[2:])
            features = torch.cat([features, planes], 1)
        return self.convolution(features)


class AttentionBlock(nn.Module):
    """Self-attention, cross-attention to the target (Eq. 2) and a gated feed-forward, with one head.

    The text is one token, so the cross-attention's softmax is always 1 and it adds the token's value to
    every position. Its queries and keys could affect nothing, and are left out.
    """

    def __init__(self, width: int, embedding_dim: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(math.gcd(32, width), width, eps=1e-6)
        self.enter = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.queries, self.keys, self.values = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.attention_out = nn.Linear(width, width)
        self.text = nn.Sequential(nn.Linear(embedding_dim, width, bias=False), nn.Linear(width, width))
        self.gate_norm = nn.LayerNorm(width)
        self.gate_in, self.gate_out = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.leave = nn.Linear(width, width)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)

    def forward(self, features: Tensor, embeddings: Tensor) -> Tensor:
        tokens = self.enter(self.norm(features).flatten(2).mT)
        tokens = self.feed_forward(self.attend(tokens, embeddings))
        return features + self.leave(tokens).unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)

    def attend(self, tokens: Tensor, embeddings: Tensor) -> Tensor:
        normed = self.attention_norm(tokens)[:, None]  # N x 1 head x positions x width
        attended = F.scaled_dot_product_attention(
            self.queries(normed), self.keys(normed), self.values(normed)
        )
        return tokens + self.attention_out(attended[:, 0]) + self.text(embeddings)[:, None]

    def feed_forward(self, tokens: Tensor) -> Tensor:
        value, gate = self.gate_in(self.gate_norm(tokens)).chunk(2, -1)
        return tokens + self.gate_out(value * F.gelu(gate))
