"""Running a `Job` in this process."""

from collections.abc import Iterable
from pathlib import Path

from lightning import Callback

from blindside.errors import InputError
from blindside.runner import lightning_cli
from blindside.runs.job import Job


def run_job(job: Job, out: Path, *observers: Callback) -> None:
    """Run or continue a job in its folder under `out`. `observers` are callbacks that only watch it."""
    lightning_cli.run_config(job.command, job.config(out), *observers)


def check_settings(jobs: Iterable[Job], out: Path) -> None:
    """Raise the `InputError` of the first job whose settings do not parse. Nothing is loaded or written."""
    parsers = lightning_cli.command_parsers()
    for job in jobs:
        try:
            parsers[job.command].parse_settings(job.config(out))
        except InputError as error:
            raise InputError(f"{job.command} {job.label}: {error.message}") from error
