from dataclasses import asdict

import pytest
import timm
import torch

from blindside.attacks.presets import resolve_attack
from blindside.audit import Surrogates
from blindside.audit.surrogates import TRAINING_STEPS
from blindside.cli import main
from tests import toys


@pytest.fixture(scope="package")
def surrogates(clips, tmp_path_factory):
    file = tmp_path_factory.mktemp("imagenet") / "resnet.pt"
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), file)
    return Surrogates(clips["vit"], "timm:test_resnet", f"timm:test_resnet@{file}")


def in_four_steps(name, changes=None):
    return resolve_attack(name, changes=None if name.endswith("white-box") else changes | {"steps": 4})


@pytest.fixture(autouse=True)
def short_stages(monkeypatch):
    monkeypatch.setattr("blindside.audit.surrogates.PUBLIC_SIDES", (toys.SIZE, toys.SIZE))
    monkeypatch.setattr("blindside.audit.attacks.resolve_attack", in_four_steps)
    monkeypatch.setattr("blindside.audit.opening.BATCH_SIZES", {"other": 4})
    monkeypatch.setattr("blindside.audit.surrogates.TRAINING_STEPS", (3, 3))


@pytest.fixture
def whole_training(monkeypatch, short_stages):
    monkeypatch.setattr("blindside.audit.surrogates.TRAINING_STEPS", TRAINING_STEPS)


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    return toys.write_images(
        tmp_path_factory.mktemp("photos"), 7, grain=4
    )  # smooth, so that ten teach the tints


@pytest.fixture
def command(surrogates, photos, tmp_path):
    """Runs `blindside audit` into `tmp_path / "out"`, and returns the rows of its results."""

    def run(victim, *options, data=photos, out=tmp_path / "out", eps="16/255"):
        options = [*([f"--eps={eps}"] if eps else []), *options]
        models = [f"--{role}={spec}" for role, spec in asdict(surrogates).items()]
        main(["audit", f"--data={data}", f"--victim={victim}", f"--out={out}", *models, *map(str, options)])
        return toys.read_csv(out / "results.csv")

    return run
