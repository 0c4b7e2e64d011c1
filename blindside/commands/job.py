"""`blindside job`: the process of one of a grid's jobs. The help does not list it.

The whole job is on the command line, because Lightning starts DDP's other processes by repeating that.
"""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", choices=("fit", "test"))
    parser.add_argument("config", type=json.loads, help="what `Job.config` returns, as JSON")


def run(args: argparse.Namespace) -> None:
    from blindside.runner.lightning_cli import run_config

    run_config(args.command, args.config)
