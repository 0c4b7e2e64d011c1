"""Real jobs on the cluster of `cluster/local-slurm`. It needs two cores."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests import toys

pytestmark = [pytest.mark.slurm, pytest.mark.usefixtures("slurm")]

TEMPLATE = Path(__file__).parents[2] / "cluster" / "job.sbatch"
TWO_TASKS = ("--nodes=1", "--ntasks-per-node=2", "--cpus-per-task=1", "--gres=none", "--time=60")
PACED = {
    "model.architecture": "timm:test_resnet",
    "trainer.max_epochs": 20,
    "trainer.callbacks": ["tests.cluster.pacing.Paced"],
}


def call(*command):
    return subprocess.check_output(command, text=True).strip()


def wait_for(condition, seconds=240):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, call("squeue", "--states=all")
        time.sleep(0.5)


def field(job, name):
    return re.search(rf"\b{name}=(\S+)", call("scontrol", "show", "job", job))[1]


def final_state(job):
    wait_for(lambda: not call("squeue", "--noheader", f"--jobs={job}", "--states=PD,R,CG"))
    return field(job, "JobState")


def submit(images, run_dir):
    arguments = toys.arguments("fit", "recipes/victim", images, run_dir, PACED)
    return call("sbatch", "--parsable", *TWO_TASKS, f"--output={run_dir}.log", TEMPLATE, *arguments)


def wait_for_training(pacing):
    (pacing / "training").unlink(missing_ok=True)
    wait_for((pacing / "training").exists)


def preempt():
    call("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wait", "--wrap=true")


def test_two_tasks_survive_the_time_limit_and_preemption(images, tmp_path, pacing):
    assert final_state(submit(images, tmp_path / "whole")) == "COMPLETED"
    assert json.loads((tmp_path / "whole" / "run.json").read_text())["hardware"]["processes"] == 2

    (pacing / "slow").touch()
    job = submit(images, tmp_path / "run")
    wait_for_training(pacing)
    call("scontrol", "update", f"JobId={job}", "TimeLimit=4")  # so that the warning is due
    wait_for(lambda: field(job, "Restarts") == "1")
    wait_for(lambda: field(job, "JobState") == "PENDING")
    call("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    wait_for_training(pacing)
    preempt()
    (pacing / "slow").unlink()

    assert (final_state(job), field(job, "Restarts")) == ("COMPLETED", "2")
    events = re.findall(r"Stopped by \w+|Resuming from step \d+", (tmp_path / "run.log").read_text())
    assert events[::2] == ["Stopped by SIGUSR1", "Stopped by SIGTERM"]
    first, second = (int(event.split()[-1]) for event in events[1::2])
    assert 0 < first < second
    hashes = {toys.weights_hash(tmp_path / name / "weights.safetensors") for name in ("whole", "run")}
    assert len(hashes) == 1


def test_a_cancelled_job_saves_and_stays_cancelled(images, tmp_path, pacing):
    (pacing / "slow").touch()
    job = submit(images, tmp_path / "run")
    wait_for_training(pacing)
    call("scancel", job)
    assert (final_state(job), field(job, "Restarts")) == ("CANCELLED", "0")
    assert "Stopped by SIGTERM" in (tmp_path / "run.log").read_text()


def test_a_grid_survives_preemption_and_its_own_death(images, tmp_path, pacing):
    grid = {
        "datasets": "folder",
        "surrogates": "tiny",
        "attacks": "mim",
        "victims": "tiny",
        "define": {"models": {"tiny": {"recipe": "victim", "fit": PACED | {"model.optimizer.lr": 0.03}}}},
        "fit": {"data": {"image_size": toys.SIZE, "batch_size": 8, "augment": False}},
    }
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump(grid))
    out = tmp_path / "out"
    command = [sys.executable, "-m", "blindside", "grid", tmp_path / "grid.yaml", "--data", images]
    command += ["--out", out, "--slurm", "--partition=main", "--cores=1", "--gpus-per-job=0", "--time=1h"]

    (pacing / "slow").touch()
    with subprocess.Popen(command) as first:
        try:
            wait_for_training(pacing)
            preempt()
            wait_for_training(pacing)
        finally:
            first.kill()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as second:
        try:
            (log,) = out.glob("logs/fit-*")
            wait_for(lambda: log.read_text().count("Started ") == 3)
            (pacing / "slow").unlink()
            printed = second.communicate(timeout=600)[0]
        finally:
            second.kill()

    assert second.returncode == 0
    assert "Cancelling the SLURM jobs of an earlier launch" in printed
    assert log.read_text().count("Stopped by SIGTERM") == log.read_text().count("Resuming from step") == 2
    (results,) = out.glob("runs/test-*/results.csv")
    assert float(toys.read_csv(results)[0]["accuracy_drop"]) > 60
    assert (out / "reports" / "grid" / "report.html").is_file()
