import json
import subprocess
import sys
from pathlib import Path

import pytest

from blindside import configs
from blindside.cli import main
from blindside.errors import InputError
from blindside.grids import Plan, read_grid
from blindside.grids.machines import Local
from blindside.grids.table import GridTable, write_tables

TRAINED = {
    "surrogates": "tuned",
    "attacks": "mfclip-generator",
    "victims": "scratch",
    "define": {"models": {"tuned": {"recipe": "mfclip-margin"}, "scratch": {"recipe": "victim"}}},
}


def names(plan):
    return [job.name for job in plan.jobs]


def test_seeds_repeat_the_attacker_and_share_the_victim(plan):
    jobs = plan(**TRAINED, seeds=[0, 1]).jobs
    assert [(job.configs[0].stem, job.settings["seed_everything"]) for job in jobs] == [
        *[("mfclip-margin", 0), ("mfclip-generator", 0), ("victim", 0), ("generator", 0)],
        *[("mfclip-margin", 1), ("mfclip-generator", 1), ("generator", 1)],
    ]
    assert jobs[3].settings["model.method"] == jobs[6].settings["model.method"] == "mfclip-generator (tuned)"


def test_a_change_renames_its_job_and_those_after_it(plan):
    before = names(plan(**TRAINED))
    models = TRAINED["define"]["models"] | {"tuned": {"recipe": "mfclip-margin", "fit": {"model.margin": 0}}}
    after = names(plan(**TRAINED | {"define": {"models": models}}))
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, False, True, False]
    assert names(plan(**TRAINED, fit={"data": {"workers": 3}}, title="Another")) == before


def test_a_number_names_the_same_job_however_it_is_written(plan):
    def named(rate, epochs):
        return names(plan(**TRAINED, fit={"model.optimizer.lr": rate, "trainer.max_epochs": epochs}))

    assert named(0.001, 10) == named("1e-3", "10") != named(0.01, 10)


def test_quoted_figures_that_fit_no_cell_are_noted(plan, tmp_path):
    (tmp_path / "paper.csv").write_text("row,clip:RN50\nMIM,12.5\n")
    write_tables([GridTable(plan(quoted="paper.csv"))], tmp_path, tmp_path)
    (table,) = json.loads((tmp_path / "comparison.json").read_text("utf-8"))["tables"]
    assert table["notes"][-1] == "No quoted figure has a cell's labels, such as mim and clip:RN50."


def test_names_follow_the_contents_of_files(plan, tmp_path):
    config, weights, moved = tmp_path / "mine.yaml", tmp_path / "a.pth", tmp_path / "b.pth"

    def name(text, file, content):
        config.write_text(text)
        file.write_bytes(content)
        return names(plan(attacks=str(config), victims=f"timm:resnet18@{file}"))

    mim = configs.locate("attacks/mim").read_text()
    first = name(mim, weights, b"one")
    assert name(f"# a comment\n{mim}", moved, b"one") == first
    assert name(mim, weights, b"other") != first
    assert name(mim.replace("steps: 10", "steps: 200"), weights, b"one") != first


@pytest.mark.parametrize(
    ("settings", "digest"),
    [
        ({}, "d0ef92695b73"),
        ({"data.workers": 3}, "d0ef92695b73"),
        ({"import": "mine"}, "1aa6390dc2ee"),
        ({"trainer.num_nodes": 2}, "2c2e9bbc23b3"),
        ({"model": {"attack": {"init_args": {"steps": 3}}}}, "c61fd6e918a4"),
    ],
)
def test_settings_and_weight_files_give_the_released_names(settings, digest, grid_file, tmp_path):
    (file := tmp_path / "mine.pth").write_bytes(b"weights")
    grid = read_grid(grid_file(victims=f"timm:resnet18@{file}", test=settings))
    assert names(Plan(grid, data=Path("/"))) == [f"test-mim-folder-{digest}"]


def test_a_budget_means_what_it_does_in_a_test(plan):
    with pytest.warns(UserWarning, match="only 12 whole levels"):
        assert plan(budgets=[0.05, "8 / 255", 0.0627]).grid.budgets == ["12/255", "8/255", "16/255"]


def test_masked_fine_tuning_starts_from_one_generator(plan):
    attacks = {"masked": {"recipe": "cgnc-masked", "start_from": "cgnc"}}
    jobs = plan(attacks=["cgnc", "masked"], targets=[3, "sea lion"], define={"attacks": attacks}).jobs
    (shared,) = [job for job in jobs if job.configs[0].stem == "cgnc"]
    tuned = [job for job in jobs if job.configs[0].stem == "cgnc-masked"]
    assert shared.settings["model.targets"] == [3, "sea lion"]
    assert [(job.settings["model.target"], job.parents[0].name) for job in tuned] == [
        (3, shared.name),
        ("sea lion", shared.name),
    ]


def test_packaged_sets_of_victims_and_defences(plan):
    (job,) = plan(victims="victims/mfclip-table4", defenses=["none", "cgnc-table3"]).jobs
    assert (len(job.settings["model.victims"]), len(job.settings["model.defenses"])) == (4, 8)


def test_a_row_without_its_file_is_not_run_until_it_is_supplied(tmp_path):
    grid, file = read_grid("mfclip-table1", changes=["attacks=[MTA,SIA]"]), tmp_path / "my file.pth"
    grid.datasets = ["pets"]
    without = Plan(grid, data=tmp_path)
    assert [job.settings["model.method"] for job in without.jobs if job.command == "test"] == ["SIA"]
    write_tables([GridTable(without)], tmp_path, tmp_path)
    (table,) = json.loads((tmp_path / "comparison.json").read_text("utf-8"))["tables"]
    assert any(note.startswith("MTA was not run") for note in table["notes"])
    assert table["cells"][0] == {
        "row": "EfficientNet-B0 / MTA",
        "column": "Oxford Pets",
        "quoted": 18.75,
        "runs": [],
        "where": {},
    }
    file.touch()
    assert Plan(grid, data=tmp_path, files={"MTA": file}).jobs[3].settings["model.surrogate"] == f"mta@{file}"


def test_the_papers_average_needs_all_of_its_datasets(tmp_path):
    write_tables(
        [GridTable(Plan(read_grid("mfclip-table1", changes=["datasets=[pets,cars]"]), data=tmp_path))],
        tmp_path,
        tmp_path,
    )
    cells = json.loads((tmp_path / "comparison.json").read_text("utf-8"))["tables"][0]["cells"]
    assert [(cell["column"], cell["quoted"]) for cell in cells[:3]] == [
        ("Oxford Pets", 23.88),
        ("Stanford Cars", 19.76),
        ("Average", None),
    ]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"victim": "x"}, "unknown key victim; did you mean victims?"),
        ({"define": {"models": {"a": {"recipee": "victim"}}}}, "unknown key define.models.a.recipee"),
        ({"victims": []}, "victims is missing or empty"),
        ({"attacks": "bsrr"}, "unknown attack bsrr: did you mean bsr"),
        ({"victims": "resnet"}, "unknown model resnet"),
        ({"victims": "absent.onnx"}, "weight file not found: absent.onnx"),
        ({"datasets": "flowers"}, "data/flowers102"),
        ({"budgets": [16]}, "for 16 levels write 16/255"),
        ({"seeds": [1, 1]}, "1 is listed twice"),
        ({"seeds": "one"}, "seeds: should be a valid integer, not 'one'"),
        ({"test": {"model": {"victims": "x"}}}, "model.victims is set by the grid"),
        ({"budgets": ["8/255", "16/255"], "rows": "attacks"}, "would average over budgets"),
        ({"attacks": "a", "define": {"attacks": {"a": {"recipe": "gap", "per_target": True}}}}, "targets"),
        ({"define": {"datasets": {"folder": {"root": "/absent"}}}}, "root for folder is not a folder"),
        ({"include": "grid.yaml"}, "includes itself"),
        ({"quoted": "absent.csv"}, "cannot read the quoted figures"),
        ({"test": {"model.attack.stepz": 3}}, "stepz"),
        ({"datasets": "pets"}, "found no pets images"),
    ],
)
def test_a_bad_grid_runs_nothing(keys, words, grid_file, tmp_path, refused):
    with refused(words):
        main(["grid", grid_file(**keys), "--data", str(tmp_path), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out" / "logs").exists()


def test_bad_options(grid_file, tmp_path, refused, monkeypatch):
    monkeypatch.delenv("DATA", raising=False)
    command = ["grid", grid_file(), "--out", str(tmp_path / "out")]
    with refused("no data root for folder", "--data"):
        main(command)
    monkeypatch.setenv("DATA", str(tmp_path))
    with refused("unknown dataset pets", "this grid has folder"):
        main([*command, "--root", "pets=."])
    with refused("--partition has no effect without --slurm"):
        main([*command, "--partition", "gpu"])
    monkeypatch.setitem(sys.modules, "snakemake", None)
    with refused("needs the grid extra"):
        main(command)


def test_a_dry_run_needs_neither_torch_nor_snakemake_and_writes_nothing(tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, snakemake=None); from blindside.cli import main; main()"
    )
    options = ["grid", "cgnc-table12", "--data", tmp_path, "--out", tmp_path / "out", "--dry-run"]
    lines = subprocess.check_output([sys.executable, "-c", code, *options], text=True).splitlines()
    assert lines[0].startswith("waiting   fit-c-gsp-imagenet-")
    assert [line.split()[0] for line in lines[: lines.index("")]] == ["waiting"] * 4
    assert lines[-2].startswith("GPU hours still to run: ")
    assert lines[-1] == "4 jobs: 0 finished, 4 to run"
    assert not (tmp_path / "out").exists()


def test_local_jobs_share_no_gpu_or_core():
    machine = Local.sharing(cores=16, devices=["2", "3", "5", "6", "7"], gpus=2, jobs=None, waiting=9)
    assert (machine.slots, machine.threads) == (["2,3", "5,6"], 8)
    assert machine.settings == {"trainer.devices": 2, "data.workers": 3}
    machine = Local.sharing(cores=8, devices=[], gpus=1, jobs=None, waiting=3)
    assert (machine.slots, machine.threads) == (["", "", ""], 2)
    with pytest.raises(InputError, match="room for 1"):
        Local.sharing(cores=8, devices=["0"], gpus=1, jobs=2, waiting=9)
