import inspect
import json
import re
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models import get_model_weights, list_models

from blindside import configs
from blindside.attacks import decowa, mef, transforms
from blindside.cli import main
from blindside.datamodules import ImageDataModule
from blindside.grids import SCALES, Plan, rates, read_grid, workload
from blindside.grids.estimates import estimate
from blindside.grids.split_sizes import split_sizes
from blindside.models import generators
from tests import toys

VICTIM = {"datasets": "flowers102", "victims": "Mine", "attacks": "noise"}
CGNC = {"datasets": "imagenet", "attacks": "cgnc", "surrogates": "torchvision:resnet152.IMAGENET1K_V1"}
ATTACKS_PAGE = (Path(__file__).parents[2] / "docs" / "attacks.md").read_text("utf-8")
DOCUMENTED_PASSES = re.findall(r"^\| `([\w-]+)` \|.*\| (?:about )?([\d,]+) \| \w+ \|$", ATTACKS_PAGE, re.M)


@pytest.fixture
def victim(plan):
    """`victim(options)` estimates recipes/victim on Flowers102."""

    def fit(options, gpus=1):
        define = {"models": {"Mine": {"recipe": "victim", "fit": options}}}
        return estimate(plan(**VICTIM, define=define).jobs[0], gpus)

    return fit


@pytest.mark.parametrize(
    ("options", "images"),
    [
        ({}, 300 * 4093),
        ({"data.train_split": "test", "trainer.max_epochs": 2}, 2 * 2463),
        ({"data.split_scheme": "official"}, 300 * 1020),
        ({"data.fraction": 0.1}, 300 * 409),
        ({"trainer.max_steps": 10}, 1280),
        ({"trainer.max_steps": 10**6}, 300 * 4093),
        ({"trainer.max_steps": 10**6, "trainer.max_epochs": -1}, 128 * 10**6),
        ({"trainer.limit_train_batches": 2}, 300 * 256),
        ({"trainer.limit_train_batches": 0.25}, 300 * 1023),
        ({"trainer.max_epochs": "many"}, None),
    ],
)
def test_a_fit_counts_its_images(victim, options, images):
    assert victim(options).count == images


def test_the_clock_ends_a_fit_only_if_it_comes_first(victim):
    whole = victim({})
    assert victim({"trainer.max_time": "01:00:00:00"}) == whole
    cut = victim({"trainer.max_time": "00:00:00:10"})
    assert (cut.seconds, cut.count) == (10, pytest.approx(whole.count * 10 / whole.seconds))
    endless = victim({"trainer.max_time": {"hours": 2}, "trainer.max_epochs": -1}, gpus=4)
    assert (endless.seconds, endless.count) == (8 * 3600, None)


def test_time_follows_the_multiply_adds_but_a_tiny_network_is_not_free(victim):
    large = {"model.architecture": "timm:resnet152", "data.val_limit": 0}
    seconds = victim(large).seconds
    assert victim(large | {"model.pgd_steps": 3}).seconds == pytest.approx(3 * seconds)
    assert victim(large | {"data.image_size": 448}).seconds == pytest.approx(4 * seconds)
    assert victim(large | {"data.val_limit": 512}).seconds > seconds
    assert victim(large | {"data.image_size": 8}) == victim(large | {"data.image_size": 16})


def test_a_reference_takes_its_measured_time_and_views_multiply_it(plan):
    fit = {"data.val_limit": 0}
    three = estimate(plan(**CGNC, fit=fit).jobs[0])
    assert three.seconds == pytest.approx(12_811_670 / rates.RATES[0].per_second)
    six = estimate(plan(**CGNC, fit=fit | {"model.views": ["plain", "rotated"] * 3}).jobs[0])
    assert six.seconds == pytest.approx(2 * three.seconds)


def test_one_number_in_the_table_sets_a_recipe(victim, monkeypatch):
    table = [one._replace(per_second=1000) if one.title == "recipes/victim" else one for one in rates.RATES]
    monkeypatch.setattr(rates, "RATES", table)
    assert victim({"data.val_limit": 0}).seconds == pytest.approx(300 * 4093 / 1000)


def test_the_passes_of_each_attack_are_those_of_the_docs(plan):
    assert len(DOCUMENTED_PASSES) > 20
    for name, passes in DOCUMENTED_PASSES:
        work = estimate(plan(attacks=name, test={"data.test_limit": 1}).jobs[0])
        assert (name, work.count) == (name, pytest.approx(int(passes.replace(",", "")), rel=0.01))
        assert work.unit == "passes"


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({"budgets": ["8/255", "16/255"], "targets": [1, 2, 3]}, 60),
        ({"targets": "standard"}, 80),
        ({"targets": "per-image"}, 10),
        ({"steps": [2, 4]}, 4),
        ({"surrogates": "Pair"}, 20),
        ({"surrogates": "Pair", "attacks": "cwa"}, 40),
        ({"surrogates": "Pair", "attacks": "blindside"}, 40),
        ({"surrogates": [], "attacks": "pgd", "victims": ["clip:RN50", "timm:vgg16.tv_in1k"]}, 40),
        ({"attacks": "cgnc"}, 8),
        ({"attacks": "gap"}, 1),
    ],
)
def test_a_test_counts_its_work_on_each_image(plan, keys, count):
    define = {"models": {"Pair": {"ensemble": ["timm:resnet18.a1_in1k", "timm:resnet50.a1_in1k"]}}}
    assert estimate(plan(datasets="nips2017", define=define, **keys).jobs[-1]).count == 1000 * count


def test_victims_and_defences_add_time(plan):
    changes = ({}, {"victims": ["clip:RN50", "timm:vgg16.tv_in1k"]}, {"defenses": ["none", "jpeg"]})
    plain, *others = (estimate(plan(datasets="nips2017", **keys).jobs[0]).seconds for keys in changes)
    assert plain < min(others)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"victims": "mylab.Network"}, "10,000 passes unknown h"),
        ({"test": {"model.attack": "mylab.Attack"}}, "1,000 images unknown h"),
        ({"test": {"model.attack.objective": "mylab.Margin"}}, "1,000 images unknown h"),
        ({"attacks": "cgnc", "fit": {"model.network": "mylab.Shallow"}}, "10,000 images unknown h"),
        ({"datasets": "comics"}, "unknown images unknown h"),
    ],
)
def test_what_cannot_be_known_is_called_unknown(plan, keys, words):
    assert str(estimate(plan(**{"datasets": "nips2017"} | keys).jobs[0])).split() == words.split()


@pytest.mark.parametrize("scale", SCALES)
def test_every_packaged_job_has_hours_unless_it_trains_on_comics(scale, tmp_path):
    for name in filter(re.compile(r"grids/[^/]+").fullmatch, configs.names()):
        for job in Plan(read_grid(name.removeprefix("grids/"), scale), scale, tmp_path).jobs:
            assert estimate(job).seconds or (job.name.startswith("fit") and "comics" in job.name), job.label


def test_the_total_leaves_out_finished_jobs_and_says_what_it_rests_on(
    grid_file, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("blindside.commands.grid._outdated", lambda finished, out: [])
    file = grid_file(**CGNC | {"attacks": ["cgnc", "c-gsp"], "victims": "mylab.Network"})

    def hours():
        main(["grid", file, "--data", str(tmp_path), "--out", str(tmp_path / "out"), "--dry-run"])
        text = capsys.readouterr().out
        assert "[a] CGNC's step, ResNet-152: " in text
        assert "Images of imagenet: 1,281,167 train, 50,000 val, 50,000 test (as published)" in text
        total = re.search(r"still to run: ([\d.]+), and an unknown time for 2 of the jobs", text)
        return [*map(float, re.findall(r"([\d.]+) h \[", text)), float(total[1])]

    cgnc, c_gsp, total = hours()
    assert total == pytest.approx(cgnc + c_gsp, rel=0.1)
    weights = Plan(read_grid(file), data=tmp_path).jobs[2].product(tmp_path / "out")
    weights.parent.mkdir(parents=True)
    weights.touch()
    assert hours() == [cgnc, c_gsp, cgnc]


@pytest.mark.parametrize(
    "folders", [[""], ["train"], ["train", "test"], ["train", "val"], ["train", "valid", "test"]]
)
def test_a_folder_is_counted_as_the_datamodule_splits_it(tmp_path, folders):
    for number, folder in enumerate(folders, 1):
        toys.write_images(tmp_path / folder, 10 * number, seed=number)
    data = ImageDataModule("folder", tmp_path)
    sizes = {split: len(data.select(split)) for split in ("train", "val", "test", "all")}
    assert split_sizes("folder", tmp_path, "auto") == (sizes, "counted")


def test_a_known_dataset_follows_the_copy_that_is_there(tmp_path):
    def scored(dataset):
        split_sizes.cache_clear()
        return split_sizes(dataset, tmp_path, "auto")[0]["test"]

    assert scored("flowers102") == 2463
    (tmp_path / "oxford_flowers").mkdir()
    assert scored("flowers102") == 6149
    split = {"train": [0], "val": [0], "test": [0, 0, 0]}
    (tmp_path / "oxford_flowers" / "split_zhou_OxfordFlowers.json").write_text(json.dumps(split))
    assert scored("flowers102") == 3
    (tmp_path / "nips2017").mkdir()
    (tmp_path / "nips2017" / "images.csv").write_text("ImageId\na\nb\n")
    assert scored("nips2017") == 2
    toys.write_images(tmp_path / "imagenet" / "val", 2)
    assert scored("imagenet") == 6


def test_the_restated_defaults_are_the_real_ones():
    for key, value in workload.DEFAULTS.items():
        assert inspect.signature(ImageDataModule).parameters[key.removeprefix("data.")].default == value
    classes = vars(transforms) | vars(decowa) | vars(mef)
    for name, copies in workload.COPIES.items():
        assert inspect.signature(classes[name]).parameters["copies"].default == copies


def test_the_classifiers_cost_what_torchvision_publishes():
    for name in rates.CLASSIFIERS.keys() & list_models():
        published = get_model_weights(name).DEFAULT.meta["_ops"]
        assert workload.cost(f"torchvision:{name}") == pytest.approx(published, rel=0.02)


@pytest.mark.parametrize("name", ["UNet", "ResNet", "GAP", "TextureTint"])
@pytest.mark.parametrize("settings", [{}, {"width": 24, "depth": 1}])
def test_the_generators_cost_about_what_torch_counts(name, settings):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        getattr(generators, name)(**settings).eval()(torch.zeros(1, 3, 224, 224))
    assert rates.generator_cost(name, **settings) == pytest.approx(counter.get_total_flops() / 2e9, rel=0.25)
