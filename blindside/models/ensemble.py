"""Several surrogates as one."""

from collections.abc import Sequence
from typing import Self, cast

import torch
from torch import Tensor, nn

from blindside.errors import InputError
from blindside.models.classifier import Classifier


class Ensemble(Classifier):
    """The mean of its members' logits. Each keeps its preprocessing; classes are matched by name."""

    def __init__(self, members: Sequence[Classifier]) -> None:
        if not members:
            raise InputError("an ensemble needs at least one model")
        super().__init__(nn.ModuleList(members), spec=" + ".join(member.spec for member in members))
        if classes := next((member.classes for member in members if member.classes), ()):
            self.align(classes, 224)
        elif len({member.count_outputs(224) for member in members}) > 1:
            raise InputError(
                f"an ensemble needs one set of classes: the outputs of {self.spec} differ in number"
            )

    @property
    def members(self) -> list[Classifier]:
        return list(cast(Sequence[Classifier], self.network))

    def forward(self, images: Tensor) -> Tensor:
        return torch.stack([member(images) for member in self.members]).mean(0)

    def align(self, classes: Sequence[str], image_size: int) -> Self:
        first, *others = self.members
        self.classes = first.align(classes, image_size).classes
        for member in others:
            if len(member.align(self.classes, image_size).classes) != len(self.classes):
                raise InputError(
                    f"an ensemble needs one set of classes: {member.spec} has more than {first.spec}"
                )
        return self
