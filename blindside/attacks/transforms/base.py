"""The contract of a transform, and how several combine."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from blindside.attacks.gradients import Gradient, Probe, Sampler
from blindside.errors import InputError

# Tensors or lists, each with one row for each copy.
Draws = tuple[Any, ...]
# Transforms that run one after another, each with its own number for every copy.
Stages = list[tuple["BatchedTransform", Sequence[int]]]


class Transform(Sampler):
    """Makes its copies as each pass needs them, so that only a chunk of them is ever in memory."""

    copies = 1

    def __init__(self, copies: int = 1) -> None:
        if copies < 1:
            raise InputError(f"{type(self).__name__} needs at least 1 copy; got {copies}")
        self.copies = copies

    def __init_subclass__(cls) -> None:
        # The stages that it inherits would go around its own `__call__`.
        if "__call__" in vars(cls) and "batched_stages" not in vars(cls):
            cls.batched_stages = Transform.batched_stages  # type: ignore[method-assign]

    @abstractmethod
    def __call__(self, images: Tensor, copy: int) -> Tensor:
        """Copy number `copy` of float32 N x 3 x H x W images: differentiable, and as a rule that size."""

    def batched_stages(self, numbers: Sequence[int]) -> Stages | None:
        """What makes the copies with these numbers in one go, or None if they come one at a time."""
        return None

    def bind(self, probe: Probe) -> Gradient:
        return lambda adversarial: self.loss_and_gradient(probe, adversarial)[1]

    def loss_and_gradient(self, probe: Probe, adversarial: Tensor) -> tuple[Tensor, Tensor]:
        """The mean loss over a fresh draw of all the copies, and its gradient."""
        stages = self.batched_stages(range(self.copies))
        if stages is None:
            return probe(adversarial, self, self.copies)
        # For the whole step at once, so that the draws do not depend on the chunk.
        drawn = [(stage, stage.draw(adversarial, numbers)) for stage, numbers in stages]

        def make(images: Tensor, part: slice) -> list[Tensor]:
            stack = images.expand(part.stop - part.start, *images.shape)
            for stage, draws in drawn:
                stack = stage.apply(stack, tuple(rows[part] for rows in draws))
            return [stack.flatten(0, 1)]

        return probe.in_parts(adversarial, make, self.copies)


class BatchedTransform(Transform):
    """Makes all the copies of a pass in one go. One at a time, they would leave a GPU idle."""

    @abstractmethod
    def draw(self, images: Tensor, numbers: Sequence[int]) -> Draws:
        """All that is random about the copies with these numbers. Of `images`, read the shape and device."""

    @abstractmethod
    def apply(self, stack: Tensor, draws: Draws) -> Tensor:
        """K x N x 3 x H x W images in and out: each of the K copies under its row of the draws."""

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        return self.apply(images[None], self.draw(images, [copy])).squeeze(0)

    def batched_stages(self, numbers: Sequence[int]) -> Stages | None:
        return [(self, numbers)]


class Chain(Transform):
    """Each transform on every copy of the one before it, with a fresh random draw for each."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        super().__init__(math.prod(transform.copies for transform in transforms))
        self.transforms = transforms

    def __call__(self, images: Tensor, copy: int) -> Tensor:
        for transform in self.transforms:
            copy, own = divmod(copy, transform.copies)
            images = transform(images, own)
        return images

    def batched_stages(self, numbers: Sequence[int]) -> Stages | None:
        stages: Stages = []
        for transform in self.transforms:
            own = transform.batched_stages([number % transform.copies for number in numbers])
            if own is None:
                return None
            stages += own
            numbers = [number // transform.copies for number in numbers]
        return stages
