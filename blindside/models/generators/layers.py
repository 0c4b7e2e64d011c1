"""torch's layers, with the same weights and results, computed another way where that is faster on a CPU."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.models.generators.winograd import winograd

# Without AVX-512, oneDNN has no fast kernel for the weight gradient of a channels-last convolution.
AVX2_ONLY = torch.backends.cpu.get_cpu_capability() == "AVX2"
WINOGRAD_CHANNELS, WINOGRAD_PIXELS = 96, 1024  # with fewer, its transforms cost more than it saves
ATTENTION_SCORES = 2**24  # computed at a time, so that generating a large image fits in memory


class Conv2d(nn.Conv2d):
    """Square, with no groups and no dilation."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        stride, padding = self.stride[0], int(self.padding[0])
        if self.padding_mode != "zeros":
            with torch.autocast(input.device.type, enabled=False):  # it would pad in float32, and cast back
                input, padding = F.pad(input, (padding,) * 4, self.padding_mode), 0
        if not _eager_cpu(input):
            return F.conv2d(input, weight, bias, stride, padding)
        if self.out_channels <= 3 and (stride, padding) == (1, 0):
            output = by_columns(input, weight)
        elif (
            not torch.is_autocast_enabled("cpu")  # its transforms would magnify bf16's rounding
            and (self.kernel_size, stride) == ((3, 3), 1)
            and min(weight.shape[:2]) >= WINOGRAD_CHANNELS
            and input[:, 0].numel() >= WINOGRAD_PIXELS
        ):
            output = winograd(input, weight, padding)
        else:
            return convolve(input, weight, bias, stride, padding)
        return output if bias is None else output + bias[:, None, None]


class Upsampling(nn.ConvTranspose2d):
    """A 3 x 3 transposed convolution that doubles each side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, 2, 1, output_padding=1, bias=False)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if not _on_avx2(input):
            return super().forward(input, output_size)
        return _PlanarWeightGradient.apply(
            input, self.weight, None, ([2, 2], [1, 1], [1, 1], True, [1, 1], 1)
        )


class Dropout(nn.Dropout):
    """A CPU draws a double for each value, on one core. At a rate of one half, a byte does as well."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p == 0.5 and _eager_cpu(input)):
            return super().forward(input)
        count, channels, height, width = input.shape
        draws = torch.empty(input.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        factors = draws.view(torch.uint8)[: input.numel()].bitwise_and(2)  # 0 or 2
        return input * factors.view(count, height, width, channels).permute(0, 3, 1, 2)


def convolve(features: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    if not _on_avx2(features) or weight.shape[2:] == (1, 1):
        return F.conv2d(features, weight, bias, stride, padding)
    geometry = ([stride] * 2, [padding] * 2, [1, 1], False, [0, 0], 1)
    return _PlanarWeightGradient.apply(features, weight, bias, geometry)


def attend(queries: Tensor, tokens: Tensor) -> Tensor:
    """One head of attention, over N x positions x width `tokens` that are both the keys and the values.

    A CPU's fused kernel runs bf16 at a quarter of the speed of a matrix product.
    """
    if not (_eager_cpu(tokens) and tokens.dtype == torch.bfloat16):
        return F.scaled_dot_product_attention(queries[:, None], tokens[:, None], tokens[:, None])[:, 0]
    return by_rows(queries, tokens, max(ATTENTION_SCORES // tokens.shape[1], 1))


def by_rows(queries: Tensor, tokens: Tensor, rows: int) -> Tensor:
    """The same, an image and so many `rows` of its attention matrix at a time."""
    pairs = zip(queries * tokens.shape[2] ** -0.5, tokens, strict=True)
    parts = [(part @ own.T).softmax(1) @ own for asked, own in pairs for part in asked.split(rows)]
    return torch.cat(parts).view(queries.shape)


def by_columns(features: Tensor, weight: Tensor) -> Tensor:
    """An unpadded convolution. Three outputs leave most of a vector register idle, so each column of the
    kernel becomes an output of its own, and those are shifted and added in float32 or better."""
    outputs, _, _, side = weight.shape
    columns = convolve(features, weight.permute(3, 0, 1, 2).flatten(0, 1)[..., None], None, 1, 0)
    columns = columns.contiguous().to(torch.promote_types(columns.dtype, torch.float32)).split(outputs, 1)
    width = features.shape[3] - side + 1
    return reduce(torch.add, (part[..., at : at + width] for at, part in enumerate(columns)))


class _PlanarWeightGradient(torch.autograd.Function):
    """A convolution whose weight gradient alone is computed channels-first."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.geometry = geometry
        return torch.convolution(features, weight, bias, *geometry)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        def differentiate(tensors: Any, *wanted: bool) -> Any:
            return torch.ops.aten.convolution_backward(*tensors, [gradient.shape[1]], *ctx.geometry, wanted)

        tensors, (of_features, *of_weights, _) = (gradient, *ctx.saved_tensors), ctx.needs_input_grad
        first = differentiate(tensors, True, False, False)[0] if of_features else None
        planar = [one.clone(memory_format=torch.contiguous_format) for one in tensors]
        return first, *differentiate(planar, False, *of_weights)[1:], None


def _eager_cpu(features: Tensor) -> bool:
    return features.is_cpu and not torch.compiler.is_compiling()


def _on_avx2(features: Tensor) -> bool:
    return AVX2_ONLY and _eager_cpu(features) and not torch.is_autocast_enabled("cpu")
