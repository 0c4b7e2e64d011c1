"""`features.npz`, from the fit that writes it to the section that draws it."""

import numpy as np
import pytest
import torch
from lightning import Callback

from blindside import callbacks
from blindside.callbacks.features import _largest_classes
from blindside.datamodules import ImageDataModule
from blindside.errors import Stopped
from blindside.models import load_classifier
from blindside.reporting.sections import features
from tests import toys
from tests.reporting.folders import study


class Stops(Callback):
    """Ends the launch when the epoch `at` has been saved."""

    at = None

    def on_train_epoch_start(self, trainer, pl_module):
        if trainer.current_epoch - 1 == self.at:
            raise Stopped(143)

    def on_train_end(self, trainer, pl_module):
        self.on_train_epoch_start(trainer, pl_module)


@pytest.fixture(scope="module")
def options(clips):
    """A tower with BatchNorm, whose statistics a careless snapshot would move."""
    return {"model.surrogate": clips["resnet"], "trainer.max_epochs": 2, "checkpoint_minutes": 0}


@pytest.fixture(scope="module")
def whole(options, images, tmp_path_factory):
    return toys.fit("mfclip-margin", images, tmp_path_factory.mktemp("whole"), options).parent


def embeddings(folder, images):
    """Of the training images, by the exported weights."""
    classifier = load_classifier(str(folder / "weights.safetensors"))
    selection = ImageDataModule("folder", str(images), toys.SIZE, train_split="test").training
    with torch.no_grad():
        pixels = torch.stack([selection[index][0] for index in range(len(selection))])
        return classifier.network.embed(classifier.prepare(pixels)).numpy()


def test_the_second_snapshot_is_of_the_exported_weights(whole, images):
    saved = np.load(whole / "features.npz")
    assert (saved["source"], tuple(saved["classes"])) == ("training images", toys.CLASSES)
    assert saved["labels"].tolist() == [0] * 8 + [1] * 8 + [2] * 8
    assert saved["after"] == pytest.approx(embeddings(whole, images), abs=1e-4)
    assert not np.allclose(saved["before"], saved["after"], atol=1e-3)


def test_snapshots_do_not_change_the_weights(whole, options, images, tmp_path, monkeypatch):
    monkeypatch.setattr(callbacks.features, "_choose", lambda module: None)
    weights = toys.fit("mfclip-margin", images, tmp_path, options)
    assert not (tmp_path / "features.npz").exists()
    assert toys.weights_hash(weights) == toys.weights_hash(whole / "weights.safetensors")


@pytest.mark.parametrize("epoch", [0, 1])
def test_a_resumed_run_has_the_same_snapshots(whole, options, images, tmp_path, monkeypatch, epoch):
    options = options | {"trainer.callbacks": [f"{__name__}.Stops"]}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(Stops, "at", epoch)
        toys.fit("mfclip-margin", images, tmp_path, options)
    assert not features.section(study(tmp_path))
    toys.fit("mfclip-margin", images, tmp_path, options)
    resumed, expected = (np.load(folder / "features.npz") for folder in (tmp_path, whole))
    assert all((resumed[moment] == expected[moment]).all() for moment in ("before", "after"))


def test_two_processes_take_the_snapshots_once(whole, options, images, tmp_path):
    # Forked, so that the processes know the tiny CLIP.
    toys.fit(
        "mfclip-margin", images, tmp_path, options | {"trainer.devices": 2, "trainer.strategy": "ddp_fork"}
    )
    saved = np.load(tmp_path / "features.npz")
    assert saved["before"] == pytest.approx(np.load(whole / "features.npz")["before"], abs=1e-4)
    assert saved["after"] == pytest.approx(embeddings(tmp_path, images), abs=1e-4)


def test_other_stages_take_none(victim):
    assert not (victim.parent / "features.npz").exists()


def test_the_sample_is_capped_and_has_no_class_of_one_image():
    labels = np.arange(30).repeat(np.arange(30))
    assert np.bincount(labels[_largest_classes(labels)]).tolist() == [0] * 20 + [15] * 10
    assert _largest_classes(np.array([0, 0, 1, 2, 2])) == [0, 1, 3, 4]
    assert _largest_classes(np.array([0, 0, 1, 2])) == []


def test_the_report_draws_both_snapshots(whole):
    section = features.section(study(whole))
    saved = np.load(whole / "features.npz")
    means = [features.margins(saved[moment], saved["labels"]).mean() for moment in ("before", "after")]
    assert section.tables[0].rows[0][1:3] == pytest.approx(means, abs=1e-5)
    assert [figure.title.split()[0] for figure in section.figures] == ["t-SNE", "Margins"]
