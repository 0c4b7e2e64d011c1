"""`blindside convert`: a published checkpoint into a weight file, without unpickling code."""

import argparse
from pathlib import Path

from blindside.errors import InputError

METHODS = ("cgnc",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT")
    add("--method", required=True, choices=METHODS, type=str.lower)
    add("--out", required=True, metavar="FILE", type=Path, help="the .safetensors file to write")
    add(
        "--targets",
        nargs="+",
        metavar="CLASS",
        help="the ImageNet classes it was trained for (default: CGNC's eight)",
    )
    add(
        "--surrogate",
        metavar="SPEC",
        help="the model it was trained against, so that `test` marks it white-box",
    )
    add(
        "--text-encoder",
        default="clip:ViT-B-16",
        metavar="SPEC",
        help="default: %(default)s, as in the release",
    )


def run(args: argparse.Namespace) -> None:
    from blindside.classes import imagenet_classes
    from blindside.models import load_classifier
    from blindside.models.generators.released import read_cgnc
    from blindside.models.generators.targets import aim
    from blindside.models.provenance import Parent, Provenance, hash_weights
    from blindside.models.weights import save_generator

    checkpoint, out = args.checkpoint.expanduser(), args.out.expanduser()
    if out.suffix != ".safetensors":
        raise InputError(f"--out must end in .safetensors, not {out.name}")
    if out.exists():
        raise InputError(f"{out} exists: choose another --out")
    generator = read_cgnc(checkpoint)
    aim(generator, imagenet_classes(), args.targets or "standard", args.text_encoder)
    parents = {"checkpoint": Parent(checkpoint.name, hash_weights(generator.state_dict()))}
    if args.surrogate:
        parents["surrogate"] = Parent(
            args.surrogate, load_classifier(args.surrogate, imagenet_classes()).hash
        )
    save_generator(out, generator, Provenance(parents=parents))
    print(f"Wrote {out}, with targets {generator.targets}")
