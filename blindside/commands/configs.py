"""`blindside configs`."""

import argparse

from blindside import configs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="print this config instead of the list")


def run(args: argparse.Namespace) -> None:
    print(configs.locate(args.name).read_text("utf-8").rstrip() if args.name else "\n".join(configs.names()))
