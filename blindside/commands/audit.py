"""`blindside audit`: how the user's own classifier stands up to transfer attacks."""

import argparse
import re
import sys
import traceback
from dataclasses import fields
from typing import Any, get_args

from blindside.commands.data import add_table_arguments
from blindside.core.memory import lasting_imports
from blindside.core.reading import read_json
from blindside.core.settings import parse_yaml
from blindside.core.spec import Channels, Dtype, Layout, ModelSpec, Scores
from blindside.errors import InputError
from blindside.runs.folder import RunDir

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
        help="such as model.onnx, hf:FOLDER or timm:resnet50@FILE; repeat it to compare several",
    )
    add("--out", required=True, metavar="DIR", help="gets report.html; the same command continues")
    add("--name", action="append", help="what the report calls the victim; repeat it for each")
    add("--images", type=int, metavar="N", help="how many to attack (default: 100); raise it to continue")
    add("--minutes", type=float, metavar="N", help="without --images, attack as many as fit in this time")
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
    add("--eps", nargs="+", help="the most that a pixel may change (default: 4/255 8/255 16/255)")
    add("--targets", nargs="+", metavar="CLASS", help="to aim at (default: a wrong class for each image)")
    add("--clip", metavar="SPEC", help="the CLIP surrogate")
    add("--scratch", metavar="SPEC", help="the architecture of the surrogate that is trained from scratch")
    add("--imagenet", nargs="+", metavar="SPEC", help="the pretrained timm or torchvision surrogates")

    add = parser.add_argument_group("the run").add_argument
    add("--dataset", metavar="NAME", help="read --data as a packaged dataset, such as flowers102")
    add(
        "--min-clean-accuracy", type=float, metavar="PERCENT", help="0 audits a victim that looks wrongly fed"
    )
    add("--seed", type=int, metavar="N", help="for the split and the attacks (default: 0)")
    add("--wandb", nargs="?", const="offline", choices=("offline", "online"), help="log to Weights & Biases")


def run(args: argparse.Namespace) -> None:
    with lasting_imports():
        from blindside.audit import Surrogates, audit

    options = vars(args)
    if len(options.get("size", ())) == 1:
        (options["size"],) = options["size"]
    if "eps" in options:  # as `4/255 8/255`, or as the list that `test` takes
        options["eps"] = [one for text in options["eps"] for one in text.strip("[] ").split(",") if one]
    options["surrogates"] = Surrogates(**{role: options.pop(role) for role in ROLES if role in options})
    victims = [_read_victim(text) for text in options.pop("victim")]
    try:
        all_findings = audit(victims, **options)
    except InputError as error:  # here the options that it shares with `test` have no section
        message = re.sub(r"`data\.((table|\w+_column)[^`]*)`", r"--\1", error.message)
        message = re.sub(r"`model\.min_clean_accuracy( 0)?`", r"--min-clean-accuracy\1", message)
        raise InputError(message) from error
    except OSError:
        raise
    except Exception:  # Python's own status for it, 1, is that of a model that failed its audit
        traceback.print_exc()
        raise SystemExit(3) from None

    for findings in all_findings:
        print(f"\n{findings}")
    for comparison in read_json(RunDir(args.out).verdict)["comparisons"]:
        print(f"\n{comparison['text']}")
    print(f"\nReport: {all_findings[0].report}")
    failed = [findings for findings in all_findings if not findings.passed]
    for findings in failed:
        cause = "is below" if findings.worst_accuracy < args.min_accuracy else "needs more images to reach"
        whose = f" of {findings.victim}" if len(all_findings) > 1 else ""
        print(f"Failed: the worst-case accuracy{whose} {cause} {args.min_accuracy:g}%.", file=sys.stderr)
    if failed:
        raise SystemExit(1)


def _read_victim(text: str) -> Any:
    """A SPEC, or a mapping that gives one victim settings of its own."""
    import pydantic

    if not text.lstrip().startswith("{"):
        return text
    settings = parse_yaml(text, "--victim")
    if unknown := settings.keys() - {field.name for field in fields(ModelSpec)}:
        raise InputError(f"--victim {text} has the unknown setting {min(map(str, unknown))}")
    try:
        return pydantic.TypeAdapter(ModelSpec).validate_python(settings)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"--victim {text}: {fault['loc'][0]}: {fault['msg']}") from None
