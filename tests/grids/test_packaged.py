"""Every packaged grid, at both scales."""

import csv
import json
import re
import shlex
from pathlib import Path
from statistics import mean

import pytest

from blindside import configs
from blindside.core.settings import leaves, read_yaml
from blindside.core.spec import ModelSpec
from blindside.grids import SCALES, Plan, downloads, pretrained_specs, read_grid
from blindside.grids.table import GridTable, write_tables
from blindside.models.generators.targets import TEXT_ENCODER
from blindside.models.zoo import _preprocessing
from blindside.runner import lightning_cli
from blindside.runner.parsing import resolve_configs

GRIDS = [name.removeprefix("grids/") for name in configs.names() if re.fullmatch(r"grids/[^/]+", name)]


def planned(name, scale="full", files=None):
    return Plan(read_grid(name, scale), scale, Path(), files=files)


def quoted(name):
    with (configs.FOLDER / "grids" / "quoted" / f"{name}.csv").open(encoding="utf-8") as stream:
        return {
            row.pop("row"): {key: float(row[key]) for key in row if row[key]}
            for row in csv.DictReader(stream)
        }


def test_every_table_and_figure_has_a_grid():
    parts = {"mfclip-table": (1, 4), "mfclip-figure": (4, 6), "cgnc-table": (1, 12), "cgnc-figure": (5, 9)}
    papers = {name for name in GRIDS if not name.startswith(("blindside-", "calibration"))}
    assert papers == {f"{part}{n}" for part, (low, high) in parts.items() for n in range(low, high + 1)}


def shape(job, out):
    """The arguments, less what parses alike: a job's name, a method's, a dataset's and a target's digits."""
    text = "\0".join(shlex.split(job.command_line(out)))
    text = re.sub(r"(fit|test)-[\w-]+-[0-9a-f]{12}|(?<=--model.method=)[^\0]+|(?<=\0data/)\w+", "", text)
    return re.sub(r"--model.targets?=[^\0]+", lambda match: re.sub(r"\d+(, \d+)*", "0", match[0]), text)


def test_every_job_parses_and_its_command_line_means_the_same(tmp_path):
    (file := tmp_path / "fetched.safetensors").touch()
    jobs = []
    for name in GRIDS:
        for scale in SCALES:
            define = read_grid(name, scale).define
            files = {key: file for key, one in define.models.items() if ModelSpec(one.spec or "").file}
            files |= {key: file for key, one in define.attacks.items() if one.generator}
            plan = planned(name, scale, files)
            assert {note.split()[0] for note in plan.not_run} <= {"DGTA-PI", "TGAF", "GoogleNet"}
            jobs += plan.jobs
    parsers = lightning_cli.command_parsers()
    compared = set()
    for job in {shape(job, tmp_path): job for job in jobs}.values():
        parser = parsers[job.command]
        settings = parser.parse_args(resolve_configs(shlex.split(job.command_line(tmp_path))[2:]))
        if (kind := (job.configs[0].stem, *sorted(job.settings))) not in compared:
            compared.add(kind)
            assert parser.dump(parser.parse_settings(job.config(tmp_path))) == parser.dump(settings)
        assert settings.run_dir == str(job.folder(tmp_path))
        if job.command == "test":
            victims = settings.model.victims
            assert isinstance(victims, list)  # a list that does not parse would stay text
            assert len(victims) == len(job.settings["model.victims"])


@pytest.mark.parametrize("name", GRIDS)
def test_each_quoted_figure_lands_in_a_cell(name, tmp_path):
    for scale in reversed(SCALES):
        write_tables([GridTable(planned(name, scale))], tmp_path, tmp_path)
        (table,) = json.loads((tmp_path / "comparison.json").read_text("utf-8"))["tables"]
        assert ("not comparable" in table["notes"][0]) == (scale == "small")
    cells = {(cell["row"], cell["column"]): cell["quoted"] for cell in table["cells"]}
    if name == "blindside-imagenet":
        assert [cells[row, "Average"] for row in ("CGNC", "TGAF", "Blindside")] == [58.4, 64.28, None]
    elif name.startswith("calibration") or name == "blindside-attack":
        expected = {
            (row, key): figure for row, figures in quoted(name).items() for key, figure in figures.items()
        }
        assert {cell: figure for cell, figure in cells.items() if figure is not None} == expected
    elif "table" in name:  # the same cells, in the paper's order
        rows = quoted(name)
        assert list(cells.items()) == [((row, key), rows[row][key]) for row in rows for key in rows[row]]
    else:
        figures = [value for value in cells.values() if value is not None]
        assert figures == ([21.23, 29.76, 27.37] if name == "mfclip-figure6" else [])


def test_quoted_figures_give_the_papers_averages():
    def wrong(name):
        rows = {label: list(row.values()) for label, row in quoted(name).items()}
        return {label for label, row in rows.items() if abs(mean(row[:-1]) - row[-1]) > 0.011}

    def black_box(name, row):
        return mean(value for victim, value in quoted(name)[row].items() if not row.startswith(victim))

    assert wrong("mfclip-table1") == set()
    misprinted = {
        f"{victim} / {row}" for victim in ("RegNetX-1.6GF", "ResNet-18") for row in ("L2T", "MF-CLIP")
    }
    assert wrong("mfclip-table2") == misprinted
    assert round(black_box("cgnc-table1", "Res-152 / CGNC"), 2) == quoted("cgnc-table9")["CGNC"]["1"] == 58.4
    masked = mean(quoted("cgnc-table11")["Inc-v3 / MFT"].values())
    assert masked == pytest.approx(black_box("cgnc-table5", "Inc-v3 / CGNC†"), abs=0.01)


def test_grids_share_their_stages():
    def fits(name):
        return {job.name for job in planned(name).jobs if job.command == "fit"}

    assert fits("mfclip-table3") == fits("mfclip-table1")
    assert len(fits("mfclip-table1") & fits("mfclip-table2")) == 7 * 2  # surrogates and generators, no victim
    assert fits("cgnc-table6") == fits("cgnc-table3") == fits("cgnc-table1")
    assert len(fits("cgnc-figure8") & fits("cgnc-table4")) == 2  # no attention, and two blocks
    assert len(fits("cgnc-table5") & fits("cgnc-table11")) == 2 * (1 + 8)


@pytest.mark.parametrize(("name", "ours"), [("blindside-untargeted", 2), ("blindside-targeted", 1)])
def test_the_seeds_share_surrogates_and_tuning_shares_no_victim_or_scored_image(name, ours):
    final, tuning = planned(name), planned(f"{name}-ablation")
    generators = {test.job.settings["model.generator"].name: test.job for (test,) in final.tests.values()}
    surrogates = {job.name for test in generators.values() for job in test.parents[0].parents}
    assert (len(generators), len(surrogates)) == (2 * 3, 1 + ours)
    assert not set(final.victims) & set(tuning.victims)
    splits = [{job.settings.get("data.test_split") for job in plan.jobs} for plan in (final, tuning)]
    assert splits == [{None, "val"}, {None, "train"}]


def test_pretrained_specs():
    assert downloads.TEXT_ENCODER == TEXT_ENCODER
    small = ["clip:RN50", "timm:resnet18.a1_in1k", "timm:resnet50.a1_in1k"]
    assert pretrained_specs("mfclip-table1", "small") == small
    assert TEXT_ENCODER in pretrained_specs("blindside-targeted-ablation")
    assert pretrained_specs("grids/cgnc-table3") == [
        "clip:ViT-B-16",
        *(f"torchvision:{name}.IMAGENET1K_V1" for name in ("densenet121", "inception_v3", "resnet152")),
    ]


def test_tags_exist_and_small_ones_are_on_hugging_face():
    specs = {scale: {spec for name in GRIDS for spec in pretrained_specs(name, scale)} for scale in SCALES}
    assert {spec.partition(":")[0] for spec in specs["small"]} == {"timm", "clip"}
    for hub in map(ModelSpec, specs["small"] | specs["full"]):
        assert hub.library == "clip" or _preprocessing(hub).size


@pytest.mark.parametrize("name", ["cgnc-table1", "cgnc-table2", "cgnc-table12", "mfclip-table4"])
def test_victims_are_those_of_the_packaged_sets(name):
    listed = set(leaves(read_yaml(configs.locate(f"victims/{name}"))))
    assert {model.spec for model in planned(name).victims.values()} <= listed


def test_a_narrowed_grid_keeps_its_quoted_figures(tmp_path):
    grid = read_grid("cgnc-table5", changes=["surrogates=Inc-v3", "attacks=TTP", "victims=VGG-16"])
    write_tables([GridTable(Plan(grid, data=tmp_path))], tmp_path, tmp_path)
    (cell,) = json.loads((tmp_path / "comparison.json").read_text("utf-8"))["tables"][0]["cells"]
    assert (cell["row"], cell["quoted"]) == ("Inc-v3 / TTP", 25.73)


@pytest.mark.parametrize(
    ("name", "scale", "last"),
    [
        ("mfclip-table1", "full", "test-generator-ucf101-0afbc3f579d7"),
        ("cgnc-table5", "small", "test-generator-nips2017-d74f850c333d"),
        ("cgnc-table3", "full", "test-generator-nips2017-ac32267c312d"),
        ("blindside-targeted", "full", "test-generator-flowers102-538f0fbd5858"),
    ],
)
def test_job_names_stay_as_released_so_that_started_grids_continue(name, scale, last):
    """The last job's name also covers those of the jobs that it needs."""
    assert Plan(read_grid(name, scale), scale, Path("/")).jobs[-1].name == last
