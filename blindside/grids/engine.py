"""Running jobs with Snakemake."""

import importlib.util
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from blindside import configs
from blindside.errors import InputError
from blindside.grids.jobs import Job
from blindside.grids.launch import try_lock
from blindside.grids.machines import Machine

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
    for job in (job for job in unfinished if all(parent.finished(out) for parent in job.parents)):
        if (log := log_file(job, out)).is_file():
            printed = log.read_text("utf-8", "replace").splitlines()
            last = [line for line in printed if line.strip() and not PROGRESS_BAR.search(line)][-1:]
            lines += [f"{job.command} {job.label} stopped; see {log}", *(f"    {line}" for line in last)]
        else:
            logs = machine.workdir(out) / ".snakemake"
            lines.append(f"{job.command} {job.label} did not start; Snakemake's logs are in {logs}")
    return "\n".join([*lines, f"Unfinished jobs: {len(unfinished)}. The same command continues them."])


def run_jobs(jobs: Sequence[Job], out: Path, machine: Machine, retries: int, wandb_group: str | None) -> None:
    """Run the unfinished `jobs`, and go on past those that fail. The caller holds `claiming(out)`."""
    from snakemake.cli import args_to_api, parse_args

    machine.clear(out)
    # A run's own files say whether it is finished, so Snakemake starts with no locks or notes from before.
    workdir = machine.workdir(out)
    shutil.rmtree(workdir, ignore_errors=True)
    workdir.mkdir(parents=True, exist_ok=True)
    machine.prepare(workdir)
    (out / "logs").mkdir(exist_ok=True)
    waiting = {job.name: job for job in jobs if not job.finished(out)}
    logging = ["-c", str(configs.locate("trainer/wandb"))] if wandb_group else []
    orders = {
        "cwd": str(Path.cwd()),
        "locks": str(out / ".grid" / "locks"),
        "environment": {"WANDB_RUN_GROUP": wandb_group} if wandb_group else {},
        "threads": machine.threads,
        "slots": machine.slots,
        "resources": machine.resources,
        "jobs": {
            name: {
                "label": f"{job.command} {job.label}",
                # Ahead of the job's own options, which may then change them.
                "arguments": [
                    job.command,
                    *logging,
                    *(f"--{key}={value}" for key, value in machine.settings.items()),
                    *job.arguments(out)[1:],
                ],
                "parents": [parent.name for parent in job.parents if parent.name in waiting],
                "product": str(job.product(out)),
                "log": str(log_file(job, out)),
            }
            for name, job in waiting.items()
        },
    }
    (workdir / "jobs.json").write_text(json.dumps(orders, indent=1), encoding="utf-8")
    flags = [f"--snakefile={SNAKEFILE}", f"--retries={retries}", "--keep-going", "--scheduler=greedy"]
    # In this process, so that killing it leaves no scheduler behind.
    with chdir(workdir):
        parser, args = parse_args([*flags, "--nolock", "--drop-metadata", *machine.flags(out)])
        args_to_api(args, parser)
