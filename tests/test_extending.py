"""Runs the worked example of docs/extending.md, as it is written there."""

import re
import shlex
import sys
from pathlib import Path
from string import Template

from blindside.cli import main
from tests.toys import read_csv

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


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
