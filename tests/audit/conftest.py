from dataclasses import asdict

import pytest
import timm
import torch

from blindside.audit import Surrogates, stages
from blindside.cli import main
from tests import toys


@pytest.fixture(scope="package")
def surrogates(clips, tmp_path_factory):
    file = tmp_path_factory.mktemp("imagenet") / "resnet.pt"
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), file)
    return Surrogates(clips["vit"], "timm:test_resnet", f"timm:test_resnet@{file}")


@pytest.fixture(autouse=True)
def short_stages(monkeypatch):
    """The steps run out long before the minutes, so that no test depends on the clock."""
    for name, stage in stages.STAGES.items():
        monkeypatch.setitem(stages.STAGES, name, stages.Stage(**asdict(stage) | {"epochs": 2}))
    monkeypatch.setattr("blindside.audit.planning.SIDES", {"other": (toys.SIZE, toys.SIZE)})


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    return toys.write_images(tmp_path_factory.mktemp("photos"), 7)


@pytest.fixture
def command(surrogates, photos, tmp_path):
    """Runs `blindside audit` into `tmp_path / "out"`, and returns the rows of its results."""

    def run(victim, *options, data=photos, out=tmp_path / "out"):
        models = [f"--{role}={spec}" for role, spec in asdict(surrogates).items()]
        main(["audit", f"--data={data}", f"--victim={victim}", f"--out={out}", *models, *map(str, options)])
        return toys.read_csv(out / "results.csv")

    return run
