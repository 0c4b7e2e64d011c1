"""Run every benchmark, and write one table as the figures come."""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cases import all_cases, chosen
from benchmarks.suite import run_cases
from benchmarks.table import Table
from blindside.core.memory import lasting_imports

MINUTES = {"cuda": 8, "cpu": 120}
RESERVE = 10  # seconds, to remove the inputs and exit


def main() -> None:
    start = time.monotonic()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="only cases with these words, such as fit, small or bsr-large",
    )
    add("--minutes", type=float, help="end within this time (default: 8 on a GPU, 120 on a CPU)")
    add("--out", type=Path, metavar="FILE", help="the table, in Markdown (default: runs/bench/TIME.md)")
    add("--list", action="store_true", help="print each case's name and command, and run nothing")
    args = parser.parse_args()

    with lasting_imports():
        from benchmarks import inputs  # after `start`, as torch's import counts against the time

    cases = all_cases(on_gpu=inputs.DEVICE == "cuda")
    for name in args.names:
        if not chosen(cases, [name]):
            parser.error(f"no case is called {name}; there are {', '.join(case.name for case in cases)}")
    cases = chosen(cases, args.names) if args.names else cases
    if args.list:
        print(*(f"{case.name}: {case.command}" for case in cases), sep="\n")
        return

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the running case is stopped too
    table = Table(args.out or Path(time.strftime("runs/bench/%Y-%m-%d-%H%M%S.md")), inputs.describe_device())
    minutes = MINUTES[inputs.DEVICE] if args.minutes is None else args.minutes
    seconds = 60 * minutes - RESERVE - (time.monotonic() - start)
    with tempfile.TemporaryDirectory() as scratch:
        rows = run_cases(cases, inputs.MAKERS, Path(scratch), table, seconds)

    print(f"\nWrote {table.path} in {time.monotonic() - start:.0f} s, on {table.device}")
    if left_out := [row.case for row in rows if row.outcome == "left out"]:
        print(f"Left out for lack of time. To run them: python -m benchmarks {' '.join(left_out)}")
    if failed := [row.case for row in rows if row.outcome in ("failed", "timed out")]:
        raise SystemExit(f"Did not finish: {', '.join(failed)}. See {table.log}")


if __name__ == "__main__":
    main()
