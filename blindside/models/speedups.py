"""Faster forms of the generators' layers and of CLIP's attention pool, swapped in by `speed_up`.

Each uses the weights of the layer that it stands for, and is tested against it for outputs and gradients.
"""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.models.generators.cgnc import CGNC, AttentionBlock, FusionStage
from blindside.models.generators.resnet import Trunk
from blindside.models.generators.texture_tint import TextureTint
from blindside.models.generators.unet import LinearAttention, UNet

Network = TypeVar("Network", bound=nn.Module)
ATTENTION_SCORES = 2**24  # computed at a time, so that generating a large image fits in memory


@torch.inference_mode(False)
def speed_up(network: Network) -> Network:
    """Make Blindside's generators, and CLIP's ResNets, faster in place. Other networks are left alone.

    The state dict's keys and values and the order of the parameters do not change, and a second call does
    nothing. Call it before training starts, since it lays a generator's weights out channels-last.

    Returns:
        The same network.
    """
    for part in network.modules():
        if isinstance(part, CGNC | Trunk | UNet | TextureTint):
            part.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            for layer in part.modules():
                _swap(layer)
        elif type(part).__name__ == "AttentionPool2d" and type(part).__module__.startswith("open_clip."):
            part.__class__ = OneQueryPool
    return network


def _swap(layer: nn.Module) -> None:
    """By exact type, so that a user's subclass keeps its own methods."""
    if type(layer) is nn.Conv2d and layer.padding_mode == "reflect":
        layer.__class__ = ReflectedConv
    elif type(layer) is nn.Dropout:
        layer.__class__ = ByteDropout
    elif type(layer) is FusionStage:
        layer.__class__ = BiasFusionStage
    elif type(layer) is AttentionBlock:
        layer.__class__ = MergedAttentionBlock
    elif type(layer) is LinearAttention:
        layer.__class__ = PooledLinearAttention
        keys, width = layer.keys.weight.shape
        block = layer.keys.weight.new_ones(keys // layer.heads, width // layer.heads)
        layer.register_buffer("own_head", torch.block_diag(*[block] * layer.heads), persistent=False)


class ReflectedConv(nn.Conv2d):
    """Pads in the input's own type. On a CPU, a layer with three outputs is computed by columns."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):  # it would pad in float32, and cast back
            padded = F.pad(input, self._reversed_padding_repeated_twice, "reflect")
        is_simple = self.stride == self.dilation == (1, 1) and self.groups == 1
        if not (self.out_channels <= 3 and is_simple and _eager_cpu(input)):
            return F.conv2d(padded, self.weight, self.bias, self.stride, 0, self.dilation, self.groups)
        output = _convolve_by_columns(padded, self.weight)
        return output if self.bias is None else output + self.bias[:, None, None]


def _convolve_by_columns(features: Tensor, weight: Tensor) -> Tensor:
    """Three outputs leave most of a vector register idle, so each column of the kernel gets its own."""
    outputs, _, _, side = weight.shape
    width = features.shape[3] - side + 1
    columns = F.conv2d(features, weight.permute(3, 0, 1, 2).flatten(0, 1)[..., None])
    columns = columns.contiguous().to(torch.promote_types(columns.dtype, torch.float32))
    first, *others = columns.split(outputs, 1)
    total = first[..., :width]
    for shift, column in enumerate(others, 1):
        total = total + column[..., shift : shift + width]
    return total


class ByteDropout(nn.Dropout):
    """A CPU draws a double for each value, on one core. At a rate of one half, a byte does as well."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p == 0.5 and input.dim() == 4 and _eager_cpu(input)):
            return super().forward(input)
        count, channels, height, width = input.shape
        draws = input.new_empty(input.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        factors = draws.view(torch.uint8)[: input.numel()].bitwise_and(2)  # 0 or 2
        return input * factors.view(count, height, width, channels).permute(0, 3, 1, 2)


class BiasFusionStage(FusionStage):
    """Never builds the constant planes. They add one value for each image and tap of the filter, wherever
    that tap does not fall on zero padding."""

    def convolve(self, features: Tensor, code: Tensor) -> Tensor:
        layer: Any = self.convolution
        reflects, padding = layer.padding_mode == "reflect", layer.padding
        if reflects:
            features, padding = F.pad(features, (padding[0],) * 4, "reflect"), 0
            features = features.contiguous(memory_format=torch.channels_last)
        for_features, for_code = layer.weight.split([features.shape[1], self.code_dim], 1)
        output = F.conv2d(features, for_features, None, layer.stride, padding)
        if not self.code_dim:
            return output
        taps = torch.einsum("nc,ocij->nijo", code, for_code).flatten(1, 2)
        if reflects:
            return output + taps.sum(1).to(output.dtype)[..., None, None]
        plane = features.new_ones(1, 1, *features.shape[2:])
        inside = F.unfold(plane, layer.kernel_size, padding=padding, stride=layer.stride)
        return output + (inside.mT @ taps).unflatten(1, output.shape[2:]).permute(0, 3, 1, 2)


class MergedAttentionBlock(AttentionBlock):
    """With one head, the self-attention's four projections multiply out to two."""

    def attend(self, tokens: Tensor, embeddings: Tensor) -> Tensor:
        normed = self.attention_norm(tokens).to(tokens.dtype)
        attended = _attend(F.linear(normed, self.keys.weight.T @ self.queries.weight), normed)
        tokens = tokens + F.linear(attended, self.attention_out.weight @ self.values.weight)
        return tokens + (self.text(embeddings) + self.attention_out.bias).to(tokens.dtype)[:, None]

    def feed_forward(self, tokens: Tensor) -> Tensor:
        normed = self.gate_norm(tokens).to(tokens.dtype)
        halves = zip(self.gate_in.weight.chunk(2), self.gate_in.bias.chunk(2), strict=True)
        value, gate = (F.linear(normed, *half) for half in halves)  # each contiguous, unlike halves of one
        return tokens + self.gate_out(value * F.gelu(gate))


def _attend(queries: Tensor, tokens: Tensor) -> Tensor:
    """One head of attention over N x positions x width `tokens`, which are both the keys and the values."""
    if _eager_cpu(tokens) and tokens.dtype == torch.bfloat16:
        # A CPU's fused kernel runs bf16 at a quarter of the speed of a matrix product.
        return attend_by_rows(queries, tokens, max(ATTENTION_SCORES // tokens.shape[1], 1))
    return F.scaled_dot_product_attention(queries[:, None], tokens[:, None], tokens[:, None])[:, 0]


def attend_by_rows(queries: Tensor, tokens: Tensor, rows: int) -> Tensor:
    """The same, an image and so many `rows` of its attention matrix at a time."""
    pairs = zip(queries * tokens.shape[2] ** -0.5, tokens, strict=True)
    parts = [(part @ own.T).softmax(1) @ own for asked, own in pairs for part in asked.split(rows)]
    return torch.cat(parts).view(queries.shape)


class PooledLinearAttention(LinearAttention):
    """Each key sums to one over positions, so the value and output projections can follow the pooling.
    They then run on a few vectors, and not at every position."""

    own_head: Tensor  # keys x width: 1 where a key and a value belong to one head

    def attend(self, tokens: Tensor) -> Tensor:
        keys = self.keys(tokens).mT.softmax(-1)
        queries = self.queries(tokens).mT.unflatten(1, (self.heads, -1)).softmax(2).flatten(1, 2)
        context = F.linear(self.values(keys @ tokens) * self.own_head, self.project.weight)
        return torch.baddbmm(self.project.bias, queries.mT, context)


class OneQueryPool(nn.Module):
    """The last layer of CLIP's ResNets. open_clip attends from every position, then keeps only the first.

    With one query, the key projection can move onto the query, and the value projection after the pooling.
    """

    positional_embedding: Tensor
    num_heads: int
    q_proj: nn.Linear
    k_proj: nn.Linear
    v_proj: nn.Linear
    c_proj: nn.Linear

    def forward(self, features: Tensor) -> Tensor:
        heads, tokens = self.num_heads, features.flatten(2).mT
        tokens = torch.cat([tokens.mean(1, keepdim=True), tokens], 1) + self.positional_embedding
        query = self.q_proj(tokens[:, 0]).unflatten(1, (heads, -1)).transpose(0, 1)  # heads x N x width
        query = query * query.shape[2] ** -0.5
        keys, values = (one.weight.unflatten(0, (heads, -1)) for one in (self.k_proj, self.v_proj))
        offset = query @ self.k_proj.bias.view(heads, -1, 1)  # inert, but DDP wants every weight used
        shares = ((query @ keys).transpose(0, 1) @ tokens.mT + offset.transpose(0, 1)).softmax(2)
        pooled = values @ (shares @ tokens).permute(1, 2, 0)
        return self.c_proj(pooled.flatten(0, 1).T + self.v_proj.bias)


def _eager_cpu(features: Tensor) -> bool:
    return features.is_cpu and not torch.compiler.is_compiling()
