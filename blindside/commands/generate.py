"""`blindside generate`: a trained generator over a folder of images, each at its own size."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from blindside.errors import InputError

if TYPE_CHECKING:
    from blindside.models import Generator

PRECISIONS = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--generator", required=True, metavar="FILE", help="a weight file from `fit` or `convert`")
    add("--images", required=True, metavar="DIR", type=Path, help="searched recursively")
    add("--out", required=True, metavar="DIR", type=Path, help="gets a PNG under each relative path and stem")
    add("--target", metavar="CLASS", help="one of a targeted generator's classes, by index or name")
    add("--eps", help="the budget, such as 8/255 (default: the one that the generator was trained for)")
    add("--precision", choices=PRECISIONS, help="default: mixed precision if the hardware has it")
    add("--overwrite", action="store_true", help="replace images from an earlier run in --out")
    add(
        "--import",
        dest="modules",
        metavar="MODULE",
        action="append",
        default=[],
        help="defines the generator",
    )


def run(args: argparse.Namespace) -> None:
    import torch
    from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image
    from tqdm import tqdm

    from blindside.attacks import GeneratorAttack, Task
    from blindside.core.budget import parse_eps
    from blindside.core.files import remove_leftovers, replacing
    from blindside.core.memory import reuse_freed_memory
    from blindside.core.pixels import to_bytes
    from blindside.core.precision import autocast, device_type, fastest_precision
    from blindside.datamodules.images import find_images, read_image
    from blindside.models import load_generator
    from blindside.objectives import Goal
    from blindside.runner.imports import import_modules

    import_modules(args.modules)
    generator = load_generator(args.generator)
    target = _choose_target(generator, args.target)
    folder, out = args.images.expanduser(), args.out.expanduser()
    destinations = _plan(find_images(folder), folder, out, args.overwrite)
    for source in destinations:
        read_image(source)  # so that a bad file does not leave half a folder

    for parent in {destination.parent for destination in destinations.values()}:
        remove_leftovers(parent)

    device = device_type()
    goal = None if target is None else Goal(torch.tensor([target], device=device), targeted=True)
    task = Task(generator.eps if args.eps is None else parse_eps(args.eps), goal=goal)
    attack = GeneratorAttack(generator)
    reuse_freed_memory()
    with autocast(device, PRECISIONS.get(args.precision) or fastest_precision(device)):
        for source, destination in tqdm(destinations.items(), unit="image"):
            image = pil_to_tensor(read_image(source)).to(device)[None] / 255
            with replacing(destination) as scratch:
                to_pil_image(to_bytes(attack(image, task))[0].cpu()).save(scratch, "PNG", compress_level=1)
    print(f"Wrote {len(destinations)} images to {out}")


def _choose_target(generator: "Generator", wanted: str | None) -> int | None:
    if generator.targets is None:
        if wanted is not None:
            raise InputError("this generator is untargeted, so it cannot take --target")
        return None
    if wanted is None and len(generator.targets.indices) > 1:
        raise InputError(f"this generator is targeted: choose a --target from {generator.targets}")
    return generator.targets.indices[0] if wanted is None else generator.targets.find(wanted)


def _plan(sources: list[Path], folder: Path, out: Path, overwrite: bool) -> dict[Path, Path]:
    """Where each image goes. No original is ever replaced, and no two images share a file."""
    if not sources:
        raise InputError(f"no images in {folder}")
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"--out {out} is inside --images {folder}: choose a folder outside it")
    destinations = {source: out / source.relative_to(folder).with_suffix(".png") for source in sources}
    originals, taken = {source.resolve() for source in sources}, dict[Path, Path]()
    for source, destination in destinations.items():
        if taken.setdefault(destination, source) != source:
            raise InputError(f"{taken[destination]} and {source} would both become {destination}: rename one")
        if destination.resolve() in originals:
            raise InputError(f"{destination} is one of the input images: choose another --out")
        if destination.exists() and not overwrite:
            raise InputError(f"{destination} exists: choose another --out, or add --overwrite")
    return destinations
