"""`blindside download`: fill the libraries' caches, on a machine that has a network."""

import argparse
from pathlib import Path

from blindside import configs
from blindside.core.spec import ModelSpec
from blindside.errors import InputError
from blindside.grids import SCALES, pretrained_specs
from blindside.grids.downloads import config_specs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="such as clip:RN50 or timm:resnet18.a1_in1k")
    add("-c", "--config", action="append", default=[], help="the models of a recipe, victim set or YAML file")
    add("--grid", action="append", default=[], metavar="NAME", help="the models of all of a grid's jobs")
    add("--scale", choices=SCALES, help="of the grids; default: full")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the grids, as `grid` does")
    add("--dry-run", action="store_true", help="only list the SPECs")


def run(args: argparse.Namespace) -> None:
    specs = _wanted(args)
    if not specs:
        print("These load no pretrained weights.")
    elif args.dry_run:
        print(*specs, sep="\n")
    else:
        _fetch_all(specs)


def _wanted(args: argparse.Namespace) -> list[str]:
    if not (args.specs or args.config or args.grid):
        raise InputError("name what to download: a SPEC, -c CONFIG or --grid NAME")
    if (args.scale or args.set) and not args.grid:
        raise InputError("--scale and --set have no effect without --grid")
    for spec in args.specs:
        if not ModelSpec(spec).is_pretrained:
            raise InputError(
                f"{spec} names no pretrained weights: write timm:NAME.TAG, torchvision:NAME.TAG, hf:ID or "
                "clip:NAME, or put -c before a config and --grid before a grid"
            )
    specs = list(args.specs)
    for path in map(configs.locate, args.config):
        if path.is_relative_to(configs.FOLDER / "grids"):
            raise InputError(f"{path.stem} is a grid: write --grid {path.stem}")
        specs += config_specs(path)
    for name in args.grid:
        specs += pretrained_specs(name, args.scale or "full", args.set)
    return list(dict.fromkeys(specs))


def _fetch_all(specs: list[str]) -> None:
    """One failure does not keep the other models from being fetched."""
    import torch
    from huggingface_hub.constants import HF_HUB_CACHE

    failures = []
    for spec in specs:
        try:
            _fetch(spec)
        except InputError as error:
            failures.append(error.message)
            print(f"failed  {spec}", flush=True)
        else:
            print(f"ready   {spec}", flush=True)
    if failures:
        raise InputError(f"{len(failures)} of {len(specs)} models are missing: {'; '.join(failures)}")
    libraries = {ModelSpec(spec).library for spec in specs}
    caches = {Path(torch.hub.get_dir() if one == "torchvision" else HF_HUB_CACHE) for one in libraries}
    print(f"Jobs that can read {' and '.join(map(str, sorted(caches)))} now run with HF_HUB_OFFLINE=1.")


def _fetch(spec: str) -> None:
    """Load the model as a job does, so that the cache gets the very files that it will ask for."""
    from blindside.models.specs import load_classifier

    load_classifier(spec, classes=["thing"])  # a class, so that CLIP loads its tokenizer too
