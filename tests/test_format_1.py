"""Weight files and run folders that were written in format 1, by commit 6ea1e8b, open whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

import blindside
from blindside import configs
from blindside.attacks.presets import resolve_attack
from blindside.cli import main
from blindside.datamodules.crops import RandomCrop
from blindside.evaluation.settings import settings_of
from tests import toys
from tests.datamodules.test_crops import pillows

SAMPLES = Path(__file__).parent / "samples" / "format-1" / "runs"
FIT = {"model.network.width": 2, "model.network.depth": 1, "model.surrogate": "classifier.safetensors"}
FIT |= {"trainer.max_epochs": 3, "data.train_split": "train"}
TEST = {
    "model.surrogate": "classifier.safetensors",
    "model.victims": ["classifier.safetensors", "tests.toys.Tint"],
}
TEST |= {"model.targets": ["red", "blue"], "model.eps": ["4/255", "16/255"]}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))


def repeat(command, folder):
    """The command that wrote the sample."""
    configs, options = (
        ("recipes/mfclip-generator", FIT) if command == "fit" else ("attacks/mim defenses/jpeg", TEST)
    )
    options = options | {"data.batch_size": 4, "trainer.accelerator": "cpu", "trainer.deterministic": None}
    main(toys.arguments(command, configs, "images", folder, options))


def test_weight_files_load_and_work():
    images, labels = next(iter(DataLoader(ImageFolder("images/test", ToTensor()), batch_size=12)))
    classifier = blindside.load_classifier("classifier.safetensors")
    assert torch.equal(classifier(images).argmax(1), labels)
    assert (classifier.classes, len(classifier.provenance.images)) == (toys.CLASSES, 12)
    assert blindside.load_generator("cgnc.safetensors").provenance.surrogates[0].hash == classifier.hash
    attack = blindside.load_attack("cgnc.safetensors")
    assert not torch.equal(attack(images, targets="red"), attack(images, targets="blue"))


def test_finished_runs_are_recognised_and_left_untouched(capsys):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    repeat("fit", "finished-fit")
    repeat("test", "finished-test")
    assert capsys.readouterr().out.count("is already finished") == 2
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_finished_fit_notices_other_images(refused):
    shutil.copy("images/test/red/0.png", "images/train/red/0.png")
    with refused("training images changed"):
        repeat("fit", "finished-fit")


def test_a_stopped_fit_ends_where_the_whole_one_did(capsys, monkeypatch):
    """Its crops are resized by Pillow here, as the sample's were. Ours differ by a level in a few pixels."""
    monkeypatch.setattr(
        RandomCrop,
        "cut",
        lambda crop, pictures, draws: pillows([one.numpy() for one in pictures], crop, draws),
    )
    repeat("fit", "stopped-fit")
    assert "Resuming from step 4" in capsys.readouterr().out
    resumed, whole = (load_file(f"{name}-fit/weights.safetensors") for name in ("stopped", "finished"))
    torch.testing.assert_close(resumed, whole, atol=1e-4, rtol=1e-3)


def test_with_our_own_resizing_it_ends_with_the_same_generator():
    """Compared by output: a bias before BatchNorm has no effect, and Adam moves it by rounding errors."""
    repeat("fit", "stopped-fit")
    resumed, whole = (
        blindside.load_generator(f"{name}-fit/weights.safetensors")(toys.random_images())
        for name in ("stopped", "finished")
    )
    torch.testing.assert_close(resumed, whole, atol=0.1 / 255, rtol=0)


def test_a_stopped_test_ends_where_the_whole_one_did(capsys):
    repeat("test", "stopped-test")
    assert "4 images are scored" in capsys.readouterr().out
    assert (
        Path("stopped-test/predictions.csv").read_bytes()
        == Path("finished-test/predictions.csv").read_bytes()
    )
    resumed, whole = (blindside.read_results(f"{name}-test") for name in ("stopped", "finished"))
    same = [
        "attack",
        "victim",
        "eps",
        "linf",
        "surrogate_passes",
        "attack_settings",
        "defense_settings",
        "protocol",
    ]
    assert resumed[same].equals(whole[same])
    assert resumed["ssim"].tolist() == pytest.approx(whole["ssim"].tolist(), abs=1e-3)


@pytest.mark.parametrize(
    "name", sorted({name for name in configs.names() if name.startswith("attacks/")} - {"attacks/files"})
)
def test_settings_from_a_config_equal_those_from_the_attack(name, capsys):
    """So that a seed that was scored in format 1 is a repeat of one that is scored now."""
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*toys.arguments("test", name, "images", "run"), "--print_config"])
    Path("finished-test/config.yaml").write_text(capsys.readouterr().out)
    migrated = blindside.read_results("finished-test")["attack_settings"][0]
    if name == "attacks/generator":
        assert pd.isna(migrated)
    else:
        assert migrated == settings_of(resolve_attack(name), "attack")
