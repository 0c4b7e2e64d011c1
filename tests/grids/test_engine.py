"""Snakemake's part, with a stand-in for the jobs so that none has to import torch."""

import json

import pytest

from blindside.grids import engine
from blindside.grids.machines import Local, Slurm

# `python -m blindside` finds this in the working directory. BSR always fails, and MIM the first time.
STAND_IN = """
import json, os, pathlib, sys
*defaults, job = json.loads(sys.argv[-1])["config"]
folder = pathlib.Path(job["run_dir"])
is_first = not folder.exists()
folder.mkdir(parents=True, exist_ok=True)
if "bsr" in folder.name or ("mim" in folder.name and is_first):
    sys.exit("out of luck\\nEpoch 1:   0%|    | 0/6 [00:00<?, ?it/s]")
(folder / "results.csv").write_text(json.dumps([defaults, os.environ.get("WANDB_RUN_GROUP")]))
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (tmp_path / "blindside").mkdir()
    (tmp_path / "blindside" / "__init__.py").touch()
    (tmp_path / "blindside" / "__main__.py").write_text(STAND_IN)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("stand_in")
def test_failed_jobs_are_retried_and_named_while_the_rest_finish(plan, tmp_path):
    jobs, out, machine = plan(attacks=["bsr", "mim", "dim"]).jobs, tmp_path / "out", Local(1, 1, 0, ())
    engine.run_jobs(jobs, out, machine, retries=1, wandb_group="my table")

    assert [job.product(out).exists() for job in jobs] == [False, True, True]
    assert [engine.log_file(job, out).read_text().count("Started ") for job in jobs] == [2, 2, 1]
    assert engine.explain(jobs[:1], out, machine).splitlines()[:2] == [
        f"test {jobs[0].label} stopped; see {engine.log_file(jobs[0], out)}",
        "    out of luck",
    ]
    defaults, group = json.loads(jobs[2].product(out).read_text())
    assert (defaults, group) == (["trainer/wandb", machine.settings], "my table")


def test_a_job_that_never_started_points_to_snakemakes_logs(plan, tmp_path):
    assert "did not start; Snakemake's logs" in engine.explain(plan().jobs, tmp_path, Local(1, 1, 0, ()))


@pytest.mark.parametrize("name", ["a b", "50%", "a:b", "$(x)"])
def test_slurm_is_never_handed_a_path_that_needs_quoting(name, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda program: program)
    machine = Slurm(jobs=50, threads=8, gpus=2, partition="gpu", minutes=90)
    assert machine.workdir(tmp_path).is_relative_to(tmp_path)
    assert name not in str(machine.workdir(tmp_path / name))
    assert machine.resources == {"slurm_partition": "gpu", "runtime": 90, "gpu": 2, "mem_mb": 0, "nodes": 1}
