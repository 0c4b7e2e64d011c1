"""BPA, the backward propagation attack (Wang et al., NeurIPS 2023)."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules.utils import _pair

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.features import tapped
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.features import Layers, member_layers
from blindside.objectives.softened import SlopedReLUs
from blindside.objectives.wrapper import Wrapper


class SmoothBackward(Wrapper):
    """The same loss, but the later ReLUs have SiLU's slope, and the first max pool a softmax's.

    Args:
        objective: The loss; cross-entropy by default.
        layer: The ReLUs that run after this layer change. One name, or one for each member of an ensemble.
            By default the first block of the third stage.
        temperature: What a pooling window's values are multiplied by, before the softmax.
    """

    def __init__(
        self, objective: Objective | None = None, layer: Layers = None, temperature: float = 10.0
    ) -> None:
        if temperature <= 0:
            raise InputError(f"temperature must be above 0; got {temperature}")
        super().__init__(objective)
        self.layer, self.temperature = layer, temperature

    def check(self, model: Classifier, targeted: bool) -> None:
        super().check(model, targeted)
        if not any(isinstance(layer, nn.ReLU | nn.MaxPool2d) for layer in model.modules()):
            raise InputError(f"BPA changes ReLU and MaxPool2d layers, and {model.spec} shows none")
        self._starts(model)

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        plain, starts = self.objective.bind(model, clean, goal), self._starts(model)
        relus = SlopedReLUs(None)

        def start(output: Tensor) -> Tensor:
            relus.slope = _silu_slope
            return output

        def stop(*_: object) -> None:
            relus.slope = None

        def loss(adversarial: Tensor) -> Tensor:
            with ExitStack() as hooks, relus:
                for member, layer in starts:
                    hooks.enter_context(member.register_forward_pre_hook(stop))
                    hooks.enter_context(tapped(member, layer, start))
                    if pools := [one for one in member.modules() if isinstance(one, nn.MaxPool2d)]:
                        hooks.enter_context(pools[0].register_forward_hook(self._soften_pool))
                return plain(adversarial)

        return loss

    def _starts(self, model: Classifier) -> list[tuple[Classifier, str]]:
        starts = []
        for member, layer in member_layers(model, self.layer, stage=3):
            blocks = [name for name, _ in member.network.get_submodule(layer).named_children()]
            starts.append((member, f"{layer}.{blocks[0]}" if blocks and self.layer is None else layer))
        return starts

    def _soften_pool(self, pool: nn.MaxPool2d, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        """The maximum's value, with the gradient of a log-sum-exp, which is taken along each axis in turn."""
        sides, strides, (rows, columns) = _pair(pool.kernel_size), _pair(pool.stride), _pair(pool.padding)
        padding = (columns, columns + strides[1], rows, rows + strides[0])  # enough for `ceil_mode` too
        soft = F.pad(inputs[0].float(), padding) * self.temperature
        for axis, side, stride in zip((2, 3), sides, strides, strict=True):
            soft = soft.unfold(axis, side, stride).narrow(axis, 0, output.shape[axis]).logsumexp(-1)
        return output.detach() + ((soft - soft.detach()) / self.temperature).to(output.dtype)


def _silu_slope(features: Tensor) -> Tensor:
    gate = torch.sigmoid(features)
    return gate * (1 + features * (1 - gate))
