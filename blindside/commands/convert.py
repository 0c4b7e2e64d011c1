"""`blindside convert`: a published checkpoint into a weight file, without unpickling code."""

import argparse
import re
from pathlib import Path

from blindside.errors import InputError

METHODS = ("cgnc", "c-gsp", "bia", "bia-da", "bia-rn", "cd-ap", "ttp")
# These releases have one file per target, and say which only in its name.
TARGET_IN_NAME = {"cd-ap": r"netG_(-?\d+)_img_.*", "ttp": r"netG_.*_\d+_(\d+)"}
UNTARGETED = "-1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT")
    add("--method", required=True, choices=METHODS, type=str.lower)
    add("--out", required=True, metavar="FILE", type=Path, help="the .safetensors file to write")
    add(
        "--targets",
        nargs="+",
        metavar="CLASS",
        help="the ImageNet classes that it was trained for, or -1 for an untargeted cd-ap (default: "
        "the standard eight for cgnc and c-gsp; the class in the file's name for cd-ap and ttp)",
    )
    add("--surrogate", metavar="SPEC", help="the model it was trained against, for `test` to mark white-box")
    add("--text-encoder", metavar="SPEC", help="for cgnc (default: clip:ViT-B-16, as in its release)")


def run(args: argparse.Namespace) -> None:
    from blindside.core.classes import imagenet_classes
    from blindside.models import load_classifier
    from blindside.models.generators.released import read_released
    from blindside.models.generators.targets import TEXT_ENCODER, aim
    from blindside.models.provenance import Parent, Provenance, hash_weights
    from blindside.models.weights import save_generator

    checkpoint, out = args.checkpoint.expanduser(), args.out.expanduser()
    if out.suffix != ".safetensors":
        raise InputError(f"--out must end in .safetensors, not {out.name}")
    if out.exists():
        raise InputError(f"{out} exists: choose another --out")
    method = "bia" if args.method.startswith("bia") else args.method
    if args.text_encoder and method != "cgnc":
        raise InputError(f"{method} uses no text, so it cannot take --text-encoder")
    generator = read_released(checkpoint, method)
    if targets := _targets(method, checkpoint, args.targets):
        aim(generator, imagenet_classes(), targets, args.text_encoder or TEXT_ENCODER)
    parents = {"checkpoint": Parent(checkpoint.name, hash_weights(generator.state_dict()))}
    if args.surrogate:
        surrogate = load_classifier(args.surrogate, imagenet_classes())
        parents["surrogate"] = Parent(args.surrogate, surrogate.hash)
    save_generator(out, generator, Provenance(parents=parents))
    print(f"Wrote {out}: " + (f"targets {generator.targets}" if generator.targets else "untargeted"))


def _targets(method: str, checkpoint: Path, given: list[int | str] | None) -> list[int | str] | str | None:
    if method == "bia":
        if given:
            raise InputError("BIA is untargeted, so it cannot take --targets")
        return None
    if method not in TARGET_IN_NAME:
        return given or "standard"
    if given is None:
        if not (named := re.fullmatch(TARGET_IN_NAME[method], checkpoint.stem)):
            raise InputError(f"the name {checkpoint.name} does not give its target: add --targets CLASS")
        given = [named[1]]
    return None if given == [UNTARGETED] and method == "cd-ap" else given
