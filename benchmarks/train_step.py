"""CGNC's training step, through `blindside fit`, beside the same step as its release runs it."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import props
from benchmarks.race import DEVICE, PRECISION, REPEATS, Contender, Turn, compare, finish, parser, race
from benchmarks.released_cgnc import TEXT, ReleasedCGNC
from blindside.core.precision import autocast
from blindside.models import ModelSpec, load_classifier
from blindside.models.generators import CGNC, Targets
from blindside.models.speedups import speed_up

VIEWS = ("plain", "rotated", "augmented")


def release(surrogate_spec: str, batch: int, size: int, turn: Turn) -> None:
    """Its images are already on the device, and its views already made: it pays for no loading."""
    generator, surrogate = ReleasedCGNC().to(DEVICE), props.plain_classifier(surrogate_spec)
    optimizer = torch.optim.Adam(generator.parameters(), 2e-4, betas=(0.5, 0.999))
    views = [props.random_images(batch, size) for _ in VIEWS]
    text = F.normalize(torch.randn(batch, TEXT, device=DEVICE))
    targets = torch.randint(1000, (batch,), device=DEVICE)
    while True:
        turn()
        optimizer.zero_grad()
        adversarial = [(images + generator(images, text)).clamp(0, 1) for images in views]
        torch.stack([F.cross_entropy(surrogate(images), targets) for images in adversarial]).sum().backward()
        optimizer.step()


def executed_flop(surrogate_spec: str, batch: int, size: int) -> float:
    """What Blindside's step multiplies and adds for one image. Work that a rewrite saves earns no credit."""
    generator = speed_up(CGNC()).to(DEVICE)
    generator.aim(Targets(("target",), (0,)), torch.ones(1, TEXT, device=DEVICE))
    surrogate = load_classifier(ModelSpec(surrogate_spec, size=size)).to(DEVICE)
    images, targets = props.random_images(batch, size), torch.zeros(batch, device=DEVICE).long()
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        with autocast(DEVICE, PRECISION):
            loss = surrogate(images + generator(images, targets)).sum()
        loss.backward()
    return len(VIEWS) * counter.get_total_flops() / batch


def peak_flops(side: int = 8192 if DEVICE == "cuda" else 2048) -> float:
    """The best rate of a large matrix product, by either of the libraries that torch calls for one."""
    matrix, best = torch.randn(side, side, device=DEVICE), float("inf")
    planes = matrix.view(1, side // 32, 32, side).permute(0, 3, 1, 2)
    for multiply in [lambda: matrix @ matrix, lambda: F.conv2d(planes, matrix[..., None, None])] * 20:
        with autocast(DEVICE, PRECISION):
            start = time.perf_counter()
            multiply().flatten()[0].item()
            best = min(best, time.perf_counter() - start)
    return 2 * side**3 / best


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--batch", type=int, default=20 if DEVICE == "cuda" else 2)
    options.add_argument("--size", type=int, default=224)
    options.add_argument("--compile", action="store_true", help="also time --model.compile true")
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        spec = props.save_random("resnet152", folder)
        props.write_images(folder / "images", args.batch * (args.rounds + 2) * REPEATS)
        recipe: dict[str, object] = {
            "model.surrogate": json.dumps({"spec": spec, "classes": "imagenet", "size": args.size}),
            "model.network.condition": "one-hot",  # the same network, with no text encoder to download
            "data.batch_size": args.batch,
            "data.image_size": args.size,
        }
        variants: dict[str, dict[str, object]] = {"Blindside": {}}
        if PRECISION != "32-true":
            variants["Blindside, float32"] = {"trainer.precision": "32-true"}
        if args.compile:
            variants["Blindside, compiled"] = {"model.compile": True}
        contenders: dict[str, Contender] = {"the release": partial(release, spec, args.batch, args.size)}
        for name, changes in variants.items():
            contenders[name] = partial(props.fit, "cgnc", folder, name, recipe | changes)
        peak = peak_flops()  # before and after, since a shared machine has slow spells
        results = race(contenders, args.rounds)
        flop = executed_flop(spec, min(args.batch, 2), args.size)

    figures = compare(f"A CGNC step: batch {args.batch}, {args.size} px, ResNet-152", results, args.batch)
    rate, peak = figures["images_per_second"] * flop, max(peak, peak_flops())
    print(f"\nSpeed-up {figures['speedup']:.2f}; memory ratio {figures['memory_ratio']:.2f}.")
    print(f"{rate / 1e9:.0f} GFLOP/s: {rate / peak:.0%} of the matrix-multiply peak of {peak / 1e9:.0f}.")
    finish(figures | {"share_of_peak": rate / peak}, args.json)


if __name__ == "__main__":
    main()
