"""CGNC's generator: VL-Purifier, F-Encoder and CA-Decoder (section 3.2 of its paper)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from blindside.errors import InputError
from blindside.models.generators.base import Generator
from blindside.models.generators.layers import attend, convolve
from blindside.models.generators.resnet import Decoder, ResidualBlock, blur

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
        purified = purifier and fusion
        self.purifier = spectral_norm(nn.Linear(embedding_dim, CODE_DIM, bias=False)) if purified else None
        code = (CODE_DIM if purifier else embedding_dim) if fusion else 0
        self.encoder = nn.ModuleList(
            [
                FusionStage(nn.Conv2d(3 + code, width, 7, bias=False), code),
                FusionStage(nn.Conv2d(width + code, 2 * width, 3, 2, 1, bias=False), code),
                FusionStage(nn.Conv2d(2 * width + code, 4 * width, 3, 2, 1, bias=False), code),
            ]
        )
        blocks: list[nn.Module] = [ResidualBlock(4 * width, dropout) for _ in range(depth)]
        for number in range(attention_blocks, 0, -1):
            blocks.insert(number * depth // (attention_blocks + 1), AttentionBlock(4 * width, embedding_dim))
        self.blocks = nn.ModuleList(blocks)
        self.decoder = Decoder(width)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # the power iteration needs float32
            code = embeddings if self.purifier is None else self.purifier(embeddings)
        features = F.pad(images, (3, 3, 3, 3), "reflect").contiguous(memory_format=torch.channels_last)
        for stage in self.encoder:
            features = stage(features, code)
        for block in self.blocks:
            features = block(features, embeddings) if isinstance(block, AttentionBlock) else block(features)
        bounded = torch.tanh(self.gain * self.decoder(features, images.shape[-2:]))
        return eps * (blur(bounded) if self.smooth else bounded)


class FusionStage(nn.Module):
    """Convolution, BatchNorm and ReLU over the features with `code_dim` constant planes appended.

    The planes are never built. They add one value per image and filter tap, wherever that tap falls
    inside the image and not on the zero padding.
    """

    def __init__(self, convolution: nn.Conv2d, code_dim: int) -> None:
        super().__init__()
        self.convolution, self.code_dim = convolution, code_dim
        self.norm = nn.BatchNorm2d(convolution.out_channels)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        layer = self.convolution
        for_features, for_code = layer.weight.split([features.shape[1], self.code_dim], 1)
        output = convolve(features, for_features, None, layer.stride[0], int(layer.padding[0]))
        if self.code_dim:
            taps = torch.einsum("nc,ocij->nijo", code, for_code).flatten(1, 2)
            if not layer.padding[0]:  # every tap falls inside
                return F.relu(self.norm(output + taps.sum(1).to(output.dtype)[..., None, None]), inplace=True)
            plane = features.new_ones(1, 1, *features.shape[2:])
            inside = F.unfold(plane, layer.kernel_size, padding=layer.padding, stride=layer.stride)  # type: ignore[arg-type]
            output = output + (inside.mT @ taps).unflatten(1, output.shape[2:]).permute(0, 3, 1, 2)
        return F.relu(self.norm(output), inplace=True)


class AttentionBlock(nn.Module):
    """Self-attention, cross-attention to the target (Eq. 2) and a gated feed-forward, with one head.

    The text is one token, so the cross-attention's softmax is always 1 and it adds the token's value to
    every position. Its queries and keys could affect nothing, and are left out. With one head, the
    self-attention's four projections multiply out to two.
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
        head = self.attention_norm(tokens).to(tokens.dtype)
        attended = attend(F.linear(head, self.keys.weight.T @ self.queries.weight), head)
        attended = F.linear(attended, self.attention_out.weight @ self.values.weight)
        tokens = (
            tokens + attended + (self.text(embeddings) + self.attention_out.bias).to(tokens.dtype)[:, None]
        )
        normed = self.gate_norm(tokens).to(tokens.dtype)
        halves = zip(self.gate_in.weight.chunk(2), self.gate_in.bias.chunk(2), strict=True)
        value, gate = (F.linear(normed, *half) for half in halves)  # each contiguous, unlike halves of one
        tokens = tokens + self.gate_out(value * F.gelu(gate))
        return features + self.leave(tokens).unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)
