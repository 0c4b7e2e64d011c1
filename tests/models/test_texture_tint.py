import pytest
import torch
from torch.nn import functional as F

from blindside.models import load_generator
from blindside.models.generators import TextureTint
from blindside.models.generators.texture_tint import CELL, SHARPNESS
from tests import toys


@pytest.mark.parametrize("factor", [0.1, 100])
def test_the_texture_neither_fades_nor_saturates(factor):
    torch.manual_seed(0)
    generator = TextureTint(4, 1, tint=0).requires_grad_(False)
    for tensor in generator.texture.parameters():
        tensor.mul_(factor)
    texture = generator(toys.random_images(), eps=1).double().atanh().clamp(-20, 20) / SHARPNESS
    assert F.avg_pool2d(texture.square(), CELL).median() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("kind", "rate"), [("untargeted", "fooling_rate"), ("targeted", "targeted_success")])
def test_each_recipe_beats_noise_from_both_kinds_of_surrogate(images, victim, tmp_path, kind, rate):
    learner = {"model.architecture": "timm:test_resnet", "data.train_split": "train", "trainer.max_epochs": 6}
    scratch = toys.fit("small/scratch-surrogate", images, tmp_path / "scratch", learner)
    options = {"model.surrogate": [victim, scratch], "model.network.width": 8, "trainer.max_epochs": 10}
    options["data.train_split"] = "train"
    file = toys.fit(f"small/blindside-{kind}", images, tmp_path / "fit", options)
    rows = toys.score("generator", images, tmp_path / "test", [victim, scratch], {"model.generator": file})

    assert getattr(load_generator(file).targets, "indices", None) == (
        (0, 1, 2) if kind == "targeted" else None
    )
    assert {row["white_box"] for row in rows if row["attack"] == "generator"} == {"true"}
    assert toys.lead_over_noise(rows, rate) > 40  # on a target, the most possible is 67


def test_the_untargeted_recipe_asks_for_its_second_surrogate(images, victim, tmp_path, refused):
    with refused("2 losses, one for each surrogate"):
        toys.fit("blindside-untargeted", images, tmp_path, {"model.surrogate": victim})
