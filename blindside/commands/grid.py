"""`blindside grid`."""

import argparse
import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from blindside.errors import InputError
from blindside.grids import SCALES, Plan, engine, read_grids
from blindside.grids.estimates import Estimate, estimate, summary
from blindside.grids.machines import Local, Machine, Slurm
from blindside.grids.names import unknown
from blindside.grids.table import GridTable, write_tables
from blindside.runs.job import Job

SLURM_ONLY = ("partition", "account", "time", "memory")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="a packaged grid, such as mfclip-table1, or a YAML file")
    add("--out", type=Path, required=True, metavar="DIR", help="grids that share it share their stages")
    add("--scale", choices=SCALES, default="full", help="small runs on a laptop's CPU")
    add("--datasets", nargs="+", metavar="NAME", help="only these of the grid's datasets")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the grid: seeds=[0,1,2]")
    add("--dry-run", action="store_true", help="list the jobs, with their states and estimated GPU hours")
    add("--commands", action="store_true", help="a dry run that also shows each job's command")
    add("--wandb", action="store_true", help="log to Weights & Biases, offline, in one group")

    add = parser.add_argument_group("inputs").add_argument
    add("--data", type=Path, metavar="DIR", help="the folder that holds the datasets; default: $DATA")
    named: dict[str, Any] = {"type": _named_path, "action": "append", "default": []}
    add("--root", metavar="DATASET=DIR", help="one dataset's folder", **named)
    add("--weights", metavar="NAME=FILE", help="a row's fetched weight file", **named)

    add = parser.add_argument_group("resources").add_argument
    add(
        "--jobs", type=_positive, metavar="N", help="at once; default: one a GPU, up to 4 on CPU, 50 on SLURM"
    )
    add("--cores", type=_positive, metavar="N", help="in all (default: all); on SLURM, a job (default: 8)")
    add("--gpus", type=_count, metavar="N", help="of this machine; default: all that are visible")
    add("--gpus-per-job", type=_count, default=1, metavar="N", help="0 runs on the CPU; default: 1")
    add("--retries", type=_count, default=2, metavar="N", help="of a failed job; default: 2")

    add = parser.add_argument_group("SLURM").add_argument
    add("--slurm", action="store_true", help="submit each job with sbatch")
    add("--partition")
    add("--account")
    add("--time", type=_minutes, metavar="LIMIT", help="a job: 90m, 12h, 2d, or as sbatch writes it")
    add("--memory", type=_positive, metavar="GB", help="a job; default: the cluster's")


def run(args: argparse.Namespace) -> None:
    ignored = ["gpus"] if args.slurm else SLURM_ONLY
    for option in ignored:
        if getattr(args, option) is not None:
            raise InputError(f"--{option} has no effect {'with' if args.slurm else 'without'} --slurm")
    out, plans = args.out.expanduser().resolve(), _plans(args)
    tables = [GridTable(plan) for plan in plans]
    for note in dict.fromkeys(note for plan in plans for note in plan.not_run):
        print(note)
    jobs = list({job.name: job for plan in plans for job in plan.jobs}.values())
    if not jobs:
        raise InputError(f"no part of {args.name} can run")
    finished = [job for job in jobs if job.finished(out)]
    waiting = [job for job in jobs if job not in finished]
    outdated = _outdated(finished, out)
    only_listing = args.dry_run or args.commands
    if only_listing:
        estimates = {job: estimate(job, max(args.gpus_per_job, 1)) for job in jobs}
        _list(estimates, finished, outdated, out, args.commands)
    if outdated:
        raise InputError(
            f"the images in {outdated[0].settings['data.root']} have changed since {outdated[0].name} ran: "
            "choose a new --out, or delete the runs that --dry-run lists as outdated"
        )
    if only_listing and waiting:
        print(f"\n{summary({job: estimates[job] for job in waiting})}")
    print(f"{len(jobs)} jobs: {len(finished)} finished, {len(waiting)} to run", flush=True)
    if only_listing:
        return

    from blindside.reporting.report import write_report

    name = Path(args.name).stem + ("" if args.scale == "full" else f"-{args.scale}")
    with engine.claiming(out):
        if waiting:
            engine.require_snakemake()
            machine = _machine(args, len(waiting))
            _check(waiting, out)
            engine.run_jobs(waiting, out, machine, args.retries, name if args.wandb else None)
        folder = out / "reports" / name
        write_tables(tables, out, folder)
        failed = [job for job in waiting if not job.finished(out)]
        finished = [job for job in jobs if job not in failed]
        if any(job.command == "test" for job in finished):
            write_report([folder, *(job.folder(out) for job in finished)], folder)
            print(f"Report: {folder / 'report.html'}")
    if failed:
        raise SystemExit(engine.explain(failed, out, machine))


def _plans(args: argparse.Namespace) -> list[Plan]:
    grid, *others = read_grids(args.name, args.scale, args.set)
    for name in set(args.datasets or ()) - set(grid.datasets):
        raise unknown("dataset", name, grid.datasets, f"this grid has {', '.join(grid.datasets)}")
    roots = dict(args.root)
    if args.datasets:
        roots = {
            name: root for name, root in roots.items() if name in args.datasets or name not in grid.datasets
        }
        grid.datasets = [name for name in grid.datasets if name in args.datasets]
    data = args.data or (Path(os.environ["DATA"]) if os.environ.get("DATA") else None)
    plans = [Plan(grid, args.scale, data, roots, dict(args.weights))]
    for other in others:
        own_roots = {name: root for name, root in args.root if name in other.datasets}
        plans.append(Plan(other, args.scale, data, own_roots))
    return plans


def _outdated(finished: list[Job], out: Path) -> list[Job]:
    if not finished:  # so a new grid's dry run needs no torch
        return []
    from blindside.runner.outdated import outdated_jobs

    return outdated_jobs(finished, out)


def _list(
    estimates: dict[Job, Estimate], finished: list[Job], outdated: list[Job], out: Path, with_commands: bool
) -> None:
    width = max(len(job.name) for job in estimates)
    for job, work in estimates.items():
        if job in finished:
            state = "outdated" if job in outdated else "finished"
        else:
            state = "started" if job.folder(out).is_dir() else "waiting"
        print(f"{state:8}  {job.name:{width}}  {work}  {job.label}")
        if with_commands:
            print(f"    {job.command_line(out)}")


def _machine(args: argparse.Namespace, waiting: int) -> Machine:
    if args.slurm:
        shape = args.jobs or 50, args.cores or 8, args.gpus_per_job
        return Slurm(*shape, args.partition, args.account, args.time, args.memory)
    import torch

    count = torch.cuda.device_count()
    if (args.gpus or 0) > count:
        raise InputError(f"--gpus is {args.gpus}, and this machine shows {count}")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",")[:count] if visible else [str(number) for number in range(count)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Local.sharing(
        min(args.cores or cores, cores), devices[: args.gpus], args.gpus_per_job, args.jobs, waiting
    )


def _check(jobs: list[Job], out: Path) -> None:
    """A misspelt option or an absent dataset should not wait behind days of training to be found."""
    from blindside.datamodules.datasets import find_dataset
    from blindside.datamodules.layouts.labels_table import TableOptions
    from blindside.runner.jobs import check_settings

    kinds = {(job.configs[0], *sorted(job.settings)): job for job in jobs}
    check_settings(kinds.values(), out)
    sources: list[tuple[Any, ...]] = []
    for job in jobs:
        given: dict[str, Any] = {"data.split_scheme": "auto", "data.download": False} | job.effective
        table = TableOptions(*(given.get(f"data.{field.name}") for field in fields(TableOptions)))
        keys = ("dataset", "root", "split_scheme", "download")
        sources.append((table, *(given[f"data.{key}"] for key in keys)))
    for table, dataset, root, scheme, download in dict.fromkeys(sources):
        find_dataset(dataset, table).open(root, scheme, bool(download))


def _named_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"write it like NAME=PATH, not {text}")
    return name, Path(path).expanduser()


def _count(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"give a whole number of at least {least}, not {text}")
    return int(text)


def _positive(text: str) -> int:
    return _count(text, 1)


def _minutes(text: str) -> int:
    if match := re.fullmatch(r"([1-9]\d*)([mhd]?)", text):
        return int(match[1]) * {"h": 60, "d": 1440}.get(match[2], 1)
    if match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        days, hours, minutes, seconds = map(int, match.groups("0"))
        return 1440 * days + 60 * hours + minutes + (seconds > 0)
    raise argparse.ArgumentTypeError(f"write it like 90m, 12h, 2d or 1-12:00:00, not {text}")
