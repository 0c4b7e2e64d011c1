"""Whole trainings at the papers' sizes, on real images. The same command continues a run that stopped.

Each command's seconds are added to `seconds.csv` as it ends, and each test leaves its own `results.csv`.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import props
from benchmarks.race import race
from blindside.runs.folder import RunDir

Options = dict[str, object]
RESNET = "timm:resnet50.tv_in1k"
UNSEEN = (
    "timm:resnet18.tv_in1k",
    "timm:densenet121.tv_in1k",
    "timm:inception_v3.tv_in1k",
    "timm:vit_small_patch16_224.augreg_in21k_ft_in1k",
)
# What `--rehearse` changes, so that a CPU gets through every command in minutes.
REHEARSAL: dict[str, Options] = {
    "fit": {"trainer.max_steps": 1, "data.batch_size": 2, "data.val_limit": 0, "data.fraction": 0.01},
    "test": {"data.test_limit": 2, "model.min_clean_accuracy": 0},
}


def run(args: argparse.Namespace, name: str, command: str, configs: list[str], options: Options) -> Path:
    """Run and time one `blindside` command, unless it has finished. Returns its weight file's path."""
    folder = RunDir(args.out / name)
    if not (folder.weights if command == "fit" else folder.results).is_file():
        options = options | {"run_dir": folder.path} | (REHEARSAL[command] if args.rehearse else {})
        words = [word for config in configs for word in ("-c", config)]
        words += [f"--{key}={value}" for key, value in options.items()]
        start = time.monotonic()
        status = subprocess.run([sys.executable, "-m", "blindside", command, *words]).returncode
        with (args.out / "seconds.csv").open("a") as table:
            print(name, round(time.monotonic() - start), status, sep=",", file=table)
        if status:
            raise SystemExit(status)
    return folder.weights


def mfclip(args: argparse.Namespace) -> None:
    """MF-CLIP on Flowers102 with the paper's recipes, and two iterative attacks on the same surrogate."""
    data, root = "data/flowers102", {"data.root": args.flowers}
    fitting = root | {"model.compile": args.compile}
    victim = run(args, "victim", "fit", ["recipes/victim", data], fitting)
    surrogate = run(args, "surrogate", "fit", ["recipes/mfclip-margin", data], fitting)
    against = root | {"model.surrogate": surrogate}
    generator = run(args, "generator", "fit", ["recipes/mfclip-generator", data], fitting | against)
    victims = {"model.victims": json.dumps([str(victim), str(surrogate)])}
    run(args, "test", "test", ["attacks/generator", data], root | victims | {"model.generator": generator})
    run(args, "test-iterative", "test", ["attacks/mim", "attacks/blindside", data], against | victims)


def targeted(args: argparse.Namespace) -> None:
    """CGNC and Blindside's targeted recipe against ResNet-50, each for as many steps as fill the minutes."""
    settings: Options = {
        "model.surrogate": RESNET,
        "model.compile": args.compile,
        "data.root": args.images,
        "data.train_split": "all",
        "data.val_limit": 0,
        "trainer.max_epochs": -1,
    }
    for recipe, seconds in step_seconds(args, settings).items():
        budget = {"trainer.max_steps": round(60 * args.minutes / seconds)}
        generator = run(args, recipe, "fit", [f"recipes/{recipe}", "data/folder"], settings | budget)
        scored = {"model.generator": generator, "model.victims": json.dumps([RESNET, *UNSEEN])}
        configs = ["attacks/generator", "data/nips2017"]
        run(args, f"test-{recipe}", "test", configs, scored | {"data.root": args.nips})


def step_seconds(args: argparse.Namespace, settings: Options) -> dict[str, float]:
    """Timed once and kept, so that neither compiling nor a stop changes a recipe's number of steps."""
    file = args.out / "step-seconds.json"
    if not file.is_file():
        settings = settings | ({"data.batch_size": 2, "data.fraction": 0.01} if args.rehearse else {})
        contenders = {
            recipe: partial(props.fit, recipe, args.out / "timing", recipe, settings)
            for recipe in ("blindside-targeted", "cgnc")
        }
        file.write_text(json.dumps({name: one.median for name, one in race(contenders, rounds=1).items()}))
    return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    trials = parser.add_subparsers(required=True)
    first, second = (trials.add_parser(one.__name__, help=one.__doc__) for one in (mfclip, targeted))
    first.add_argument("--flowers", required=True, metavar="DIR", help="Flowers102")
    second.add_argument("--images", required=True, metavar="DIR", help="ImageNet's images, to train on")
    second.add_argument("--nips", required=True, metavar="DIR", help="ImageNet-NeurIPS, to score on")
    second.add_argument("--minutes", type=float, default=2, help="for each recipe (default: %(default)s)")
    for options, trial in ((first, mfclip), (second, targeted)):
        options.add_argument("--out", type=Path, required=True, metavar="DIR")
        options.add_argument("--rehearse", action="store_true", help="one step of each fit, and two images")
        options.add_argument("--compile", action="store_true", help="train with --model.compile true")
        options.set_defaults(trial=trial)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    args.trial(args)


if __name__ == "__main__":
    main()
