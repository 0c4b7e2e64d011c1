"""MIM and BSR beside the `torchattack` package: their speed on ResNet-18 and, given data, their transfer."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
import torchattack
from torch import Tensor, nn
from torchvision.transforms import Normalize

from benchmarks import props
from benchmarks.race import DEVICE, PRECISION, Turn, compare, finish, parser, race
from blindside.attacks import Task
from blindside.attacks.presets import resolve_attack
from blindside.core.memory import reuse_freed_memory
from blindside.core.pixels import deliver
from blindside.core.precision import autocast
from blindside.datamodules import ImageDataModule
from blindside.models import load_classifier
from blindside.models.classifier import IMAGENET_STATISTICS
from blindside.objectives import Goal

EPS = 16 / 255
PEERS = {"mim": torchattack.MIFGSM, "bsr": torchattack.BSR}
SURROGATE = "resnet18.a1_in1k"
VICTIMS = ("timm:densenet121.tv_in1k", "timm:efficientnet_b0.ra_in1k", "timm:inception_v3.tv_in1k")
Crafter = Callable[[Tensor, Tensor], Tensor]


def theirs(name: str, spec: str) -> Crafter:
    """With its defaults, on a model whose weights take gradients, as its own loader leaves them."""
    if spec.startswith("timm:"):
        network = timm.create_model(spec.removeprefix("timm:"), pretrained=True)
        model: nn.Module = nn.Sequential(Normalize(*IMAGENET_STATISTICS), network).to(DEVICE).eval()
    else:
        model = props.plain_classifier(spec)
    return PEERS[name](model, device=torch.device(DEVICE), eps=EPS)


def ours(name: str, spec: str) -> Crafter:
    attack = resolve_attack(name)
    surrogate = load_classifier(spec, fold=True).to(DEVICE)
    reuse_freed_memory()
    return autocast(DEVICE, PRECISION)(
        lambda images, labels: attack(images, Task(EPS, surrogate, Goal(labels)))
    )


def timed(make: Callable[[], Crafter], batch: int, turn: Turn) -> None:
    craft, images, labels = make(), props.random_images(batch), torch.randint(1000, (batch,), device=DEVICE)
    while True:
        turn()
        craft(images, labels)


def speed(rounds: int) -> dict[str, dict[str, float]]:
    figures = {}
    batches = {"mim": 64, "bsr": 8} if DEVICE == "cuda" else {"mim": 8, "bsr": 1}
    with tempfile.TemporaryDirectory() as scratch:
        spec = props.save_random("resnet18", Path(scratch))
        for name, batch in batches.items():
            makers = {"torchattack": partial(theirs, name, spec), "Blindside": partial(ours, name, spec)}
            results = race(
                {who: partial(timed, make, batch) for who, make in makers.items()}, rounds, repeats=1
            )
            figures[name] = compare(f"{name}: batch {batch}", results, batch)
    return figures


def transfer(args: argparse.Namespace) -> None:
    """The accuracy that each implementation leaves, as a mean over the victims."""
    scored = ImageDataModule("nips2017", args.data, test_limit=args.images).scored
    images, labels, _ = (one.to(DEVICE) for one in torch.utils.data.default_collate(list(scored)))
    victims = [load_classifier(spec).to(DEVICE) for spec in VICTIMS]

    def right(pixels: Tensor) -> Tensor:
        return 100 * torch.stack([victim(pixels).argmax(1) == labels for victim in victims]).float().mean(0)

    print(
        f"\nMean accuracy of {len(victims)} victims on {len(labels)} images: {right(images).mean():.1f} clean"
    )
    for name in PEERS:
        left = []
        for craft in (theirs(name, f"timm:{SURROGATE}"), ours(name, f"timm:{SURROGATE}")):
            crafted = torch.cat([craft(*pair) for pair in zip(images.split(2), labels.split(2), strict=True)])
            left.append(right(deliver(crafted.detach(), images, EPS)))
        margin = 1.96 * (left[1] - left[0]).std() / len(labels) ** 0.5
        print(
            f"{name}: {left[0].mean():.1f} torchattack, {left[1].mean():.1f} Blindside (paired ±{margin:.1f})"
        )


def main() -> None:
    options = parser(__doc__, rounds=2)
    options.add_argument(
        "--data", metavar="DIR", help="ImageNet-NeurIPS: measure transfer, with real weights"
    )
    options.add_argument("--images", type=int, default=16, help="for the transfer")
    args = options.parse_args()
    figures = speed(args.rounds) if args.rounds else {}
    if args.data:
        transfer(args)
    finish(figures, args.json)


if __name__ == "__main__":
    main()
