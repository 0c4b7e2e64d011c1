"""Running jobs with Snakemake."""

import importlib.util
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from blindside.errors import InputError
from blindside.grids.launch import try_lock
from blindside.grids.machines import Machine
from blindside.runs.job import Job

SNAKEFILE = Path(__file__).with_name("Snakefile")
PROGRESS_BAR = re.compile(r"\| \d+/[\d?]+ \[.*\]\s*$")


def require_snakemake() -> None:
    if not all(map(importlib.util.find_spec, ("snakemake", "snakemake_executor_plugin_slurm"))):
        raise InputError("running a grid needs the grid extra: pip install '.[grid]' in a clone")


@contextmanager
def claiming(out: Path) -> Iterator[None]:
    """One live grid to a folder. Unlike Snakemake's own lock, this one dies with its process."""
    if (lock := try_lock(out / ".grid" / "lock")) is None:
        raise InputError(f"another grid is running in {out}: wait for it, or choose another --out")
    try:
        yield
    finally:
        os.close(lock)


def log_file(job: Job, out: Path) -> Path:
    return out / "logs" / f"{job.name}.log"


def explain(unfinished: Sequence[Job], out: Path, machine: Machine) -> str:
    """Why `run_jobs` left these jobs, for those whose parents are not the reason."""
    lines = []
    for job in unfinished:
        if not all(parent.finished(out) for parent in job.parents):
            continue
        if (log := log_file(job, out)).is_file():
            printed = log.read_text("utf-8", "replace").splitlines()
            last = [line for line in printed if line.strip() and not PROGRESS_BAR.search(line)][-1:]
            lines += [f"{job.command} {job.label} stopped; see {log}", *(f"    {line}" for line in last)]
        else:
            logs = machine.workdir(out) / ".snakemake"
            lines.append(f"{job.command} {job.label} did not start; Snakemake's logs are in {logs}")
    return "\n".join([*lines, f"Unfinished jobs: {len(unfinished)}. The same command continues them."])


def run_jobs(jobs: Sequence[Job], out: Path, machine: Machine, retries: int, wandb_group: str | None) -> None:
    """Run `jobs`, which are unfinished, and go on past those that fail. The caller holds `claiming(out)`."""
    from snakemake.cli import args_to_api, parse_args

    machine.clear(out)
    # A run's own files say whether it is finished, so Snakemake starts with no locks or notes from before.
    workdir = machine.workdir(out)
    shutil.rmtree(workdir, ignore_errors=True)
    workdir.mkdir(parents=True, exist_ok=True)
    machine.prepare(workdir)
    (out / "logs").mkdir(exist_ok=True)
    waiting = {job.name for job in jobs}
    # Ahead of the job's own configs and settings, which may then change them.
    defaults = ["trainer/wandb", machine.settings] if wandb_group else [machine.settings]
    orders = {
        "cwd": str(Path.cwd()),
        "locks": str(out / ".grid" / "locks"),
        "environment": {"WANDB_RUN_GROUP": wandb_group} if wandb_group else {},
        "threads": machine.threads,
        "slots": machine.slots,
        "resources": machine.resources,
        "jobs": {
            job.name: {
                "label": f"{job.command} {job.label}",
                "command": job.command,
                "config": {"config": [*defaults, job.config(out)]},
                "parents": [parent.name for parent in job.parents if parent.name in waiting],
                "folder": str(job.folder(out)),
                "log": str(log_file(job, out)),
            }
            for job in jobs
        },
    }
    (workdir / "jobs.json").write_text(json.dumps(orders, indent=1), encoding="utf-8")
    flags = [f"--snakefile={SNAKEFILE}", f"--retries={retries}", "--keep-going", "--scheduler=greedy"]
    # In this process, so that killing it leaves no scheduler behind.
    with chdir(workdir):
        parser, args = parse_args([*flags, "--nolock", "--drop-metadata", *machine.flags(out)])
        args_to_api(args, parser)
