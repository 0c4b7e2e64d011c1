"""The packaged victim sets, checked without a download, and the victims' normalisation."""

from pathlib import Path

import pytest
import timm
import torch
import torchvision
import yaml

from blindside import configs
from blindside.cli import main
from blindside.core.classes import imagenet_classes
from blindside.models import ModelSpec, load_classifier
from tests import toys

TINT = "tests.toys.Tint"
SIZES = {"cgnc-table1": 7, "cgnc-table2": 6, "cgnc-table12": 6, "mfclip-table4": 4}


def victims(name):
    return yaml.safe_load(configs.locate(f"victims/{name}").read_text())["model"]["victims+"]


@pytest.mark.parametrize("name", [name for name in configs.names() if name.startswith("victims/")])
def test_every_tag_names_imagenet_weights_in_the_installed_registries(name):
    specs = victims(name.removeprefix("victims/"))
    assert len(specs) == SIZES[name.removeprefix("victims/")]
    for hub in [ModelSpec(spec) for spec in specs if isinstance(spec, str)]:
        if hub.library == "timm":
            assert f"{hub.name}.{hub.tag}" in timm.list_pretrained()
            assert timm.get_pretrained_cfg(f"{hub.name}.{hub.tag}").num_classes == 1000
        else:
            assert hub.tag in [weights.name for weights in torchvision.models.get_model_weights(hub.name)]


def test_table_2s_files_load_as_imagenet_classifiers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = torchvision.models.resnet50()
    state = {f"module.{key}": value for key, value in network.state_dict().items()}
    torch.save({"epoch": 60, "model": "resnet50", "state_dict": state, "optimizer": {}}, "download")
    entries = [entry for entry in victims("cgnc-table2") if isinstance(entry, dict)]
    assert len({entry["spec"] for entry in entries}) == 4
    for entry in entries:
        path = Path(entry["spec"].partition("@")[2])
        path.parent.mkdir(exist_ok=True)
        path.hardlink_to("download")
        model = load_classifier(ModelSpec(**entry))
        assert model.classes == imagenet_classes()
        assert torch.equal(model.network.fc.weight, network.fc.weight)


def test_an_absent_file_is_named_with_where_to_get_it(images, tmp_path, monkeypatch, refused):
    monkeypatch.chdir(tmp_path)
    with refused("not found: weights/resnet50_train_60_epochs", "get it from the Bitbucket repository"):
        main(toys.arguments("test", "attacks/noise victims/cgnc-table2", images, tmp_path))


def test_stacked_sets_add_up(images, tmp_path, capsys):
    argv = toys.arguments("test", "attacks/noise victims/cgnc-table1 victims/cgnc-table2", images, tmp_path)
    with pytest.raises(SystemExit):
        main([*argv, "--print_config"])
    assert len(yaml.safe_load(capsys.readouterr().out)["model"]["victims"]) == 13


class Redness(toys.Tint):
    """Says red if its input was normalised, which takes these grey images below zero, and else blue."""

    def forward(self, images):
        return images.amin((1, 2, 3))[:, None] * images.new_tensor([1.0, 0, -1])


@pytest.mark.parametrize(
    ("setting", "column", "answer"), [("own", "none", "0"), ("imagenet", "imagenet", "2")]
)
def test_the_normalisation_setting_reaches_the_victim_and_its_rows(images, tmp_path, setting, column, answer):
    options = {"model.normalization": setting, "model.min_clean_accuracy": 0}
    (row,) = toys.score("noise", images, tmp_path, [f"{__name__}.Redness"], options)
    assert row["normalization"] == column
    assert {one["clean_prediction"] for one in toys.read_csv(tmp_path / "predictions.csv")} == {answer}


def test_a_victims_own_statistics_are_recorded_and_never_overridden(images, tmp_path, refused):
    own = [{"spec": TINT, "mean": [0.5] * 3, "std": [0.5] * 3}, {"spec": TINT, "std": [2, 2, 2]}]
    with refused("would override"):
        toys.score("noise", images, tmp_path, own, {"model.normalization": "imagenet"})
    rows = toys.score("noise", images, tmp_path, own)
    assert [row["normalization"] for row in rows] == ["half", "mean (0.0, 0.0, 0.0) std (2.0, 2.0, 2.0)"]
