import pytest
import torch
from torch.nn import functional as F

from blindside.lightning_modules.ttp import matching_loss
from blindside.models import Classifier, Preprocessing, load_generator
from blindside.models.generators import GAP, ResNet
from blindside.objectives import Goal
from blindside.objectives.generative import BIA, LogCrossEntropy, Relativistic
from tests import toys

TINY = {
    "model.network.width": 4,
    "model.network.depth": 1,
    "model.optimizer.lr": 0.01,
    "trainer.max_epochs": 4,
}
# Under TINY alone, one seed in three learns a single perturbation for all the targets.
STEADY = {
    f"model.network.{key}": one
    for key, one in {"width": 8, "dropout": 0, "gain": 0.1, "embedding_dim": 16}.items()
}
STEADY |= {"model.optimizer.lr": 0.003, "trainer.max_epochs": 25}
CLEAN, OTHER = toys.random_images(3), toys.random_images(3, seed=1)
UNLABELLED = Goal(torch.full((3,), -1))


@pytest.mark.parametrize(
    ("recipe", "options", "targets"),
    [
        ("bia-da", {}, None),
        ("bia-rn", {}, None),
        ("gap", {}, (0,)),
        ("gap", {"model.targets": None}, None),
        ("cd-ap", {"model.targets": "red"}, (2,)),
        ("cd-ap", {"model.targets": None}, None),
        ("ttp", {"model.targets": 1, "trainer.max_epochs": 8}, (1,)),
        ("c-gsp", STEADY, (0, 1, 2)),
    ],
)
def test_each_recipe_trains_a_generator_that_beats_noise(images, victim, tmp_path, recipe, options, targets):
    file = toys.fit(recipe, images, tmp_path / "fit", TINY | {"model.surrogate": victim} | options)
    rows = toys.score("generator", images, tmp_path / "test", [victim], {"model.generator": file})

    assert getattr(load_generator(file).targets, "indices", None) == targets
    rate = "targeted_success" if targets else "fooling_rate"
    assert toys.lead_over_noise(rows, rate) > 25  # noise scores 33 on a target, and 0 without one


def test_ttp_needs_images_of_its_target(images, victim, tmp_path, refused):
    with refused("needs images of its target", "'blue'"):
        toys.fit("ttp", images / "train" / "red", tmp_path, TINY | {"model.surrogate": victim})


def test_bia_cannot_be_targeted(images, victim, tmp_path, refused):
    with refused("cannot aim"):
        toys.fit("bia-da", images, tmp_path, TINY | {"model.surrogate": victim, "model.targets": 0})


def test_the_shared_generator_has_the_published_size():
    assert sum(parameter.numel() for parameter in ResNet().parameters()) == 7_841_411


def test_gap_scales_each_channel_to_the_budget_without_clipping():
    generator = GAP(4, 1).eval()
    generator.trunk.decoder.out.weight.data *= 1e7
    small, large = generator(CLEAN, eps=1 / 255), generator(CLEAN, eps=3 / 255)
    torch.testing.assert_close(small.abs().amax((2, 3)), torch.full((3, 3), 1 / 255))
    torch.testing.assert_close(large, 3 * small)


def test_gap_aims_at_the_least_likely_class():
    model = toys.tiny_classifier()
    expected = F.cross_entropy(model(OTHER), model(CLEAN).argmin(1)).log()
    torch.testing.assert_close(LogCrossEntropy().bind(model, CLEAN, UNLABELLED)(OTHER), expected.expand(3))


def test_cd_ap_sees_only_the_change_in_logits():
    loss = Relativistic().bind(toys.tiny_classifier(), CLEAN, UNLABELLED)
    assert loss(CLEAN.repeat(2, 1, 1, 1)).tolist() == pytest.approx([-1.0986] * 6, abs=1e-4)  # −log 3


def test_bia_attention_weights_positions_by_the_clean_features():
    model = toys.tiny_classifier()
    clean, other = model.network[:3](CLEAN), model.network[:3](OTHER)
    weight = clean.mean(1, keepdim=True).abs()
    expected = F.cosine_similarity((clean * weight).flatten(1), (other * weight).flatten(1))
    torch.testing.assert_close(BIA("2", attention=True).bind(model, CLEAN, UNLABELLED)(OTHER), expected)


def test_bia_random_normalisation_replaces_the_models_own():
    network = toys.tiny_classifier().network

    def loss(seed, std):
        torch.manual_seed(seed)
        model = Classifier(network, Preprocessing(None, (0.3,) * 3, (std,) * 3)).freeze()
        return BIA("2", random_normalization=True).bind(model, CLEAN, UNLABELLED)(torch.cat([OTHER, CLEAN]))

    torch.testing.assert_close(loss(0, 0.1), loss(0, 2.0))
    torch.testing.assert_close(loss(0, 0.1)[3:], torch.ones(3))  # one draw serves both inputs
    assert not torch.allclose(loss(0, 0.1), loss(1, 0.1))


def test_ttps_loss_is_a_symmetric_divergence_that_vanishes_on_the_targets_logits():
    fake, real = torch.randn(2, 4, 5, generator=torch.Generator().manual_seed(0))
    one, other = fake.log_softmax(1), real.log_softmax(1)
    expected = sum(
        F.kl_div(*pair, reduction="batchmean", log_target=True) for pair in ((one, other), (other, one))
    )
    torch.testing.assert_close(matching_loss([fake], real), expected)
    assert matching_loss([real] * 3, real) == 0
    assert matching_loss([fake] * 3, real) > 3 * expected


def test_ttps_similarities_share_one_divisor():
    # The views match the real logits as distributions: only their similarities differ.
    real, views = torch.tensor([[1.0, 1], [-1, -1]]), torch.tensor([[1.0, 1], [2, 2]])
    ours, theirs = torch.tensor([[0.2, 0.4], [0.4, 0.8]]), torch.tensor([[0.5, -0.5], [-0.5, 0.5]])
    torch.testing.assert_close(matching_loss([views, views], real), matching_loss([ours], theirs))


def test_bia_draws_its_normalisation_around_the_published_values(monkeypatch):
    monkeypatch.setattr(torch, "randn", lambda _: torch.tensor([1.0, -2.0]))
    model = toys.tiny_classifier()
    drawn = Classifier(model.network, Preprocessing(None, (0.58,) * 3, (0.59,) * 3))
    loss = BIA("2", random_normalization=True).bind(model, CLEAN, UNLABELLED)
    torch.testing.assert_close(loss(OTHER), BIA("2").bind(drawn, CLEAN, UNLABELLED)(OTHER))
