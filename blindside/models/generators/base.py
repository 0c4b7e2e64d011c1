"""What every generator shares: a budget, targets, and the settings that rebuild it."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.core.classes import find_class
from blindside.errors import InputError
from blindside.models.provenance import Provenance

MIN_SIDE = 16  # reflection padding needs a few pixels after two halvings


@dataclass(frozen=True)
class Targets:
    """The classes that a generator aims at.

    Attributes:
        classes: All the class names of its surrogate.
        indices: The targets, as indices into `classes`.
        prompts: The text that was encoded for each target, if the generator is conditioned on text.
    """

    classes: tuple[str, ...]
    indices: tuple[int, ...]
    prompts: tuple[str, ...] = ()

    def find(self, target: int | str) -> int:
        """The index of one of the targets, given by index or name."""
        index = find_class(self.classes, target)
        if index not in self.indices:
            raise InputError(f"the generator was not trained for class {target}; its targets: {self}")
        return index

    def __str__(self) -> str:
        return ", ".join(f"{index} {self.classes[index]}" for index in self.indices)


class Generator(nn.Module, ABC):
    """Images, and targets if it is conditional, in; a perturbation out. Subclasses write `perturb`.

    A conditional generator sets `condition` and `embedding_dim`. The constructor's arguments go into
    the weight file, so they must be JSON values.
    """

    condition: Literal["text", "one-hot"] | None = None
    embedding_dim: int = 0
    settings: dict[str, Any]
    embeddings: Tensor | None
    target_indices: Tensor | None  # `targets.indices`, on the generator's device
    _subclasses: ClassVar[dict[str, type["Generator"]]] = {}

    def __init_subclass__(cls) -> None:
        Generator._subclasses[cls.architecture()] = cls

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        generator = super().__new__(cls)
        arguments = inspect.signature(cls.__init__).bind_partial(generator, *args, **kwargs)
        arguments.apply_defaults()
        generator.settings = dict(list(arguments.arguments.items())[1:])
        return generator

    def __init__(self) -> None:
        super().__init__()
        self.eps = 16 / 255
        self.targets: Targets | None = None
        self.provenance = Provenance()
        self.register_buffer("embeddings", None, persistent=False)
        self.register_buffer("target_indices", None, persistent=False)

    @classmethod
    def architecture(cls) -> str:
        """The name in weight files. Blindside's own leave out their module, so that they can move."""
        return cls.__name__ if cls.__module__.startswith("blindside.") else f"{cls.__module__}.{cls.__name__}"

    @staticmethod
    def named(architecture: str) -> type["Generator"]:
        """A class that is already defined. A weight file is not trusted to have anything imported."""
        if architecture not in Generator._subclasses:
            module = architecture.rpartition(".")[0]
            raise InputError(f"unknown generator {architecture}: if you trust it, add `import {module}`")
        return Generator._subclasses[architecture]

    def aim(self, targets: Targets, embeddings: Tensor | None = None) -> None:
        """Fix the targets. A conditional generator needs one row of `embeddings` for each."""
        self.targets, self.embeddings = targets, embeddings
        device = next((weight.device for weight in self.parameters()), None)
        self.target_indices = torch.tensor(targets.indices, device=device)

    def forward(
        self, images: Tensor, targets: Tensor | None = None, eps: float | None = None, check: bool = True
    ) -> Tensor:
        """Compute a perturbation, which is yet to be added to the images.

        Args:
            images: N x 3 x H x W, in [0, 1].
            targets: N class indices, each one of `targets.indices`. Only a conditional generator reads them.
            eps: The budget, such as 16 / 255. By default, the one that it was trained for.
            check: Refuse targets that are not its own. That makes the host wait for a GPU.

        Returns:
            N x 3 x H x W float32 values within ±eps.
        """
        eps = self.eps if eps is None else eps
        height, width = images.shape[-2:]
        if min(height, width) < MIN_SIDE:
            images = F.pad(images, (0, max(MIN_SIDE - width, 0), 0, max(MIN_SIDE - height, 0)), "replicate")
        perturbation = self.perturb(images.contiguous(), eps, self._embed(targets, check))
        return perturbation[..., :height, :width].float().clamp(-eps, eps)

    @abstractmethod
    def perturb(self, images: Tensor, eps: float, embeddings: Tensor | None) -> Tensor:
        """N x 3 x H x W images and N x D embeddings to a perturbation, which `forward` clips."""

    def _embed(self, targets: Tensor | None, check: bool) -> Tensor | None:
        if self.condition is None:
            return None
        if targets is None or self.target_indices is None or self.embeddings is None:
            raise InputError("this generator is conditional: it needs a target for each image")
        matches = targets[:, None] == self.target_indices
        if check and not matches.any(1).all():
            raise InputError(f"the generator was not trained for these classes; its targets: {self.targets}")
        return self.embeddings[matches.int().argmax(1)]
