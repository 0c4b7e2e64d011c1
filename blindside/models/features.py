"""A network's mid-layer features. Each function takes one model; an ensemble's are its `members`'."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NoReturn

from torch import Tensor, nn

from blindside.errors import InputError
from blindside.models.classifier import Classifier

# The ends of the stages at 1/8 and 1/16 of the input's side, in ResNet (CLIP's too), DenseNet, Inception-v3,
# GoogLeNet, timm's ConvNeXt, and timm's and torchvision's RegNet.
STAGES = {
    2: ("layer2", "denseblock2", "Mixed_5d", "inception3b", "stages.1", "s2", "trunk_output.block2"),
    3: ("layer3", "denseblock3", "Mixed_6e", "inception4e", "stages.2", "s3", "trunk_output.block3"),
}
# The lists of blocks in timm's, open_clip's and torchvision's transformers, and in timm's EfficientNet.
STACKS = ("blocks", "resblocks", "encoder.layers")


class _LayerReached(Exception):
    """Ends a forward pass."""


def features(model: Classifier, images: Tensor, layer: str) -> Tensor:
    """The float32 output of `layer` for N x 3 x H x W images in [0, 1]. Nothing after that layer runs."""
    found = []

    def stop(output: Tensor) -> NoReturn:
        found.append(output)
        raise _LayerReached

    with suppress(_LayerReached), tapped(model, layer, stop):
        model(images)
    return found[0].float()


@contextmanager
def tapped(model: Classifier, layer: str, tap: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """For one forward pass, replace the output of `layer` with `tap(output)`.

    Later layers may change what `tap` returns in place, so a tap that keeps the output returns a clone.
    """
    ran = False

    def hook(module: nn.Module, inputs: object, output: object) -> Tensor | None:
        nonlocal ran
        if ran:  # a block may use one ReLU twice: its name means the first use
            return None
        if not isinstance(output, Tensor):
            raise InputError(f"layer {layer} of {model.spec} gives a {type(output).__name__}, not a tensor")
        ran = True
        return tap(output)

    with model.network.get_submodule(find_layer(model, layer)).register_forward_hook(hook):
        yield
    if not ran:
        raise InputError(f"layer {layer} of {model.spec} is never called: name a layer inside or beside it")


def find_layer(model: Classifier, *candidates: str) -> str:
    """The full name of the first candidate that the network has: `layer2` also finds `tower.layer2`."""
    if layer := _first(model.network, *candidates):
        return layer
    raise InputError(f"{model.spec} has no layer {' or '.join(candidates)}; its layers: {_outline(model)}")


def default_layer(model: Classifier, stage: Literal[2, 3]) -> str:
    """Where a CNN is at 1/8 or 1/16 of its input's side, or one or two thirds through a transformer."""
    if layer := _first(model.network, *STAGES[stage]):
        return layer
    pools = [name for name, layer in model.network.named_modules() if isinstance(layer, nn.MaxPool2d)]
    if type(model.network).__name__ == "VGG":
        return pools[stage]
    if stack := _first(model.network, *STACKS):
        blocks = [name for name, _ in model.network.get_submodule(stack).named_children()]
        if blocks:
            return f"{stack}.{blocks[math.ceil(len(blocks) * (stage - 1) / 3) - 1]}"
    raise InputError(
        f"{model.spec} has no default layer: set the objective's `layer`; its layers: {_outline(model)}"
    )


def _first(network: nn.Module, *candidates: str) -> str | None:
    """A candidate matches its full name or, failing that, the one outermost name that ends with it."""
    names = [name for name, _ in network.named_modules() if name]
    for candidate in candidates:
        matches = [name for name in names if f".{name}".endswith(f".{candidate}")]
        depth = min((name.count(".") for name in matches), default=0)
        outermost = [name for name in matches if name.count(".") == depth]
        if len(outermost) == 1:
            return outermost[0]
    return None


def _outline(model: Classifier) -> str:
    """The top-level layers. A wrapper that holds most of the network, such as a tower, is opened."""

    def names(module: nn.Module, prefix: str) -> Iterator[str]:
        for name, child in module.named_children():
            if len(list(child.modules())) > whole / 2:
                yield from names(child, f"{prefix}{name}.")
            else:
                yield prefix + name

    whole = max(2, len(list(model.network.modules())))
    return ", ".join(names(model.network, "")) or "none"
