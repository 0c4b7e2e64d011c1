"""From whatever a network returns to one row of logits for each image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.core.spec import Scores
from blindside.errors import InputError

USUAL_NAMES = ("logits", "scores", "probabilities", "probs")
TINY = 1e-36  # keeps the logarithm of a probability of 0, and its gradient, finite


@dataclass
class OutputReader:
    """Reads one network's results.

    Attributes:
        output: The name or position of the scores among several results. By default it is the one with a
            usual name, or else the first that has a row of floats for each image, unless that is in doubt.
        scores: What they are. If that is not stated, the first batch settles it.
        width: How many there are for an image, once the network has run.
        found: The name of the result that was taken for them. It is kept, since more fit a batch of one.
        choice: For errors: which of several results was read, in words.
    """

    output: int | str | None = None
    scores: Scores | None = None
    width: int | None = None
    found: str = ""
    choice: str = ""

    def logits(self, result: Any, count: int, settle: bool) -> Tensor:
        """`count` x classes, in float32. One score, z, stands for the two classes' (0, z)."""
        scores = result if isinstance(result, Tensor) else self._choose(result, count)
        if not _has_rows(scores, count):
            raise InputError(f"it returns {list(scores.shape)} for {count} images, not {count} x classes")
        if scores.numel() == count and not scores.is_floating_point():
            raise InputError("it returns one whole number for an image: make it return its scores instead")
        scores = scores.reshape(count, -1).float()
        self.width = scores.shape[1]
        if self.scores is None and settle:
            self.scores = "probabilities" if _are_probabilities(scores) else "logits"
        if self.width > 1:
            return (scores + TINY).log() if self.scores == "probabilities" else scores
        if self.scores == "probabilities":
            if ((scores < 0) | (scores > 1)).any():
                raise InputError("its one output is no probability: set its `scores` to logits")
            scores = (scores + TINY).log() - (1 - scores + TINY).log()
        return F.pad(scores, (1, 0))

    def _choose(self, result: Any, count: int) -> Tensor:
        parts = _parts(result)
        tensors = {name: part for name, part in parts.items() if isinstance(part, Tensor)}
        if not tensors:
            raise InputError(f"it returns a {type(result).__name__} that holds no tensor of scores")
        if self.output is None:
            name = self.found = self.found if self.found in tensors else _find_scores(tensors, count)
        else:
            by_position = {str(position): name for position, name in enumerate(parts)}
            name = str(self.output) if self.output in parts else by_position.get(str(self.output), "")
            if name not in tensors:
                raise InputError(
                    f"it has no output {self.output}: set its `output` to {' or '.join(tensors)}"
                )
        if len(tensors) > 1:
            self.choice = (
                f" (of its results {', '.join(tensors)}, {name} was read: its `output` picks another)"
            )
        return tensors[name]


def _find_scores(tensors: dict[str, Tensor], count: int) -> str:
    fitting = [name for name, one in tensors.items() if _has_rows(one, count)]
    if usual := [name for name in USUAL_NAMES if name in fitting]:
        return usual[0]
    widths = {name: tensors[name].numel() // count for name in fitting if tensors[name].is_floating_point()}
    first = [*widths, *fitting, *tensors][0]
    # Features are wider than any scores but ImageNet's, and without labels nothing else would expose them.
    likeliest = min(widths.values(), key=lambda width: (width != 1000, width == 1, width), default=1)
    if widths.get(first, 1) not in (1, likeliest):
        listed = " or ".join(f"{name} ({width} numbers)" for name, width in widths.items())
        raise InputError(f"it is unclear which result holds its scores: set its `output` to {listed}")
    return first


def _parts(result: Any) -> dict[str, Any]:
    if isinstance(result, Mapping):  # transformers' outputs are mappings too
        return {str(name): part for name, part in result.items()}
    if isinstance(result, tuple | list):
        return dict(zip(getattr(result, "_fields", map(str, range(len(result)))), result, strict=True))
    return getattr(result, "__dict__", {})


def _has_rows(scores: Tensor, count: int) -> bool:
    """Dimensions of 1 do not count, since networks squeeze a batch of one, or keep a 1 x 1 feature map."""
    sizes = [size for size in scores.shape if size != 1]
    return len(sizes) <= 1 if count == 1 else len(sizes) <= 2 and sizes[:1] == [count]


def _are_probabilities(scores: Tensor) -> bool:
    scores = scores[~scores.isnan().any(1)]  # a network that standardises each image fails on a plain one
    in_range = len(scores) > 0 and bool(((scores >= 0) & (scores <= 1)).all())
    return in_range and (scores.shape[1] == 1 or torch.allclose(scores.sum(1), scores.new_ones(1), atol=0.01))
