"""Adversarial images from a trained generator at 224 px, beside the plain network in float32."""

from functools import partial

import torch
from torch.nn import functional as F

from benchmarks import props
from benchmarks.race import DEVICE, PRECISION, Turn, compare, finish, parser, race
from benchmarks.released_cgnc import TEXT, ReleasedCGNC
from blindside.attacks import GeneratorAttack, Task
from blindside.core.memory import reuse_freed_memory
from blindside.core.precision import autocast
from blindside.models.generators import CGNC, Targets, UNet
from blindside.objectives import Goal


@torch.no_grad()
def plain(method: str, batch: int, turn: Turn) -> None:
    generator = (ReleasedCGNC() if method == "cgnc" else UNet()).to(DEVICE).eval()
    images = props.random_images(batch)
    text = [F.normalize(torch.randn(batch, TEXT, device=DEVICE))] if method == "cgnc" else []
    while True:
        turn()
        (images + generator(images, *text)).clamp(0, 1)


def ours(method: str, batch: int, turn: Turn) -> None:
    """What `generate` and `test` do with a batch, the checks and the rounding to 8 bits included."""
    generator, goal = UNet() if method == "mfclip" else CGNC(), None
    if method == "cgnc":
        generator.aim(Targets(("target",), (0,)), F.normalize(torch.randn(1, TEXT)))
        goal = Goal(torch.zeros(batch, dtype=torch.long, device=DEVICE), targeted=True)
    attack, images = GeneratorAttack(generator), props.random_images(batch)
    reuse_freed_memory()
    with autocast(DEVICE, PRECISION):
        while True:
            turn()
            attack(images, Task(generator.eps, goal=goal))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--batch", type=int, default=64 if DEVICE == "cuda" else 4)
    args, figures = options.parse_args(), {}
    for method in ("cgnc", "mfclip"):
        contenders = {
            "plain float32": partial(plain, method, args.batch),
            "Blindside": partial(ours, method, args.batch),
        }
        figures[method] = compare(f"{method}: batch {args.batch}", race(contenders, args.rounds), args.batch)
    finish(figures, args.json)


if __name__ == "__main__":
    main()
