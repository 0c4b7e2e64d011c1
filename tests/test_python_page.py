"""Runs the examples of docs/python.md, as they are written there."""

import re
from pathlib import Path

import pandas as pd
import pytest
import wandb
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

import blindside
from blindside import configs
from blindside.cli import main
from tests.wandb_files import launches

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_examples_run_in_order(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATA", str(images))
    names = {}
    for block in blocks("python"):
        exec(block, names)

    assert names["logits"].shape == (24, 3)
    assert 0 < (names["adversarial"] - names["images"]).abs().max() < 8.001 / 255
    assert names["same_table"]["attack"].unique().tolist() == ["mim", "bsr", "generator", "noise"]
    assert names["metrics"]["test/mim/accuracy_drop"] > names["metrics"]["test/noise/accuracy_drop"]
    assert isinstance(names["table"], pd.DataFrame)


@pytest.mark.parametrize("name", ["attack", "generator"])
def test_each_trial_of_a_packaged_sweep_gets_its_own_folder_and_logs_the_metric(
    name, images, victim, surrogate, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for link, target in {
        "photos": images,
        "victim.safetensors": victim,
        "surrogate.safetensors": surrogate,
    }.items():
        Path(link).symlink_to(target)
    inputs = yaml.safe_load(blocks("yaml")[0])
    inputs["data"] |= {"workers": 0, "image_size": 32}
    if name == "generator":
        del inputs["model"]["victims"]
        inputs["trainer"] = {"max_epochs": 1}
    Path("inputs.yaml").write_text(yaml.safe_dump(inputs))
    sweep = yaml.safe_load(configs.locate(f"sweeps/{name}").read_text())
    assert sweep["command"][:2] + sweep["command"][-1:] == ["${env}", "${program}", "${args}"]
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")

    for trial, (end, position) in {"first": ("min", 0), "second": ("max", -1)}.items():
        chosen = {
            key: {"value": space[end] if end in space else space["values"][position]}
            for key, space in sweep["parameters"].items()
        }
        monkeypatch.setenv("WANDB_RUN_ID", trial)
        wandb.teardown()  # it reads the environment once, and an agent starts a process for each trial
        try:
            main([*sweep["command"][2:-1], *create_sweep_command_args({"args": chosen})["args"]])
        finally:
            wandb.teardown()

        (launch,) = launches(Path("runs/sweep", trial))
        (value,) = launch.history(sweep["metric"]["name"])
        assert (launch.run.run_id, launch.run.sweep_id) == (trial, "sweep1")
        if name == "attack":
            assert value == pytest.approx(blindside.read_results(f"runs/sweep/{trial}")["accuracy_drop"][0])
