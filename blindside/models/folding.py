"""Folding a frozen surrogate's BatchNorm into the convolution before it.

The layers keep their names and weights, so the model keeps its hash. A hook on either sees the plain form.
"""

from collections import Counter
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


class ConvNormPair:
    """A convolution and the BatchNorm after it, with their folded weights."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        self.convolution, self.norm = convolution, norm
        self.key: object = None
        self.folded: dict[torch.dtype, tuple[Tensor, Tensor]] = {}  # all are kept: a CUDA graph may read one

    @property
    def active(self) -> bool:
        convolution, norm = self.convolution, self.norm
        watched = convolution._forward_hooks or norm._forward_pre_hooks or norm._forward_hooks
        learning = norm.training or convolution.weight.requires_grad
        return not (watched or learning or torch.compiler.is_compiling())  # the compiler fuses them itself

    def weights(self, device_type: str) -> tuple[Tensor, Tensor]:
        """In autocast's type already: it would convert frozen weights afresh on every pass."""
        weight, norm = self.convolution.weight, self.norm
        dtype = (
            torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else weight.dtype
        )
        if (key := (weight.data_ptr(), weight._version)) != self.key:
            self.key, self.folded = key, {}
        if dtype not in self.folded:
            statistics: Any = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
            with torch.inference_mode(False), torch.no_grad():
                scaled, bias = fuse_conv_bn_weights(weight, self.convolution.bias, *statistics)
                self.folded[dtype] = scaled.detach().to(dtype), bias.detach().to(dtype)
        return self.folded[dtype]


class FoldedConv(nn.Conv2d):
    pair: ConvNormPair

    def forward(self, input: Tensor) -> Tensor:
        if not self.pair.active:
            return super().forward(input)
        return self._conv_forward(input, *self.pair.weights(input.device.type))


class FoldedNorm(nn.BatchNorm2d):
    pair: ConvNormPair

    def forward(self, input: Tensor) -> Tensor:
        return input if self.pair.active else super().forward(input)


def fold_batch_norm(network: nn.Module, size: tuple[int, int]) -> None:
    """`network` is in evaluation mode, on the CPU, and takes images of this size."""
    if not any(type(layer) is nn.BatchNorm2d for layer in network.modules()):
        return
    for pair in _pairs(network, size):
        for layer, folded in ((pair.convolution, FoldedConv), (pair.norm, FoldedNorm)):
            layer.__class__, layer.pair = folded, pair  # type: ignore[assignment]


@torch.inference_mode(False)
@torch.enable_grad()
def _pairs(network: nn.Module, size: tuple[int, int]) -> list[ConvNormPair]:
    """By a trial pass's graph: layers that run once, where only the BatchNorm reads the convolution."""
    calls, producers, candidates = Counter[nn.Module](), {}, []
    exposed = set[Any]()  # what another module takes or returns, where a hook on that one would see it

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[layer] += 1
        if type(layer) not in (nn.Conv2d, nn.BatchNorm2d):
            exposed.update(one.grad_fn for one in (*inputs, output) if isinstance(one, Tensor))
        elif isinstance(layer, nn.Conv2d):
            producers[output.grad_fn] = layer
        elif (
            isinstance(layer, nn.BatchNorm2d) and layer.track_running_stats and inputs[0].grad_fn in producers
        ):
            candidates.append((inputs[0].grad_fn, ConvNormPair(producers[inputs[0].grad_fn], layer)))

    with ExitStack() as hooks:
        for layer in network.modules():
            hooks.enter_context(layer.register_forward_hook(note))
        nodes = [network(torch.zeros(1, 3, *size, requires_grad=True)).grad_fn]
    readers = Counter[Any]()
    for node in filter(None, nodes):  # the list grows as the walk goes back through the graph
        for earlier, _ in node.next_functions:
            readers[earlier] += 1
            if readers[earlier] == 1:
                nodes.append(earlier)
    return [
        pair
        for node, pair in candidates
        if node and node not in exposed and readers[node] == calls[pair.convolution] == calls[pair.norm] == 1
    ]
