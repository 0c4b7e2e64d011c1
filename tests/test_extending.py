"""Runs the examples of docs/extending.md, as they are written there."""

import re
import shlex
import sys
from pathlib import Path
from string import Template

import torch

from blindside import load_classifier
from blindside.cli import main
from tests.toys import CLASSES, random_images, read_csv

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")


def block(language, number=0):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[number]


def test_the_worked_example(images, victim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mylab.py").write_text(block("python"))
    Path("single-step.yaml").write_text(block("yaml"))
    script = Template(block("sh")).substitute(DATA=images, SURROGATE="tests.toys.Tint", VICTIM=victim)
    small = ["--data.image_size=32", "--data.batch_size=8", "--data.workers=0", "--trainer.precision=32-true"]

    for command in script.replace("\\\n", "").split("\n\n"):
        main(shlex.split(command)[1:] + small)

    for run, name in {
        "single-step": "single-step",
        "mim-margin": "mim-margin",
        "test-shallow": "generator",
    }.items():
        rows = read_csv(tmp_path / "runs" / run / "results.csv")
        drops = {row["attack"]: float(row["accuracy_drop"]) for row in rows if not row["defense"]}
        assert drops[name] > drops["noise"] + 30
    assert {row["defense"] for row in read_csv(Path("runs/single-step/results.csv"))} == {"", "posterize"}


def test_the_training_stage(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mystage.py").write_text(block("python", 1))
    command = Template(block("sh", 1)).substitute(DATA=images).replace("\\\n", "")
    small = ["--model.architecture=timm:test_resnet", "--data.image_size=32", "--trainer.max_epochs=1"]
    main(shlex.split(command)[1:] + small)

    stage = sys.modules["mystage"].NoisyTraining.load_from_checkpoint("runs/noisy/last.ckpt")
    saved = load_classifier("runs/noisy/weights.safetensors")
    assert (stage.sigma, saved.classes) == (0.02, CLASSES)
    torch.testing.assert_close(stage(random_images()), saved(random_images()))
