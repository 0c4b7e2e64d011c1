"""The mean and standard deviation that a victim's input is normalised with, as a setting and as a column."""

from dataclasses import replace
from typing import Literal

from blindside.models.classifier import CLIP_STATISTICS, IMAGENET_STATISTICS, Classifier

# own: each victim's own statistics.
# imagenet: ImageNet's for every victim, whatever it was trained with, as in CGNC's published evaluation.
Normalization = Literal["own", "imagenet"]

NAMES: dict[tuple[tuple[float, ...], tuple[float, ...]], str] = {
    IMAGENET_STATISTICS: "imagenet",
    CLIP_STATISTICS: "clip",
    ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)): "half",
    ((0, 0, 0), (1, 1, 1)): "none",
}


def impose(normalization: Normalization, model: Classifier) -> None:
    if normalization == "imagenet":
        mean, std = IMAGENET_STATISTICS
        for member in model.members:
            member.expect(replace(member.preprocessing, mean=mean, std=std))
            member.is_as_trained = True  # the protocol asks for these, however much better others would do


def describe(model: Classifier) -> str:
    """The `normalization` column: a common name for the statistics, or else their values."""
    statistics = [(tuple(one.preprocessing.mean), tuple(one.preprocessing.std)) for one in model.members]
    return " + ".join(NAMES.get((mean, std), f"mean {mean} std {std}") for mean, std in statistics)
