"""A finished job counts only while its results are whole and its images are the same."""

import shutil

import pytest

from blindside.cli import main
from blindside.grids import Plan, engine, read_grid
from blindside.runner.jobs import run_job
from blindside.runs.folder import RunDir
from tests import toys


class TinyGrid:
    """Trains a victim on the train split, and scores noise on the test split."""

    def __init__(self, file, data, out):
        self.data, self.out, self.ran = data, out, []
        self.command = ["grid", file, "--data", str(data), "--out", str(out), "--gpus-per-job", "0"]
        self.fit, self.test = Plan(read_grid(file), data=data).jobs

    def run_here(self, jobs, *_):
        for job in jobs:
            self.ran.append(job.command)
            run_job(job, self.out)


@pytest.fixture
def grid(images, grid_file, tmp_path, monkeypatch):
    shared = toys.TRAINER | {"data.image_size": toys.SIZE, "data.workers": 0}
    file = grid_file(
        surrogates=[],
        attacks="noise",
        victims="tiny",
        define={"models": {"tiny": {"recipe": "victim", "fit": {"model.architecture": "timm:test_resnet"}}}},
        fit=shared | {"trainer.max_epochs": 1},
        test=shared | {"model.min_clean_accuracy": 0},
    )
    grid = TinyGrid(file, shutil.copytree(images, tmp_path / "data"), tmp_path / "out")
    monkeypatch.setattr(engine, "run_jobs", grid.run_here)
    main(grid.command)
    grid.ran.clear()
    return grid


def test_damaged_results_are_made_again(grid):
    run = RunDir(grid.test.folder(grid.out))
    predictions = run.predictions.read_bytes()
    main(grid.command)
    assert grid.ran == []
    for damage in (lambda: run.results.write_bytes(b""), run.predictions.unlink):
        damage()
        main(grid.command)
        assert run.predictions.read_bytes() == predictions
    assert grid.ran == ["test", "test"]


@pytest.mark.parametrize(
    ("split", "states"), [("test", ["finished", "outdated"]), ("train", ["outdated"] * 2)]
)
def test_changed_images_are_refused_until_their_runs_are_deleted(grid, split, states, refused, capsys):
    shutil.copyfile(grid.data / "val/red/0.png", grid.data / split / "red/0.png")
    with refused(f"the images in {grid.data} have changed", "outdated"):
        main(grid.command)
    with pytest.raises(SystemExit):
        main([*grid.command, "--dry-run"])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == states
    assert grid.ran == []

    outdated = [job for job, state in zip((grid.fit, grid.test), states, strict=True) if state == "outdated"]
    for job in outdated:
        shutil.rmtree(job.folder(grid.out))
    main(grid.command)
    assert grid.ran == [job.command for job in outdated]
