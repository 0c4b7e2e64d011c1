"""`blindside demo`: every stage of both methods, through the real commands, on scikit-learn's digits."""

import argparse
import json
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from blindside.errors import InputError

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
IMAGE_SIZE = 32
VICTIMS = {"resnet18": "torchvision:resnet18", "regnet": "timm:regnetx_002"}
CLIP, TEXT_ENCODER = "clip:RN50", "clip:ViT-B-16"
EPOCHS = {"victim": 12, "gentle-margin": 6, "mfclip-generator": 6, "cgnc": 16, "cgnc-masked": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> None:
    from blindside.reporting.report import write_report
    from blindside.runner import lightning_cli
    from blindside.runs.reader import join_results

    out = args.out.expanduser()
    if (out / "results.csv").exists() and not (out / "digits").is_dir():
        raise InputError(f"{out} holds the results of another run: choose another --out")
    _write_digits(out / "digits")

    def command(kind: str, config: str, stage: str, options: Mapping[str, object]) -> None:
        options = {
            "data.root": out / "digits",
            "data.image_size": IMAGE_SIZE,
            **options,
            "run_dir": out / stage,
        }
        argv = [
            kind,
            "-c",
            config,
            "-c",
            "data/folder",
            *(f"--{key}={value}" for key, value in options.items()),
        ]
        print(f"\n$ blindside {shlex.join(argv)}", flush=True)
        lightning_cli.run(argv)

    def fit(recipe: str, stage: str, **model: object) -> str:
        options = {f"model.{key}": value for key, value in model.items()}
        options |= {"data.augment": "false", "trainer.max_epochs": EPOCHS[recipe]}
        command("fit", f"recipes/small/{recipe}", stage, options)
        return str(out / stage / "weights.safetensors")

    # Victims learn from the train split and the attacker from the test split. The val split is scored.
    victims = [fit("victim", stage, architecture=spec) for stage, spec in VICTIMS.items()]
    surrogate = fit("gentle-margin", "surrogate", surrogate=CLIP)
    generators = {"mfclip": fit("mfclip-generator", "mfclip", surrogate=surrogate)}
    generators["cgnc"] = fit("cgnc", "cgnc", surrogate=surrogate, text_encoder=TEXT_ENCODER)
    generators["cgnc-masked"] = fit("cgnc-masked", "cgnc-masked", generator=generators["cgnc"], target="two")

    scored = json.dumps([*victims, surrogate], ensure_ascii=False)
    for stage, file in generators.items():
        options = {"model.generator": file, "model.victims": scored, "data.test_split": "val"}
        command("test", "attacks/generator", f"test-{stage}", options)
    join_results([out / f"test-{stage}" for stage in generators], out)
    shutil.copyfile(out / "test-mfclip" / "examples.png", out / "examples.png")
    report = write_report([out], out)
    print("\nA rehearsal on tiny images: it shows each stage working, not how strong the attacks are.")
    print(f"All results: {out / 'results.csv'}\nA picture:   {out / 'examples.png'}")
    print(f"The report:  {report}")


def _write_digits(folder: Path) -> None:
    """The 1,797 handwritten digits of Alpaydin and Kaynak (UCI, 1998), as class folders."""
    from PIL import Image
    from sklearn.datasets import load_digits

    digits = load_digits()
    for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (folder / DIGITS[label]).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((pixels * 255 / 16).round().astype("uint8"))
        image.save(folder / DIGITS[label] / f"{number:04}.png")
