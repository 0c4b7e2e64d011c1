"""Where a network came from: its training data and the weights it was built on."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from blindside.core.version import __version__


@dataclass(frozen=True)
class Parent:
    spec: str
    hash: str


@dataclass(frozen=True)
class Provenance:
    """Empty for a model that Blindside did not train.

    `images` holds an id for each image that the network, or one of its parents, was fitted to.
    """

    split: str | None = None
    split_fingerprint: str | None = None
    image_size: int | None = None
    seed: int | None = None
    labels: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    parents: dict[str, Parent] = field(default_factory=dict)
    images: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64), compare=False)
    images_hash: str | None = None  # of the network's own training images

    @property
    def has_unknown_images(self) -> bool:
        """Whether Blindside trained it on a user's own loader, whose images `images` cannot list."""
        return self.seed is not None and self.split is None

    @property
    def surrogates(self) -> list[Parent]:
        """The classifiers that a generator was trained against."""
        return [parent for role, parent in self.parents.items() if role.startswith("surrogate")]


def versions() -> dict[str, str]:
    libraries = ("torch", "torchvision", "lightning", "timm", "open_clip_torch")
    return {"blindside": __version__} | {name: version(name) for name in libraries}


def hash_code(network: nn.Module) -> str:
    """Twelve hex digits for what `hash_weights` misses: the layers, their source, and tensors of integers."""
    digest = hashlib.sha256(re.sub(r"0x[0-9a-f]+", "", repr(network)).encode())
    for kind in dict.fromkeys(map(type, network.modules())):
        with suppress(OSError, TypeError):  # a notebook's class has no file
            if not kind.__module__.startswith(("torch.", "blindside.models.")):  # they change with releases
                digest.update(inspect.getsource(kind).encode())
    for tensor in tree_leaves(dict(network.state_dict())):
        if torch.is_tensor(tensor) and not tensor.is_floating_point():
            digest.update((tensor.dequantize() if tensor.is_quantized else tensor).cpu().numpy().tobytes())
    return digest.hexdigest()[:12]


def frozen_weights(network: nn.Module) -> dict[str, Tensor]:
    """Freezing TorchScript turns its weights into constants of the graph, which no state dict lists."""
    return {
        f"{name}.{key}": constant
        for name, layer in network.named_modules()
        if isinstance(layer, torch.jit.ScriptModule) and not layer._c.hasattr("training")
        for key, constant in layer.code_with_constants[1].const_mapping.items()
    }


def hash_weights(state: Mapping[str, Tensor]) -> str:
    """SHA-256 of the values alone, so that timm's and torchvision's copies of one model are equal."""
    floats = (tensor for tensor in state.values() if torch.is_tensor(tensor) and tensor.is_floating_point())
    arrays = (tensor.detach().to("cpu", torch.float32).contiguous().numpy() for tensor in floats)
    return hashlib.sha256(
        b"".join(sorted(hashlib.sha256(array.data).digest() for array in arrays))
    ).hexdigest()
