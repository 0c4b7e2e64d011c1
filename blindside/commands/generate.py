"""`blindside generate`: a trained generator over a folder of images, each at its own size."""

import argparse
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from blindside.commands import generated
from blindside.commands.generated import Origin
from blindside.core.budget import levels, parse_eps
from blindside.core.files import remove_leftovers
from blindside.core.memory import lasting_imports, reuse_freed_memory
from blindside.errors import InputError

if TYPE_CHECKING:
    from blindside.models import Generator

PRECISIONS = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}
MEGAPIXEL_LIMIT = 70  # above a 64-megapixel phone, and within 4 GB
SMALLEST_TILE = 192  # below it, a tile would be all margin
# As torch's allocators word it. Only CUDA's has an exception of its own.
NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--generator", required=True, metavar="FILE", help="a weight file from `fit` or `convert`")
    add("--images", required=True, metavar="DIR", type=Path, help="searched recursively")
    add("--out", required=True, metavar="DIR", type=Path, help="gets a PNG under each relative path and stem")
    add("--target", metavar="CLASS", help="one of a targeted generator's classes, by index or name")
    add("--eps", help="the budget, such as 8/255 (default: the one that the generator was trained for)")
    add("--precision", choices=PRECISIONS, help="default: mixed precision if the hardware has it")
    add("--tile", type=int, default=640, metavar="PX", help="a larger image goes in tiles (default: 640)")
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
    with lasting_imports():
        import torch
        from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image
        from tqdm import tqdm

        from blindside.attacks import GeneratorAttack, Task
        from blindside.attacks.tiles import attack_in_tiles
        from blindside.core.precision import autocast, device_type, fastest_precision
        from blindside.datamodules.images import find_images, read_image
        from blindside.models import load_generator
        from blindside.models.provenance import hash_code
        from blindside.objectives import Goal
        from blindside.runner.imports import import_modules

    if args.tile < SMALLEST_TILE:
        raise InputError(f"--tile must be at least {SMALLEST_TILE}, not {args.tile}")
    import_modules(args.modules)
    generator = load_generator(args.generator)
    target = _choose_target(generator, args.target)
    eps = generator.eps if args.eps is None else parse_eps(args.eps)
    folder, out = args.images.expanduser(), args.out.expanduser()
    destinations = _plan(find_images(folder), folder, out)

    name = f"{generated.digest(Path(args.generator).expanduser())}-{hash_code(generator)}"
    shared = Origin(name, levels(eps), target, args.precision)
    origins = {source: _origin(source, shared, args.tile) for source in destinations}
    waiting = [
        source
        for source, destination in destinations.items()
        if not generated.is_finished(destination, origins[source], args.overwrite)
    ]
    _check_for_mixing(out, shared, destinations.values(), args.overwrite)
    for source in waiting:
        read_image(source)  # so that a bad file does not leave half a folder

    for parent in {destination.parent for destination in destinations.values()}:
        remove_leftovers(parent)

    device = device_type()
    goal = None if target is None else Goal(torch.tensor([target], device=device), targeted=True)
    attack, task = GeneratorAttack(generator), Task(eps, goal=goal)
    finished = len(destinations) - len(waiting)
    reuse_freed_memory()
    with (
        autocast(device, PRECISIONS.get(args.precision) or fastest_precision(device)),
        tqdm(waiting, total=len(destinations), initial=finished, unit="image") as progress,
    ):
        for source in progress:
            # The system may kill a process for its memory, and then only the bar can name the file.
            progress.set_postfix_str(source.name, refresh=origins[source].tile is not None)
            with _naming_lack_of_memory(source, args.tile):
                pixels = attack_in_tiles(attack, pil_to_tensor(read_image(source)), task, args.tile, device)
                # Asked again, as another run may have written there in the meantime.
                if not generated.is_finished(destinations[source], origins[source], args.overwrite):
                    generated.write(destinations[source], to_pil_image(pixels), origins[source])
            del pixels  # or it would be held while the next image is attacked
    print(f"Wrote {len(waiting)} images to {out}" + (f"; {finished} were already there" if finished else ""))


def _choose_target(generator: "Generator", wanted: str | None) -> int | None:
    if generator.targets is None:
        if wanted is not None:
            raise InputError("this generator is untargeted, so it cannot take --target")
        return None
    if wanted is None and len(generator.targets.indices) > 1:
        raise InputError(f"this generator is targeted: choose a --target from {generator.targets}")
    return generator.targets.indices[0] if wanted is None else generator.targets.find(wanted)


def _plan(sources: list[Path], folder: Path, out: Path) -> dict[Path, Path]:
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
    return destinations


def _origin(source: Path, shared: Origin, tile: int) -> Origin:
    """The origin that an image's PNG will have. An image that is too large is refused by its header."""
    from blindside.attacks.tiles import fits_one_pass
    from blindside.datamodules.images import check_image

    check_image(source, decode=False)
    with Image.open(source) as image:
        width, height = image.size
    if width * height > MEGAPIXEL_LIMIT * 10**6:
        raise InputError(
            f"{source} is {width} x {height}, above the limit of {MEGAPIXEL_LIMIT} megapixels: "
            "shrink it, or move it away"
        )
    tiled = not fits_one_pass(width, height, tile)
    return replace(shared, tile=tile if tiled else None, original=generated.digest(source))


def _check_for_mixing(out: Path, shared: Origin, destinations: Collection[Path], overwrite: bool) -> None:
    if not (others := generated.other_attacks(out, shared, destinations)):
        return
    path, changed = next(iter(others.items()))
    problem = f"{path} was made with another {changed}, and this run does not replace it"
    if not overwrite:
        raise InputError(f"{problem}: choose another --out, or add --overwrite to write beside it")
    print(f"blindside: warning: {problem} ({len(others)} such in all)", file=sys.stderr)


@contextmanager
def _naming_lack_of_memory(source: Path, tile: int) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not NO_MEMORY.search(str(error)):
            raise
        raise InputError(
            f"out of memory on {source}: free some, shrink the image, or give a --tile below {tile}. "
            "The next run keeps the finished images"
        ) from error
