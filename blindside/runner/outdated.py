"""Finding the finished jobs whose images have changed since they ran. A job's name holds only their path."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from blindside.datamodules import ImageDataModule, Selection
from blindside.models.weights import read_provenance
from blindside.runner.lightning_cli import command_parsers
from blindside.runs.job import Job
from blindside.runs.reader import read_results


def outdated_jobs(finished: Sequence[Job], out: Path) -> list[Job]:
    """Those of the jobs that would get other images now, and those that used their weights.

    Args:
        finished: Finished jobs, each after its parents.
        out: Their grid's folder.
    """
    parsers = command_parsers()
    selections: dict[str, Selection] = {}
    outdated: dict[str, Job] = {}
    for job in finished:
        options = {key: value for key, value in job.effective.items() if key.startswith("data.")}
        key = json.dumps([job.command, options], default=str)
        if key not in selections:
            settings = parsers[job.command].parse_settings(job.config(out)).data
            data = ImageDataModule(**settings.as_dict() | {"image_size": 1})  # no image is decoded
            selections[key] = data.training if job.command == "fit" else data.scored
        if any(parent.name in outdated for parent in job.parents) or not _ran_on(job, out, selections[key]):
            outdated[job.name] = job
    return list(outdated.values())


def _ran_on(job: Job, out: Path, selection: Selection) -> bool:
    """Earlier releases recorded no `images_hash`, and a user's own stage may record nothing."""
    if job.command == "test":
        row = read_results(job.folder(out)).iloc[0].dropna()
        if "images_hash" not in row:
            return bool(row["split_fingerprint"] == selection.fingerprint)
        return bool(row["images_hash"] == selection.content_hash)
    origin = read_provenance(job.product(out))
    if origin is None or origin.split_fingerprint is None:
        return True
    if origin.images_hash:
        return origin.images_hash == selection.content_hash
    is_known = np.isin(selection.image_ids, origin.images).all()
    return bool(is_known) and origin.split_fingerprint == selection.fingerprint
