"""Results that commit 6ea1e8b wrote open whole."""

import json
import shutil
from pathlib import Path

import pytest

from blindside.grids import Plan, read_grid
from blindside.grids.table import GridTable, write_tables
from blindside.reporting.report import write_report
from blindside.reporting.sections.verdict import verdict
from blindside.runs.reader import read_results
from blindside.runs.results import COLUMNS, as_rows, parse_settings
from tests.reporting.folders import Page, loaded, read_table

SAMPLES = Path(__file__).parents[1] / "samples" / "format-1" / "reports"
RUNS = sorted(file.parent for file in SAMPLES.rglob("results.csv"))


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_every_cell_is_read(folder):
    table = read_results(folder)
    assert list(table) == COLUMNS
    for row, stored in zip(as_rows(table), read_table(folder / "results.csv"), strict=True):
        row["white_box"] = str(row["white_box"]).lower()
        assert {name: "" if row[name] is None else str(row[name]) for name in stored} == stored


def test_settings_come_from_the_configuration():
    rows = as_rows(read_results(SAMPLES / "defended"))
    attack = parse_settings(rows[0]["attack_settings"])
    assert attack.items() >= {("attack", "Iterative"), ("update", "Momentum"), ("update.decay", "1.0")}
    assert attack.keys().isdisjoint({"chunk", "transform"})
    assert {(row["attack"], row["attack_settings"] == "{}") for row in rows} == {
        ("mim", False),
        ("noise", True),
    }
    assert {row["victim"]: parse_settings(row["victim_settings"]) for row in rows} == {
        "victim.pt2": {},
        "tests.toys.Tint": {"input size": "6x6"},
    }
    assert {row["defense"]: parse_settings(row["defense_settings"]) for row in rows} == {
        None: {},
        "jpeg-75": {"defense": "Jpeg", "quality": "75"},
        "median-3": {"defense": "Median", "size": "3"},
    }


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("untargeted", ["victim.pt2 from 100.0% to 0.0%", "Budget", "dim at 6/255", "steps=10"]),
        ("targeted", ["chosen class", "by target", "logit at 6/255, aimed at red"]),
        ("defended", ["Defences", "jpeg-75", "median-3", "mim at 6/255"]),
        ("audit", ["model.pt2 from 100.0% to 0.0%", "Passed", "DIM on CLIP", "Targeted generator", "51.5"]),
    ],
)
def test_a_run_is_reported_with_all_its_rows(name, words, tmp_path):
    text = Page(write_report([SAMPLES / name], tmp_path)).text
    assert [word for word in words if word not in text] == []
    found, results = loaded(SAMPLES / name)
    assert len(found.rows_of(results)) == len(read_results(SAMPLES / name))


def test_an_audits_verdict_has_the_figures_that_it_printed():
    tiles = verdict(loaded(SAMPLES / "audit")[0]).tiles
    assert [value.figure for _, value, _ in tiles] == ["100.0", "100.0", "0.0", "0.0†", "51.5"]
    assert "noise gets 33.3%" in tiles[-1][0].remark


def test_a_grids_table_opens(tmp_path):
    write_report([SAMPLES / "grid" / "reports" / "grid"], tmp_path)
    rows = read_table(tmp_path / "tables" / "a-small-grid.csv")
    assert [(row[""], row["whole"], row["shrunk"]) for row in rows] == [
        (f"{attack} / {defense}", drop, drop)
        for attack in ("mim", "pgd")
        for defense, drop in (("none", "50.0"), ("median", "58.3333"))
    ]


def test_a_grid_finds_the_same_rows_in_its_older_runs(tmp_path):
    plan = Plan(read_grid(str(SAMPLES / "grid" / "grid.yaml")), data=tmp_path)
    for job in plan.jobs:  # a job's name depends on where the data lies
        (sample,) = (SAMPLES / "grid" / "runs").glob(job.name.rpartition("-")[0] + "-*")
        shutil.copytree(sample, job.folder(tmp_path))
    write_tables([GridTable(plan)], tmp_path, tmp_path)
    folders = tmp_path, SAMPLES / "grid" / "reports" / "grid"
    now, then = (json.loads((folder / "comparison.json").read_bytes()) for folder in folders)
    assert now["labels"] == then["labels"]
    assert [cell["where"] for cell in now["tables"][0]["cells"]] == [
        cell["where"] for cell in then["tables"][0]["cells"]
    ]
