"""A tiny grid through Snakemake and the real commands."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

from blindside.cli import main
from blindside.reporting.sections import comparison
from tests import toys
from tests.reporting.folders import study

AWKWARD = """it's "a" $HOME {x} ;touch pwned; #1: 50%"""


def test_a_killed_grid_continues_and_repeats_nothing(images, grid_file, tmp_path, refused, capsys):
    out, data = tmp_path / f"out {AWKWARD}", shutil.copytree(images, tmp_path / f"data {AWKWARD}")
    victim = {
        "recipe": "victim",
        "fit": {"model.architecture": "timm:test_resnet", "model.optimizer.lr": 0.03},
    }
    grid = grid_file(
        surrogates=AWKWARD,
        victims=[AWKWARD, "tests.toys.Tint"],
        attacks=["mim", "noise"],
        defenses=["none", "jpeg"],
        budgets=["0", "16/255"],
        define={"models": {AWKWARD: victim}},
        fit={"trainer.max_epochs": 8, "data": {"image_size": toys.SIZE, "batch_size": 8, "augment": False}},
        test={"trainer.precision": "32-true"},
    )
    options = ["grid", grid, "--data", str(data), "--out", str(out), "--cores", "1", "--gpus-per-job", "0"]
    command = [sys.executable, "-m", "blindside", *options]

    with subprocess.Popen(command, start_new_session=True) as first:
        try:
            while not list(out.glob("logs/test-*")):
                assert first.poll() is None
                time.sleep(0.1)
            with refused("another grid is running"):
                main(options)
        finally:
            first.send_signal(signal.SIGKILL)  # its job lives on, and the next launch must wait for that
    try:
        subprocess.run(command, check=True, timeout=600)
    except BaseException:
        os.killpg(first.pid, signal.SIGKILL)
        raise

    logs = {log.name: log.read_text() for log in out.glob("logs/*")}
    assert len(logs) == 3
    assert [text.count("Started ") for text in logs.values()] == [1, 1, 1]
    capsys.readouterr()
    main(options)
    assert "3 jobs: 3 finished, 0 to run" in capsys.readouterr().out
    assert {log.name: log.read_text() for log in out.glob("logs/*")} == logs
    assert not list(tmp_path.rglob("pwned"))

    folder = out / "reports" / "grid"
    assert (folder / "report.html").is_file()
    (table,) = json.loads((folder / "comparison.json").read_text("utf-8"))["tables"]
    found = {}
    for cell in table["cells"]:
        (run,) = cell["runs"]
        rows = toys.read_csv(folder / run / "results.csv")
        (found[cell["row"], cell["column"]],) = [row for row in rows if cell["where"].items() <= row.items()]
    assert len(found) == 16
    row = found["mim / jpeg / 16/255", "tests.toys.Tint"]
    assert [row[key] for key in ("attack", "defense", "eps", "white_box")] == [
        "mim",
        "jpeg-75",
        "16",
        "false",
    ]
    assert found["mim / none / 0/255", AWKWARD]["accuracy_drop"] == "0.0"
    assert float(found["mim / none / 16/255", AWKWARD]["accuracy_drop"]) > 60
    assert found["noise / none / 16/255", "tests.toys.Tint"]["adversarial_accuracy"] == "100.0"


def test_a_grid_scores_along_a_run_and_brings_another_grid(images, grid_file, tmp_path):
    shared = {
        "surrogates": "tests.toys.Tint",
        "victims": "tests.toys.Tint",
        "test": {"data.image_size": toys.SIZE},
    }
    shutil.move(grid_file(**shared, attacks="noise", title="Second"), tmp_path / "second.yaml")
    grid = grid_file(**shared, steps=[1, 10], targets="per-image", also="second.yaml", title="First")
    out = tmp_path / "out"
    main(["grid", grid, "--root", f"folder={images}", "--out", str(out), "--gpus-per-job", "0"])

    first, second = (section.tables[0] for section in comparison.sections(study(out / "reports" / "grid")))
    assert (first.name, second.name) == ("First", "Second")
    success = {name: value.estimate.value for name, value in first.rows}
    assert success["mim / 1"] < success["mim / 10"]
    assert second.rows[0][1].estimate is not None
