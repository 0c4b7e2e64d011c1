"""`blindside audit`: how the user's own classifier stands up to transfer attacks."""

import argparse
import sys
import time
import traceback

from blindside.errors import InputError

ROLES = ("clip", "scratch", "imagenet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.argument_default = argparse.SUPPRESS  # the defaults are those of `blindside.audit.audit`
    add = parser.add_argument
    add("--data", required=True, metavar="DIR", help="labelled images that the victim did not learn from")
    add("--victim", required=True, metavar="SPEC", help="such as model.onnx, model.pt2 or timm:resnet50@FILE")
    add("--out", required=True, metavar="DIR", help="gets report.html; the same command continues")
    add("--minutes", type=float, metavar="N", help="the time budget (default: 20)")
    add("--min-accuracy", type=float, metavar="PERCENT", help="exit with 1 if the worst case is below this")

    add = parser.add_argument_group("what the victim's file does not say").add_argument
    add("--classes", metavar="FILE", help="its class names in output order, one a line; or `imagenet`")
    add("--size", type=int, metavar="PX", help="the side of its input")
    add("--mean", type=float, nargs=3, metavar=("R", "G", "B"), help="subtracted from [0, 1] RGB")
    add("--std", type=float, nargs=3, metavar=("R", "G", "B"), help="the divisor after that")

    add = parser.add_argument_group("the attacker").add_argument
    add("--eps", help="the most that a pixel may change (default: 16/255)")
    add("--targets", nargs="+", metavar="CLASS", help="to aim at (default: up to three, evenly spaced)")
    add("--clip", metavar="SPEC", help="the CLIP surrogate")
    add("--scratch", metavar="SPEC", help="the architecture of the surrogate that is trained from scratch")
    add("--imagenet", metavar="SPEC", help="the pretrained timm or torchvision surrogate")

    add = parser.add_argument_group("the run").add_argument
    add("--dataset", metavar="NAME", help="read --data as a packaged dataset, such as flowers102")
    add("--seed", type=int, metavar="N", help="for the split and the attacks (default: 0)")
    add("--wandb", nargs="?", const="offline", choices=("offline", "online"), help="log to Weights & Biases")


def run(args: argparse.Namespace) -> None:
    start = time.monotonic()
    from blindside.audit import Surrogates, audit

    options = vars(args)
    surrogates = Surrogates(**{role: options.pop(role) for role in ROLES if role in options})
    try:
        findings = audit(**options, surrogates=surrogates, spent=time.monotonic() - start)
    except (InputError, OSError):
        raise
    except Exception:  # Python's own status for it, 1, is that of a model that failed its audit
        traceback.print_exc()
        raise SystemExit(3) from None
    print(f"\n{findings}")
    if not findings.passed:
        cause = "is below" if findings.worst_accuracy < args.min_accuracy else "needs more images to reach"
        print(f"Failed: the worst-case accuracy {cause} {args.min_accuracy:g}%.", file=sys.stderr)
        raise SystemExit(1)
