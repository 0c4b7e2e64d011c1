"""The `blindside` command. Only the chosen command is imported, so that help comes at once."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from blindside.core.memory import lasting_imports
from blindside.core.version import __version__
from blindside.errors import InputError

COMMANDS = {
    "demo": "Show attacks that transfer, on three photos and on handwritten digits.",
    "audit": "Measure how your own classifier stands up to transfer attacks.",
    "fit": "Train a victim, a surrogate or a generator.",
    "test": "Score attacks on victims, beside the noise control.",
    "report": "Turn run folders into one HTML report, with its tables and figures.",
    "grid": "Run all the jobs behind a table, locally or on SLURM.",
    "download": "Fetch pretrained weights, so that later runs need no network.",
    "generate": "Write an adversarial version of each image in a folder.",
    "convert": "Turn a published checkpoint into a weight file.",
    "data": "Say what a dataset's folder holds.",
    "configs": "List the packaged configs.",
}


def main(argv: Sequence[str] | None = None) -> None:
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
    except BrokenPipeError:  # the reader has gone, as `head` does; the work may be unfinished
        sys.stderr.close()
        raise SystemExit(141) from None
    except (InputError, OSError) as error:
        message = error.for_command_line() if isinstance(error, InputError) else str(error)
        print(f"blindside: error: {' '.join(message.splitlines())}", file=sys.stderr)
        raise SystemExit(2) from None


def _dispatch(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="blindside",
        description="Measure how image classifiers fail under transfer attacks.",
        epilog="`blindside COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"blindside {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    commands.add_parser("job")  # what `grid` starts
    name = parser.parse_args(argv[:1]).command

    if name in ("fit", "test"):
        with lasting_imports():
            from blindside.runner.lightning_cli import run

        run(argv)
        return
    command = importlib.import_module(f"blindside.commands.{name}")
    parser = argparse.ArgumentParser(prog=f"blindside {name}", description=COMMANDS.get(name))
    command.add_arguments(parser)
    command.run(parser.parse_args(argv[1:]))
