"""Running cases one after another, each in a process of its own, until a deadline."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.metered import PEAKS
from benchmarks.table import Row, Table

LAPS = "laps.json"
REPOSITORY = Path(__file__).resolve().parent.parent
LAUNCHERS = {"blindside": [sys.executable, "-m", "benchmarks.metered"], "python": [sys.executable]}
MARGIN = 1.25  # a case starts only if this many times its expected seconds are left

# Writes a file or a folder at the given path.
Maker = Callable[[Path], None]


@dataclass(frozen=True)
class Case:
    """A command line to time.

    Attributes:
        size: The amount of work, in words.
        command: It begins with `blindside` or `python`, and runs in an empty folder beside the inputs.
        expected: Its seconds on an H100.
        images: How many it gets through, for a rate where no `Stopwatch` gives one.
        read_note: Picks the figures out of what it printed.
    """

    name: str
    size: str
    command: str
    expected: float
    images: int | None = None
    read_note: Callable[[str], str] | None = None


def run_cases(
    cases: Sequence[Case], inputs: Mapping[str, Maker], scratch: Path, table: Table, seconds: float
) -> list[Row]:
    """Add a row to the table for each case, within so many seconds.

    Each of the `inputs` is made in `scratch` when a command first names it, as `../NAME`.
    """
    deadline, rows = time.monotonic() + seconds, []
    for case in cases:
        row = Row(case.name, case.size, "left out", note="too little time was left", command=case.command)
        if deadline - time.monotonic() >= MARGIN * case.expected:
            try:
                for name, make in inputs.items():
                    if f"../{name}" in case.command and not (scratch / name).exists():
                        make(scratch / name)
            except Exception as error:
                row = replace(row, outcome="failed", note=f"cannot make {name}: {error!r}")
            else:
                # One that hangs must leave time for the others.
                limit = min(deadline - time.monotonic(), max(seconds / 3, 2 * case.expected))
                row = _measure(case, scratch / "case", table.log, limit)
        table.add(row)
        rows.append(row)
    return rows


def _measure(case: Case, folder: Path, log: Path, limit: float) -> Row:
    folder.mkdir()
    with log.open("a+", encoding="utf-8", errors="replace") as stream:
        print(f"\n$ {case.command}", file=stream, flush=True)
        position, start = stream.tell(), time.time()
        status = _launch(case.command, folder, stream.fileno(), limit)
        seconds = time.time() - start
        stream.seek(position)
        output = stream.read()
    row = Row(case.name, case.size, "done", seconds, command=case.command)
    if status is None:
        row = replace(row, outcome="timed out")
    elif status:
        last_line = output.strip().rpartition("\n")[2]
        row = replace(row, outcome="failed", note=f"status {status}: {last_line[:200]}")
    else:
        row = _with_figures(row, case, folder, start, output)
    shutil.rmtree(folder)
    return row


def _launch(command: str, folder: Path, output: int, limit: float) -> int | None:
    """The exit status, or None after `limit` seconds. Nothing that the command started outlives it."""
    program, *arguments = shlex.split(command)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_OFFLINE": "1",
        "BLINDSIDE_CACHE": str(folder / "cache"),  # so that no case gains from an earlier one
        "TMPDIR": str(folder),  # a killed process cannot remove its own
    }
    process = subprocess.Popen(
        [*LAUNCHERS[program], *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
    waiter = threading.Thread(target=process.wait)  # with a timeout, `wait` polls and is up to 50 ms late
    waiter.start()
    try:
        waiter.join(limit)
        return process.returncode
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        waiter.join()


def _with_figures(row: Row, case: Case, folder: Path, start: float, output: str) -> Row:
    if (folder / PEAKS).exists():
        row = replace(row, **json.loads((folder / PEAKS).read_text()))
    if (folder / LAPS).exists():
        laps = json.loads((folder / LAPS).read_text())
        (middle, earlier), (end, images) = laps[-2:]
        row = replace(row, first_batch=laps[0][0] - start, rate=(images - earlier) / (end - middle))
    elif case.images and row.seconds:
        row = replace(row, rate=case.images / row.seconds)
    return replace(row, note=case.read_note(output)) if case.read_note else row
