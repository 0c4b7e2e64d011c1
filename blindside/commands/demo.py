"""`blindside demo`: an attack on three photos, then both methods on digits, through the real commands."""

import argparse
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from blindside import configs
from blindside.core.files import write_json
from blindside.core.memory import lasting_imports, reuse_freed_memory
from blindside.core.reading import read_json
from blindside.errors import InputError
from blindside.runs.folder import RunDir
from blindside.runs.job import Command, Job

if TYPE_CHECKING:
    import pandas as pd

VICTIMS = {"resnet18": "torchvision:resnet18", "dla": "timm:dla46_c"}
EPS = "32/255"
METHODS = {"test-mfclip": "MF-CLIP", "test-cgnc": "CGNC", "test-cgnc-masked": "CGNC, masked"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="decides the splits and every random draw; default: %(default)s"
    )


def run(args: argparse.Namespace) -> None:
    with lasting_imports():
        from blindside.commands.demo_digits import INK, PAPER, write_digits
        from blindside.commands.demo_photos import attack_photos
        from blindside.core.seeds import settle_seed
        from blindside.reporting.report import write_report
        from blindside.runner.jobs import run_job
        from blindside.runs.reader import join_results, read_results

    out, seed = args.out.expanduser(), settle_seed(args.seed)
    whole, digits, photos = RunDir(out), out / "digits", out / "photos.png"
    _claim(whole, digits, seed)
    reuse_freed_memory()

    print("Part 1 of 2: photos, and two public ImageNet models\n")
    attack_photos(out / "photos", photos, seed)

    print("\nPart 2 of 2: MF-CLIP and CGNC, trained on handwritten digits", flush=True)
    write_digits(digits)
    jobs = _jobs(digits, seed)
    for job in jobs:
        print(f"\n$ {job.command_line(out)}", flush=True)
        run_job(job, out)
    tests = [out / stage for stage in METHODS]
    join_results(tests, out)
    shutil.copyfile(RunDir(tests[0]).examples, whole.examples)
    report = write_report([out], out)

    print(f"\nOn the black-box victims, within {EPS}:\n")
    print(_summary({method: read_results(out / stage) for stage, method in METHODS.items()}))
    print(
        f"\nThese are a toy's figures. The ink is only {PAPER - INK} levels darker than the paper, so the\n"
        "change is plain to see and makes some digits hard to read. They do not measure either\n"
        "method's strength on photos."
    )
    print(f"\nThe photos:  {photos}\nThe digits:  {whole.examples}")
    print(f"All results: {whole.results}\nThe report:  {report}")


def _claim(whole: RunDir, digits: Path, seed: int) -> None:
    """Record the seed in a new folder. Refuse one that holds other work, before anything is written."""
    whole.require_writable()
    record, settings = whole.path / "demo.json", {"seed": seed}
    if record.is_file():
        if (earlier := read_json(record)) != settings:
            raise InputError(f"{whole} holds another demo, with {earlier}: choose another --out")
    elif whole.work() or digits.exists():
        raise InputError(f"{whole} holds the results of another run: choose another --out")
    else:
        write_json(record, settings)


def _jobs(digits: Path, seed: int) -> list[Job]:
    """Victims learn from the train split and the attacker from the test split. The val split is scored."""

    def job(command: Command, config: str, stage: str, settings: dict[str, object]) -> Job:
        stack = configs.locate(config), configs.locate("demo/digits")
        shared = {"data.root": digits, "data.split_seed": seed, "seed_everything": seed}
        return Job(command, stack, shared | settings, stage=stage)

    def fit(recipe: str, stage: str, **model: object) -> Job:
        return job("fit", f"demo/{recipe}", stage, {f"model.{key}": value for key, value in model.items()})

    victims = [fit("victim", stage, architecture=spec) for stage, spec in VICTIMS.items()]
    surrogate = fit("surrogate", "surrogate")
    mfclip = fit("mfclip", "mfclip", surrogate=surrogate, eps=EPS)
    cgnc = fit("cgnc", "cgnc", surrogate=surrogate, eps=EPS)
    masked = fit("cgnc-masked", "cgnc-masked", generator=cgnc)
    scoring = {"model.victims": [*victims, surrogate], "model.eps": EPS, "data.test_split": "val"}
    jobs = [*victims, surrogate]
    for one in (mfclip, cgnc, masked):
        test = job("test", "attacks/generator", f"test-{one.stage}", {"model.generator": one, **scoring})
        jobs += [one, test]
    return jobs


def _summary(results: "dict[str, pd.DataFrame]") -> str:
    """A line for each method and black-box victim. A targeted method's is the mean over its targets."""
    from blindside.reporting.content import decimal
    from blindside.runs.results import NOISE

    line = "  {:14}{:10}{:>14}  {:18}{:>6}{:>7}  {}".format
    lines = [line("method", "victim", "clean accuracy", "measure", "attack", "noise", "targets")]
    for method, table in results.items():
        targets = ", ".join(table["target_name"].dropna().unique())
        measure = "targeted_success" if targets else "accuracy_drop"
        for victim, rows in table[~table["white_box"]].groupby("victim", sort=False):
            name, clean = Path(victim).parent.name, decimal(rows["clean_accuracy"].mean())
            is_noise = rows["attack"] == NOISE
            attack, noise = (decimal(rows.loc[chosen, measure].mean()) for chosen in (~is_noise, is_noise))
            lines.append(line(method, name, clean, measure.replace("_", " "), attack, noise, targets))
    return "\n".join(map(str.rstrip, lines))
