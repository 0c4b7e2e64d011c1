"""Objectives that disturb the surrogate's deeper layers with the features of the clean batch."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss, Objective, require_same_size
from blindside.objectives.wrapper import Wrapper


class FeatureMixup(Wrapper):
    """CFM (Byun et al., CVPR 2023): random layers mix in their output for another clean image of the batch.

    The layers are the linear ones, and the convolutions at a quarter of the input's width or less.

    Args:
        objective: The loss; cross-entropy by default.
        probability: The chance that a layer mixes in a pass.
        share: The clean features' share is drawn from 0 to this, for each image and channel.
    """

    def __init__(
        self, objective: Objective | None = None, probability: float = 0.1, share: float = 0.75
    ) -> None:
        if not (0 <= probability <= 1 and 0 <= share <= 1):
            raise InputError(f"probability and share must be in [0, 1]; got {probability} and {share}")
        super().__init__(objective)
        self.probability, self.share = probability, share

    def check(self, model: Classifier, targeted: bool) -> None:
        super().check(model, targeted)
        for member in model.members:
            if not _layers(member):
                raise InputError(f"feature mixup needs Conv2d or Linear layers, and {member.spec} shows none")

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        plain, stored = self.objective.bind(model, clean, goal), clean_outputs(model, clean)

        def loss(adversarial: Tensor) -> Tensor:
            require_same_size(self, adversarial, clean)
            with _changing(self._draw(stored), lambda layer, output: self._mix(output, stored[layer])):
                return plain(adversarial)

        return loss

    def _draw(self, stored: dict[nn.Module, Tensor]) -> list[nn.Module]:
        """On the CPU, so that the other layers need no hook and their BatchNorm stays folded."""
        draws = torch.rand(len(stored)).tolist()
        return [layer for layer, draw in zip(stored, draws, strict=True) if draw < self.probability]

    def _mix(self, output: Tensor, clean: Tensor) -> Tensor:
        partners = torch.randperm(len(output), device=output.device) % len(clean)
        shares = self.share * torch.rand(*output.shape[:2], *[1] * (output.dim() - 2), device=output.device)
        return output.lerp(clean[partners], shares.to(output.dtype))


class TunedMixup(FeatureMixup):
    """FTM (Liang et al., CVPR 2025): CFM, where each layer also adds an offset that learns to resist.

    A layer's offset starts at zero, and takes a step up the loss whenever that layer mixes.

    Args:
        objective: The loss; cross-entropy by default.
        probability: The chance that a layer mixes in a pass.
        share: The clean features' share is drawn from 0 to this, for each image and channel.
        length: An offset's L2 length, as a share of the output's.
    """

    def __init__(
        self,
        objective: Objective | None = None,
        probability: float = 0.1,
        share: float = 0.75,
        length: float = 0.01,
    ) -> None:
        if length < 0:
            raise InputError(f"length must be at least 0; got {length}")
        super().__init__(objective, probability, share)
        self.length = length

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        plain, stored = self.objective.bind(model, clean, goal), clean_outputs(model, clean)
        offsets: dict[nn.Module, Tensor] = {}  # of the layers that have mixed; the others' are zero
        loss_scales: list[Tensor] = []  # under float16, a backward pass is scaled and may be repeated

        def tune(layer: nn.Module, output: Tensor, mixes: bool) -> Tensor:
            if layer not in offsets:
                offsets[layer] = torch.zeros_like(stored[layer], dtype=torch.float32)
            offset, copies = offsets[layer], output.unflatten(0, (-1, len(clean)))
            gain = self.length * _lengths(copies.detach()) / (_lengths(offset[None]) + 1e-7)
            shifted = (copies + gain * offset).to(output.dtype)

            def learn(gradient: Tensor) -> None:
                step = gradient * gain / loss_scales[0].view_as(gain)
                offsets[layer] = offset + step.nan_to_num(0, 0, 0).sum(0)

            if mixes and shifted.requires_grad:
                shifted.register_hook(learn)
            return self._mix(shifted.flatten(0, 1), stored[layer]) if mixes else shifted.flatten(0, 1)

        def note_scale(scale: Tensor) -> None:
            loss_scales[:] = [scale]

        def loss(adversarial: Tensor) -> Tensor:
            require_same_size(self, adversarial, clean)
            mixing = self._draw(stored)
            with _changing({*offsets, *mixing}, lambda layer, output: tune(layer, output, layer in mixing)):
                losses = plain(adversarial)
            if losses.requires_grad:
                losses.register_hook(note_scale)
            return losses

        return loss


@torch.no_grad()
def clean_outputs(model: Classifier, clean: Tensor) -> dict[nn.Module, Tensor]:
    """The output of every layer that may mix, from one pass of each member."""
    stored: dict[nn.Module, Tensor] = {}
    widths: dict[nn.Module, int] = {}

    def store(layer: nn.Module, output: Tensor) -> Tensor:
        # Swin's attention, for one, has a row for each window and not for each image.
        if len(output) == len(clean) and (isinstance(layer, nn.Linear) or output.shape[-1] <= widths[layer]):
            stored[layer] = output.clone()
        return output

    for member in model.members:
        widths |= dict.fromkeys(_layers(member), (member.preprocessing.size or clean.shape)[-1] // 4)
    with _changing(widths, store):
        model(clean)
    if not stored:
        raise InputError(f"feature mixup finds no linear layer or small convolution in {model.spec}")
    return stored


def _layers(member: Classifier) -> list[nn.Module]:
    return [layer for layer in member.network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]


@contextmanager
def _changing(layers: Iterable[nn.Module], change: Callable[[nn.Module, Tensor], Tensor]) -> Iterator[None]:
    """Replace the output of each layer, the first time that it runs."""
    waiting = set(layers)

    def hook(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
        if layer not in waiting:
            return output
        waiting.remove(layer)
        return change(layer, output)

    with ExitStack() as hooks:
        for layer in waiting:
            hooks.enter_context(layer.register_forward_hook(hook))
        yield


def _lengths(copies: Tensor) -> Tensor:
    """The L2 length of each image's features, in copies x N x 1 x ... x 1."""
    axes = tuple(range(2, copies.dim()))
    return torch.linalg.vector_norm(copies, dim=axes, keepdim=True, dtype=torch.float32)
