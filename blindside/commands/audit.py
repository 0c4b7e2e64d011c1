"""`blindside audit`: how the user's own classifier stands up to transfer attacks."""

import argparse
import re
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from blindside.commands.data import add_table_arguments
from blindside.core.spec import Channels, Dtype, Layout, ModelSpec, Scores
from blindside.errors import InputError
from blindside.runs.folder import RunDir

if TYPE_CHECKING:
    from blindside.audit import Findings

ROLES = ("clip", "scratch", "imagenet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.argument_default = argparse.SUPPRESS  # the defaults are those of `blindside.audit.audit`
    add = parser.add_argument
    add("--data", required=True, metavar="DIR", help="labelled images that the victim did not learn from")
    add(
        "--victim",
        required=True,
        action="append",
        metavar="SPEC",
        help="such as model.onnx, hf:FOLDER or timm:resnet50@FILE; repeat it to audit several in turn",
    )
    add("--out", required=True, metavar="DIR", help="gets report.html; the same command continues")
    add("--minutes", type=float, metavar="N", help="the time budget (default: 20)")
    add("--min-accuracy", type=float, metavar="PERCENT", help="exit with 1 if the worst case is below this")

    add = parser.add_argument_group("what the victim's file does not say").add_argument
    add("--classes", metavar="FILE", help="its class names in output order, one a line; or `imagenet`")
    add("--size", type=int, nargs="+", metavar="PX", help="the side of its input, or its height and width")
    add("--mean", type=float, nargs="+", metavar="X", help="subtracted from [0, 1] RGB; one number or three")
    add("--std", type=float, nargs="+", metavar="X", help="the divisor after that")
    add("--channels", type=str.lower, choices=get_args(Channels), help="of its input")
    add("--layout", type=str.lower, choices=get_args(Layout), help="of its input")
    add("--dtype", choices=get_args(Dtype), help="of its input")
    add("--output", metavar="NAME", help="the name or position of its scores, if it returns several things")
    add("--scores", choices=get_args(Scores), help="what those are")
    add("--randomized", action="store_true", help="it answers at random on purpose")
    add("--prefix", metavar="NAME", help="of its weights, in a checkpoint that holds several networks")

    add_table_arguments(parser)

    add = parser.add_argument_group("the attacker").add_argument
    add("--eps", help="the most that a pixel may change (default: 16/255)")
    add("--targets", nargs="+", metavar="CLASS", help="to aim at (default: up to three, evenly spaced)")
    add("--clip", metavar="SPEC", help="the CLIP surrogate")
    add("--scratch", metavar="SPEC", help="the architecture of the surrogate that is trained from scratch")
    add("--imagenet", metavar="SPEC", help="the pretrained timm or torchvision surrogate")

    add = parser.add_argument_group("the run").add_argument
    add("--dataset", metavar="NAME", help="read --data as a packaged dataset, such as flowers102")
    add(
        "--min-clean-accuracy", type=float, metavar="PERCENT", help="0 audits a victim that looks wrongly fed"
    )
    add("--seed", type=int, metavar="N", help="for the split and the attacks (default: 0)")
    add("--wandb", nargs="?", const="offline", choices=("offline", "online"), help="log to Weights & Biases")


def run(args: argparse.Namespace) -> None:
    start = time.monotonic()
    from blindside.audit import Surrogates

    options = vars(args)
    if len(options.get("size", ())) == 1:
        (options["size"],) = options["size"]
    surrogates = Surrogates(**{role: options.pop(role) for role in ROLES if role in options})
    try:
        all_findings = _audit_each(options.pop("victim"), options | {"surrogates": surrogates}, start)
    except InputError as error:  # here the options that it shares with `test` have no section
        message = re.sub(r"`data\.((table|\w+_column)[^`]*)`", r"--\1", error.message)
        message = re.sub(r"`model\.min_clean_accuracy( 0)?`", r"--min-clean-accuracy\1", message)
        raise InputError(message) from error
    except OSError:
        raise
    except Exception:  # Python's own status for it, 1, is that of a model that failed its audit
        traceback.print_exc()
        raise SystemExit(3) from None
    failed = [findings for findings in all_findings if not findings.passed]
    for findings in failed:
        cause = "is below" if findings.worst_accuracy < args.min_accuracy else "needs more images to reach"
        where = f" in {findings.report.parent}" if len(all_findings) > 1 else ""
        print(f"Failed: the worst-case accuracy{where} {cause} {args.min_accuracy:g}%.", file=sys.stderr)
    if failed:
        raise SystemExit(1)


def _audit_each(victims: list[str], options: dict[str, Any], start: float) -> list["Findings"]:
    """Several victims each get a folder of their own and all of the minutes, and then one report."""
    from blindside.audit import audit
    from blindside.models import load_classifier
    from blindside.reporting.report import write_report
    from blindside.runner.imports import import_modules

    out = Path(options.pop("out")).expanduser()
    if len(victims) == 1:
        findings = audit(victims[0], out=out, spent=time.monotonic() - start, **options)
        print(f"\n{findings}")
        return [findings]
    if RunDir(out).results.exists():
        raise InputError(f"{out} holds the results of another run: choose a new --out")
    import_modules([])
    described = {name: options[name] for name in ("size", "mean", "std", "prefix") if name in options}
    for victim in victims:  # a mistake in the last should not wait for the first's audit
        load_classifier(ModelSpec(victim, **described), classes=["thing"])
    all_findings = []
    for number, victim in enumerate(victims, 1):
        all_findings.append(audit(victim, out=out / f"victim-{number}", **options))
        print(f"\n{victim}\n{all_findings[-1]}")
    print(f"\nReport on all: {write_report([one.report.parent for one in all_findings], out)}")
    return all_findings
