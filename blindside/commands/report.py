"""`blindside report`: run folders to one HTML page, with its tables and figures."""

import argparse
from pathlib import Path

from blindside.core.memory import lasting_imports


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run_dirs", type=Path, nargs="+", metavar="RUN_DIR", help="a run's folder, or any folder above runs"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets report.html, tables/ and figures/"
    )


def run(args: argparse.Namespace) -> None:
    with lasting_imports():
        from blindside.reporting.report import write_report

    print(f"Wrote {write_report(args.run_dirs, args.out)}")
