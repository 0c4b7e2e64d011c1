"""Copies that are larger than their image reach the surrogate larger too, and are not resized back."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from blindside.models import Classifier


def at_any_size(
    model: Classifier, clean: Tensor, run: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    """`run`, while each member's input size follows the size of the copies, in proportion to `clean`'s.

    A member that takes only one size, as most transformers do, gets the copies resized to that.
    """

    @cache
    def input_size(member: Classifier, height: int, width: int) -> tuple[int, int]:
        rows, columns = member.preprocessing.size or clean.shape[2:]
        size = round(rows * height / clean.shape[2]), round(columns * width / clean.shape[3])
        return size if _takes(member, clean.new_zeros(1, 3, *size)) else (rows, columns)

    def sized(copies: Tensor) -> Tensor:
        if copies.shape[2:] == clean.shape[2:]:
            return run(copies)
        usual = {member: member.preprocessing for member in model.members}
        try:
            for member, own in usual.items():
                member.preprocessing = replace(own, size=input_size(member, *copies.shape[2:]))
            return run(copies)
        finally:
            for member, own in usual.items():
                member.preprocessing = own

    return sized


@torch.no_grad()
def _takes(member: Classifier, blank: Tensor) -> bool:
    own = member.preprocessing
    try:
        member.preprocessing = replace(own, size=None)
        result = member.network.forward(member.prepare(blank))  # by `forward`: it is no pass of the attack
        return len(replace(member.reader).logits(result, 1, settle=False)) == 1
    except Exception:  # the network is anyone's code
        return False
    finally:
        member.preprocessing = own
