"""`blindside demo`: every stage of both methods, through the real commands, on scikit-learn's digits."""

import argparse
import shutil
from pathlib import Path

from blindside import configs
from blindside.errors import InputError
from blindside.runs.folder import RunDir
from blindside.runs.job import Command, Job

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
    from blindside.runner.jobs import run_job
    from blindside.runs.reader import join_results

    out = args.out.expanduser()
    whole, digits = RunDir(out), out / "digits"
    if whole.results.exists() and not digits.is_dir():
        raise InputError(f"{out} holds the results of another run: choose another --out")
    _write_digits(digits)
    jobs = _jobs(digits)
    for job in jobs:
        print(f"\n$ {job.command_line(out)}", flush=True)
        run_job(job, out)
    tests = [job.folder(out) for job in jobs if job.command == "test"]
    join_results(tests, out)
    shutil.copyfile(RunDir(tests[0]).examples, whole.examples)
    report = write_report([out], out)
    print("\nA rehearsal on tiny images: it shows each stage working, not how strong the attacks are.")
    print(f"All results: {whole.results}\nA picture:   {whole.examples}\nThe report:  {report}")


def _jobs(digits: Path) -> list[Job]:
    """Victims learn from the train split and the attacker from the test split. The val split is scored."""

    def job(command: Command, config: str, stage: str, settings: dict[str, object]) -> Job:
        stack = configs.locate(config), configs.locate("data/folder")
        return Job(
            command, stack, {"data.root": digits, "data.image_size": IMAGE_SIZE} | settings, stage=stage
        )

    def fit(recipe: str, stage: str, **model: object) -> Job:
        settings = {f"model.{key}": value for key, value in model.items()}
        settings |= {"data.augment": False, "trainer.max_epochs": EPOCHS[recipe]}
        return job("fit", f"recipes/small/{recipe}", stage, settings)

    victims = [fit("victim", stage, architecture=spec) for stage, spec in VICTIMS.items()]
    surrogate = fit("gentle-margin", "surrogate", surrogate=CLIP)
    mfclip = fit("mfclip-generator", "mfclip", surrogate=surrogate)
    cgnc = fit("cgnc", "cgnc", surrogate=surrogate, text_encoder=TEXT_ENCODER)
    masked = fit("cgnc-masked", "cgnc-masked", generator=cgnc, target="two")
    jobs = [*victims, surrogate, mfclip, cgnc, masked]
    for one in (mfclip, cgnc, masked):
        settings = {"model.generator": one, "model.victims": [*victims, surrogate], "data.test_split": "val"}
        jobs.append(job("test", "attacks/generator", f"test-{one.stage}", settings))
    return jobs


def _write_digits(folder: Path) -> None:
    """The 1,797 handwritten digits of Alpaydin and Kaynak (UCI, 1998), as class folders."""
    from PIL import Image
    from sklearn.datasets import load_digits

    digits = load_digits()
    for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (folder / DIGITS[label]).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((pixels * 255 / 16).round().astype("uint8"))
        image.save(folder / DIGITS[label] / f"{number:04}.png")
