"""Runs that are stopped, killed or starved of disk, and then repeated."""

import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from lightning import Callback

from blindside.cli import main
from tests import toys
from tests.toys import fit, read_csv

TINY_VICTIM = {"model.architecture": "timm:test_resnet"}


class Signals(Callback):
    """While STOP is `SIGNAL RANK STEP`, signals that rank and its loader workers, as a scheduler does."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if batch_idx % trainer.accumulate_grad_batches == 0:
            self.send(trainer, trainer.global_step + 1)

    def on_test_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.send(trainer, batch_idx + 1)

    def send(self, trainer, step):
        name, *place = os.environ.get("STOP", "never").split()
        if place == [str(trainer.global_rank), str(step)]:
            workers = [str(child.pid) for child in torch.multiprocessing.active_children()]
            subprocess.run(f"kill -{name} {' '.join(workers)} {os.getpid()}", shell=True, check=True)


STOPPABLE = {"trainer.callbacks": [f"{__name__}.Signals"], "trainer.enable_progress_bar": True}


def stopped(monkeypatch, run, where, status=143):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=f"^{status}$"):  # noqa: PT012
        patch.setenv("STOP", where)
        run()


@pytest.fixture
def stages(victim, clips, cgnc):
    """A recipe and its options for each training module."""
    against = {"model.surrogate": victim}
    return {
        "victim": TINY_VICTIM | {"model.pgd_steps": 1},
        "small/gentle-margin": {"model.surrogate": clips["resnet"], "data.train_split": "train"},
        "mfclip-generator": toys.TINY_UNET | against | {"data.train_split": "train"},
        "cgnc": toys.TINY_CGNC | against | {"model.network.condition": "one-hot"},
        "cgnc-masked": {"model.generator": cgnc},
        "ttp": toys.TINY_UNET | against,
    }


@pytest.mark.parametrize(
    "recipe", ["victim", "small/gentle-margin", "mfclip-generator", "cgnc", "cgnc-masked", "ttp"]
)
def test_a_run_stopped_anywhere_ends_with_the_same_weights(
    recipe, stages, images, tmp_path, monkeypatch, capsys
):
    options = stages[recipe] | STOPPABLE | {"trainer.max_epochs": 3, "model.cosine_cycles": 1}
    options |= {"data.batch_size": 16, "data.augment": True}
    whole = fit(recipe, images, tmp_path / "whole", options)

    def run():
        return fit(recipe, images, tmp_path / "run", options | {"data.workers": 1})

    # Three steps an epoch: in its middle, on its last batch, and straight after resuming at its end.
    for step in (2, 3, 4):
        stopped(monkeypatch, run, f"TERM 0 {step}")
        assert not (tmp_path / "run" / "weights.safetensors").exists()
    assert toys.weights_hash(run()) == toys.weights_hash(whole)
    printed = capsys.readouterr().out
    assert all(f"Resuming from step {step}\n" in printed for step in (2, 3, 4))


@pytest.mark.parametrize(
    ("limits", "steps"),
    [
        ({"trainer.max_epochs": -1, "trainer.max_steps": 14}, (6, 8, 14)),
        ({"trainer.max_epochs": 3, "trainer.accumulate_grad_batches": 4}, (1, 2, 5)),
        (
            {"trainer.max_epochs": 3, "trainer.limit_train_batches": 4, "trainer.val_check_interval": 2},
            (2, 7, 12),
        ),
    ],
)
def test_resuming_holds_under_other_limits(limits, steps, images, tmp_path, monkeypatch):
    options = TINY_VICTIM | STOPPABLE | limits
    whole = fit("victim", images, tmp_path / "whole", options)
    for step, (name, status) in zip(steps, {"USR1": 138, "INT": 130, "TERM": 143}.items(), strict=True):
        stopped(
            monkeypatch, lambda: fit("victim", images, tmp_path / "run", options), f"{name} 0 {step}", status
        )
    assert toys.weights_hash(fit("victim", images, tmp_path / "run", options)) == toys.weights_hash(whole)


def launch(argv, stop="never", **environment):
    environment = os.environ | {"STOP": stop, "OMP_NUM_THREADS": "1"} | environment
    command = [sys.executable, "-m", "blindside", *argv]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def on_two_nodes(argv, stop="never"):
    """Two launches that meet on loopback. Returns their statuses, and what the first printed."""
    from lightning.fabric.plugins.environments.lightning import find_free_network_port

    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}
    argv = [*argv, "-c", "trainer/ddp", "--trainer.num_nodes=2", "--trainer.accelerator=cpu"]
    nodes = [launch(argv, stop, NODE_RANK=str(rank), **meeting) for rank in range(2)]
    try:
        printed = [node.communicate(timeout=300)[0] for node in nodes]
    finally:
        for node in nodes:
            node.kill()
    return [node.returncode for node in nodes], printed[0]


def test_two_nodes_stop_together_when_one_is_signalled_and_resume_exactly(stages, images, tmp_path):
    options = stages["cgnc"] | STOPPABLE | {"trainer.max_epochs": 2, "data.workers": 1, "data.augment": True}
    whole, run = (toys.arguments("fit", "recipes/cgnc", images, tmp_path / name, options) for name in "ab")
    assert on_two_nodes(whole)[0] == [0, 0]
    assert on_two_nodes(run, "TERM 1 4")[0] == [143, 143]
    statuses, printed = on_two_nodes(run)
    assert statuses == [0, 0]
    assert "Resuming from step 4" in printed
    assert toys.weights_hash(tmp_path / "a/weights.safetensors") == toys.weights_hash(
        tmp_path / "b/weights.safetensors"
    )


def test_timed_checkpoints_bound_what_a_kill_loses(images, tmp_path, capsys):
    options = TINY_VICTIM | STOPPABLE | {"checkpoint_minutes": 0}
    killed = launch(
        toys.arguments("fit", "recipes/victim", images, tmp_path, options | {"trainer.max_epochs": 1}),
        "KILL 0 4",
    )
    killed.communicate(timeout=300)
    assert killed.returncode == -signal.SIGKILL
    (tmp_path / ".last.ckpt.1.partial").touch()
    fit("victim", images, tmp_path, options | {"checkpoint_minutes": 5})
    assert "Resuming from step 3" in capsys.readouterr().out
    assert not list(tmp_path.glob(".*"))


def test_a_failed_save_leaves_the_last_checkpoint_whole(images, tmp_path, monkeypatch, refused):
    save = torch.save

    def save_once(checkpoint, path):
        if checkpoint["epoch"]:
            path.write_bytes(b"half")
            raise OSError("No space left on device")
        save(checkpoint, path)

    monkeypatch.setattr(torch, "save", save_once)
    with refused("last.ckpt", "No space left"):
        fit("victim", images, tmp_path, TINY_VICTIM | {"trainer.max_epochs": 2})
    assert torch.load(tmp_path / "last.ckpt")["global_step"] == 6
    assert not list(tmp_path.glob(".*"))


def test_a_stopped_test_scores_only_what_is_left(
    images, victim, surrogate, tmp_path, monkeypatch, capsys, refused
):
    file = tmp_path / "victim.safetensors"
    file.write_bytes(victim.read_bytes())
    options = STOPPABLE | {
        "model.surrogate": surrogate,
        "model.eps": ["4/255", "16/255"],
        "data.batch_size": 5,
    }
    toys.score("dim", images, tmp_path / "whole", [file], options)

    def run():
        toys.score("dim", images, tmp_path / "run", [file], options)

    stopped(monkeypatch, run, "TERM 0 2")
    file.write_bytes(surrogate.read_bytes())
    with refused("weights or images changed"):
        run()
    file.write_bytes(victim.read_bytes())
    stopped(monkeypatch, run, "TERM 0 1")
    monkeypatch.setenv("STOP", "TERM 0 3")  # only two batches are left
    run()
    assert "15 images are scored" in capsys.readouterr().out
    for name in ("predictions.csv", "examples.png"):
        assert (tmp_path / "run" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not (tmp_path / "run" / "last.ckpt").exists()


def test_a_test_stopped_on_two_processes_resumes_on_one(images, unet, victim, tmp_path):
    options = STOPPABLE | {"model.generator": unet, "model.victims": [victim], "data.batch_size": 5}
    whole, run = (
        toys.arguments("test", "attacks/generator", images, tmp_path / name, options) for name in "ab"
    )
    main(whole)
    assert on_two_nodes(run, "USR1 1 1")[0] == [138, 138]
    main(run)
    assert read_csv(tmp_path / "a" / "predictions.csv") == read_csv(tmp_path / "b" / "predictions.csv")


def test_a_finished_run_is_left_untouched(images, tmp_path, capsys):
    def run():
        weights = fit("victim", images, tmp_path / "fit", TINY_VICTIM)
        toys.score("noise", images, tmp_path / "test", [weights], {"model.min_clean_accuracy": 0})
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    assert run() == run()
    assert capsys.readouterr().out.count("is already finished") == 2
    card = json.loads((tmp_path / "fit" / "run.json").read_text())
    assert card["weights_hash"] == read_csv(tmp_path / "test" / "results.csv")[0]["victim_hash"]


def test_the_rate_follows_the_clock_to_zero(images, tmp_path, monkeypatch):
    from lightning.pytorch.callbacks import Timer

    ticks = iter(range(10**6))
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: next(ticks) / 10)})
    monkeypatch.setattr(sys.modules[Timer.__module__], "time", clock)
    options = {"trainer.max_epochs": -1, "trainer.max_time": "00:00:00:10", "trainer.log_every_n_steps": 1}
    fit("small/victim", images, tmp_path, TINY_VICTIM | options)
    rows = read_csv(tmp_path / "logs" / "version_0" / "metrics.csv")
    rates = [float(row["train/lr"]) for row in rows if row["train/lr"]]
    assert rates[0] < max(rates) == pytest.approx(0.02, rel=0.05)
    assert rates[-1] < 0.001


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"SLURM_STEP_NUM_TASKS": "2"}, "add -c trainer/slurm"),
        ({"SLURM_STEP_NUM_TASKS": "3", "SLURM_STEP_NUM_NODES": "2"}, "do not divide"),
    ],
)
def test_tasks_that_would_each_train_alone_are_refused(
    environment, words, images, tmp_path, monkeypatch, refused
):
    for name, value in ({"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "1"} | environment).items():
        monkeypatch.setenv(name, value)
    with refused(words):
        fit("victim", images, tmp_path, TINY_VICTIM)
