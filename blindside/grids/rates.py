"""What an estimate rests on: a few rates on one H100, and the multiply-adds that scale them to other work."""

import math
from typing import NamedTuple

SIDE = 224  # of the images, in all that follows
TRAINED, FROZEN = (
    3,
    2,
)  # a pass forward and back, in forward passes: with gradients for the weights, or without

# Billions of multiply-adds in a forward pass, as torchvision publishes them or else as torch counts them.
CLASSIFIERS = {
    name: cost
    for names, cost in {
        "resnet18 mta": 1.81,
        "resnet34": 3.66,
        "resnet50 ags": 4.09,
        "resnet101": 7.8,
        "resnet152": 11.51,
        "RN50": 5.79,
        "densenet121": 2.83,
        "densenet201": 4.29,
        "vgg16": 15.47,
        "vgg19": 19.63,
        "googlenet": 1.5,
        "inception_v3": 3.21,
        "inception_v4": 6.88,
        "inception_resnet_v2": 7.38,
        "efficientnet_b0": 0.39,
        "regnety_002": 0.2,
        "regnet_x_400mf": 0.41,
        "regnet_x_1_6gf regnetx_016": 1.6,
        "shufflenet_v2_x1_0": 0.145,
        "convnext_tiny": 4.46,
        "swin_t swin_tiny_patch4_window7_224": 4.49,
        "vit_tiny_patch16_224": 1.25,
        "vit_small_patch16_224": 4.6,
        "ViT-B-32": 4.41,
        "ViT-B-16 vit_b_16 vit_base_patch16_224 deit_base_distilled_patch16_224": 17.56,
        "cait_s24_224": 9.33,
        "levit_256": 1.13,
        "tnt_s_legacy_patch16_224": 5.22,
        "visformer_small": 4.88,
    }.items()
    for name in names.split()
}
# Each generator's default width and depth; then its multiply-adds at that width, without blocks and for each.
GENERATORS = {
    "UNet": (32, 3, 5.36, 1.11),
    "ResNet": (64, 6, 4.64, 3.7),
    "GAP": (64, 6, 4.64, 3.7),
    "CGNC": (64, 6, 7.45, 3.7),
    "TextureTint": (48, 2, 0.156, 0.065),
}
ATTENTION_BLOCK = 8.7  # each of CGNC's


def generator_cost(
    name: str, width: int | None = None, depth: int | None = None, attention: int = 2
) -> float:
    """A forward pass of a packaged generator. `attention` is CGNC's number of attention blocks."""
    usual_width, usual_depth, fixed, block = GENERATORS[name]
    cost = fixed + block * (usual_depth if depth is None else depth)
    if name == "CGNC":
        cost += ATTENTION_BLOCK * attention
    return cost * ((width or usual_width) / usual_width) ** 2


def _step(generator: str, surrogate: str, views: int = 1) -> float:
    return views * (TRAINED * generator_cost(generator) + FROZEN * CLASSIFIERS[surrogate])


class Rate(NamedTuple):
    """A reference workload.

    Attributes:
        per_second: Images, or an attack's surrogate passes, on one H100. 0 until it is measured.
        kind: The work that it stands for.
        title: What was timed.
        cost: Its multiply-adds for one image or pass, in billions.
    """

    per_second: float
    kind: str
    title: str
    cost: float


# The measurements are those of docs/performance.md.
RATES = (
    Rate(97, "generator", "CGNC's step, ResNet-152", _step("CGNC", "resnet152", views=3)),
    Rate(0, "generator", "CGNC's step, ResNet-50", _step("CGNC", "resnet50", views=3)),
    Rate(0, "generator", "recipes/mfclip-generator", _step("UNet", "RN50")),
    Rate(0, "generator", "recipes/blindside-targeted, ResNet-50", _step("TextureTint", "resnet50")),
    Rate(0, "classifier", "recipes/victim", TRAINED * CLASSIFIERS["resnet18"]),
    Rate(0, "classifier", "recipes/mfclip-margin", TRAINED * CLASSIFIERS["RN50"]),
    Rate(10_300, "attack", "MIM, ResNet-18", FROZEN * CLASSIFIERS["resnet18"]),
    Rate(3_100, "attack in blocks", "BSR, ResNet-18", FROZEN * CLASSIFIERS["resnet18"]),
    Rate(1_420, "forward", "generating with CGNC", generator_cost("CGNC")),
    Rate(3_200, "forward", "generating with the U-Net", generator_cost("UNet")),
)


def nearest_rate(kind: str, cost: float) -> Rate:
    """The measured workload of this kind whose cost is nearest. Without one, MIM stands in."""
    if measured := [rate for rate in RATES if rate.per_second and rate.kind == kind]:
        return min(measured, key=lambda rate: abs(math.log(rate.cost / cost)))
    return nearest_rate("attack", cost)


def scaled(rate: Rate, cost: float) -> float:
    """The rate at another cost: at most the fastest measured, since a small network leaves a GPU idle."""
    return min(rate.per_second * rate.cost / cost, max(one.per_second for one in RATES))
