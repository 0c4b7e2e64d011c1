"""`python -m blindside.grids.launch JOB`: becomes a job of ./jobs.json, once the job and a slot are free.

Its locks belong to the job's process. So a job that outlived its grid is awaited, and never run twice.
"""

import fcntl
import json
import os
import sys
import time
from pathlib import Path

from blindside.runs.folder import RunDir
from blindside.runs.job import is_finished


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until it is closed or its process dies; None if another has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _take_one(locks: list[Path]) -> int:
    """Wait for any of the locks, keep it across `exec`, and return its position."""
    while True:
        for position, path in enumerate(locks):
            if (descriptor := try_lock(path)) is not None:
                os.set_inheritable(descriptor, True)
                return position
        time.sleep(0.5)


def launch(name: str) -> None:
    orders = json.loads(Path("jobs.json").read_text("utf-8"))
    job, locks, slots = orders["jobs"][name], Path(orders["locks"]), orders["slots"]
    _take_one([locks / name])
    if is_finished(job["command"], RunDir(job["folder"])):
        return
    environment = os.environ | orders["environment"]
    if slots:
        slot = _take_one([locks / f"slot-{number}" for number in range(len(slots))])
        environment["CUDA_VISIBLE_DEVICES"] = slots[slot]
    line = f"{time.strftime('%F %T')}  Started {job['label']}"
    print(line, flush=True)
    with Path(job["log"]).open("a", encoding="utf-8") as log:
        print(line, file=log)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.chdir(orders["cwd"])
    command = [sys.executable, "-m", "blindside", "job", job["command"], json.dumps(job["config"])]
    os.execve(sys.executable, command, environment)


if __name__ == "__main__":
    launch(sys.argv[1])
