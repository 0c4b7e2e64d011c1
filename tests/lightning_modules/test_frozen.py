"""Frozen public networks under a head in closed form."""

import shutil

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from blindside import load_classifier
from blindside.core.classes import imagenet_classes
from blindside.lightning_modules import HeadFitting
from blindside.models.class_means import ClassMeans
from tests import toys


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    file = tmp_path_factory.mktemp("public") / "resnet.pt"
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), file)
    return f"timm:test_resnet@{file}"


@given(st.integers(0, 999), st.integers(1, 40))
def test_the_directions_do_not_depend_on_the_batches(seed, batch_size):
    stream = torch.Generator().manual_seed(seed)
    labels = torch.arange(40) % 3
    features = 5 + torch.randn(40, 8, generator=stream) + 8 * F.one_hot(labels, 8)
    whole, parts = ClassMeans(4, 8), ClassMeans(4, 8)
    whole.add(features, labels)
    for batch in torch.randperm(40, generator=stream).split(batch_size):
        parts.add(features[batch], labels[batch])
    directions = whole.directions(3)
    torch.testing.assert_close(parts.directions(3), directions)
    assert directions.norm(dim=1).tolist() == pytest.approx([1, 1, 1, 0], abs=1e-5)
    assert ((features @ directions.T).argmax(1) == labels).all()


def test_little_shrinkage_ignores_a_feature_that_varies_within_the_classes():
    labels = torch.arange(200) % 2
    spread = torch.tensor([10.0, 0.1, 0.1])
    features = spread * torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
    means = ClassMeans(2, 3)
    means.add(
        features + torch.tensor([5, 1, 0]) * (2 * labels[:, None] - 1) + torch.tensor([0, 0, 99]), labels
    )
    assert means.directions(0.001)[1].argmax() == 1
    assert means.directions(1000)[1].argmax() == 0


@pytest.mark.parametrize("kind", ["timm", "clip"])
def test_only_the_head_changes_and_fit_and_test_take_the_result(kind, public, clips, images, tmp_path):
    spec = public if kind == "timm" else clips["vit"]
    weights = toys.fit("frozen-surrogate", images, tmp_path / "frozen", {"model.surrogate": spec})
    before, after = (load_classifier(one, toys.CLASSES).network.state_dict() for one in (spec, weights))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == ({"fc.weight", "fc.bias"} if kind == "timm" else {"head.weight"})

    options = {"model.surrogate": weights, "data.test_split": "val", "model.attack.steps": 8}
    rows = toys.score("blindside", images, tmp_path / "test", ["tests.toys.Tint", weights], options)
    assert float(rows[1]["clean_accuracy"]) > 80
    assert (rows[0]["protocol"], rows[1]["white_box"]) == ("held-out", "true")
    assert float(rows[0]["accuracy_drop"]) > float(rows[2]["accuracy_drop"]) + 20  # noise's
    options = {"model.surrogate": weights, "trainer.max_epochs": 1} | toys.TINY_UNET
    assert toys.fit("small/mfclip-generator", images, tmp_path / "generator", options).is_file()


def test_clip_takes_a_class_with_few_images_from_its_name(clips, images, tmp_path):
    data = shutil.copytree(images, tmp_path / "data")
    shutil.rmtree(data / "test" / "red")
    weights = toys.fit("frozen-surrogate", data, tmp_path / "run", {"model.surrogate": clips["vit"]})
    rows, names = (load_classifier(one, toys.CLASSES).network.head.weight for one in (weights, clips["vit"]))
    likeness = F.cosine_similarity(rows, names - names.mean(0))
    assert likeness[2] > 0.95 > likeness[:2].max()


def test_a_network_that_knows_the_classes_keeps_its_rows_under_a_stock_trainer(monkeypatch):
    original = timm.create_model("test_resnet").eval()
    monkeypatch.setattr("blindside.models.zoo._download", lambda *_, **__: original)
    dataset = TensorDataset(toys.random_images(4), torch.tensor([0, 1, 0, 1]))
    dataset.classes = [imagenet_classes()[7], imagenet_classes()[3]]
    stage = HeadFitting("timm:test_resnet.r160_in1k")
    trainer = Trainer(accelerator="cpu", max_epochs=5, logger=False, enable_checkpointing=False)
    trainer.fit(stage, DataLoader(dataset, 2))

    assert trainer.global_step == 1
    images = toys.random_images()
    torch.testing.assert_close(stage(images), original(stage.classifier.prepare(images))[:, [7, 3]])
