"""What is particular to DeCoWA, L2T, SU, CWA, S4ST, DEM, MEF and OPS, and to MTA's and AGS's surrogates."""

import argparse

import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional as F

from blindside.attacks import Task, ops
from blindside.attacks import transforms as T
from blindside.attacks.decowa import ConstrainedWarps, Warp
from blindside.attacks.gradients import Probe
from blindside.attacks.l2t import LearnedTransforms, policy_gradient, published_operations
from blindside.attacks.mef import GuidedNeighbours
from blindside.attacks.su import SelfUniversality
from blindside.core.classes import imagenet_classes
from blindside.errors import InputError
from blindside.models import Classifier, ModelSpec, load_classifier
from blindside.models.classifier import IMAGENET_STATISTICS
from blindside.models.ensemble import Ensemble
from blindside.models.features import features
from blindside.objectives import Goal
from tests import toys
from tests.attacks.presets import EPS, preset, staged


def test_a_warp_moves_the_centre_and_holds_the_border():
    images = toys.random_images(1, 101)
    warp = Warp(images)
    torch.testing.assert_close(warp(images, torch.zeros(2)), images, atol=1e-4, rtol=0)
    moved = warp(images, torch.tensor([20 / 101, -10 / 101]))
    torch.testing.assert_close(moved[..., 50, 50], images[..., 45, 60], atol=1e-4, rtol=0)
    assert warp.field[0, [0, 0, 50, -1], [0, 50, -1, -1]].abs().max() < 0.02


def test_decowa_makes_each_warp_harder_and_takes_the_gradient_only_there():
    ramp, seen = torch.linspace(0, 1, 32).expand(1, 3, 32, 32), []

    def loss(batch):
        seen.append(batch.detach()[:, 0, 15, 15])
        return batch[:, 0, 15, 15]

    torch.manual_seed(0)
    gradient = ConstrainedWarps(copies=4, rate=0.1).bind(Probe(loss, ramp, chunk=4))(ramp)
    drawn, refined = seen
    # The ramp rises by about 1/2 for a unit of shift, so a step of 0.1 adds 0.1 / 4 to the loss.
    assert (refined - drawn).median().item() == pytest.approx(0.025, abs=0.003)
    assert gradient.sum().item() == pytest.approx(1, abs=0.05)


def test_l2t_has_the_published_operations():
    copies = [operation.copies for operation in published_operations()]
    assert (len(copies), max(copies), sum(copies)) == (98, 15, 571)


def test_l2t_follows_the_gradient_of_probability_times_loss():
    gradient = policy_gradient(torch.zeros(2), torch.tensor([[0, 0], [0, 1]]), torch.tensor([8.0, 3.0]))
    assert gradient.tolist() == pytest.approx([1, -1])


def test_l2t_learns_to_prefer_the_lower_loss_and_forgets_between_batches():
    images, seen = torch.ones(1, 3, 4, 4), []

    def loss(batch):
        seen.append(batch.mean().item())
        return batch.mean((1, 2, 3)) - 1.5

    torch.manual_seed(0)
    sampler = LearnedTransforms([T.Chain([]), T.Admix(1, share=1)], trials=30, length=1, rate=50)
    for _ in range(2):
        gradient = sampler.bind(Probe(loss, images))
        gradient(images), gradient(images)
        assert (set(seen[-60:-30]), set(seen[-30:])) == ({1, 2}, {1})


def test_su_puts_one_perturbation_on_the_image_and_on_a_crop_of_it():
    model, seen = staged(), []
    clean = torch.linspace(0, 1, 32).expand(2, 3, 32, 32)
    adversarial, goal = clean + toys.random_images() / 16, Goal(torch.tensor([2, 2]), targeted=True)
    with model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        loss = SelfUniversality(weight=0.5, probability=0).bind(model, clean, goal)(adversarial)

    whole, local = seen[0].chunk(2)
    crop = local - (adversarial - clean)
    assert torch.equal(whole, adversarial)
    assert crop.std(2).max() < 1e-6
    assert 0.2 < crop.max() - crop.min() < 0.4  # a tenth of the area is about a third of the ramp
    cosine = F.cosine_similarity(*(features(model, one, "layer3").flatten(1) for one in (whole, local)))
    torch.testing.assert_close(loss, -(model(whole) + model(local))[:, 2] / 2 - 0.5 * cosine)


def test_su_resizes_bilinearly_and_back_for_a_config_that_does_not_say():
    assert type(SelfUniversality().transform) is T.ResizePad


def test_s4st_divides_the_logits_by_a_gap_that_takes_no_gradient_and_may_be_zero():
    logits = torch.tensor([[9.0, 5, 1], [2, 2, 0]], requires_grad=True)
    goal = Goal(torch.tensor([2, 2]), targeted=True)
    loss = preset("s4st").objective.bind(nn.Identity(), logits, goal)(logits)
    expected = F.cross_entropy(logits[0] / 4, goal.labels[0])
    own, plain = (torch.autograd.grad(one, logits)[0] for one in (loss.sum(), expected))
    torch.testing.assert_close((loss[0], own[0]), (expected, plain[0]))
    assert own[1].sign().tolist() == [1, 1, -1]


def test_dem_takes_one_loss_on_the_mean_logits_of_five_ever_smaller_copies():
    model, white, goal, seen = staged(), torch.ones(1, 3, 100, 100), Goal(torch.tensor([1]), True), []
    model.register_forward_hook(lambda _, inputs, logits: seen.append((inputs[0].mean().item(), logits)))
    torch.manual_seed(0)
    loss = preset("dem").objective.bind(model, white, goal)
    last = [loss(white) for _ in range(100)][-1]
    areas, logits = zip(*seen, strict=True)
    torch.testing.assert_close(last[0], F.cross_entropy(sum(logits[-5:]) / 5, goal.labels))
    ratios = torch.tensor(areas).view(-1, 5).amin(0) ** -0.5
    assert ratios.tolist() == pytest.approx([1.14, 1.27, 1.4, 1.53, 1.66], abs=0.04)


def test_mef_shifts_each_copy_by_its_own_guide():
    images, seen = torch.zeros(1, 3, 20, 20), []
    slopes = torch.tensor([5.0, -1.0])

    def loss(batch):
        seen.append(batch.detach() / EPS)
        return slopes * batch.sum((1, 2, 3))

    gradient = GuidedNeighbours(copies=2, radius=0).bind(Probe(loss, images, 2, EPS))
    assert [gradient(images).mean().item() for _ in range(3)] == pytest.approx([2, 2, 2])
    shifts = torch.stack(seen).mean((2, 3, 4))
    torch.testing.assert_close(shifts, 0.15 * torch.tensor([[0, 0], [-1, 1], [-0.1, 0.1]]))
    GuidedNeighbours(copies=2).bind(Probe(loss, images, 2, EPS))(images)
    assert [seen[-1].min(), seen[-1].max()] == pytest.approx([-2, 2], abs=0.05)


def test_ops_sends_each_noise_of_its_pool_through_several_chains(monkeypatch):
    assert len(ops.OPERATIONS) == 31
    monkeypatch.setattr(ops, "OPERATIONS", [lambda images: images + 10 * EPS])
    images, seen = torch.zeros(1, 3, 20, 20), []

    def loss(batch):
        seen.append(batch.detach() / EPS)
        return batch.sum((1, 2, 3))

    torch.manual_seed(0)
    gradient = ops.NoisyChains(noises=2, chains=3).bind(Probe(loss, images, 7, EPS))
    for _ in range(50):
        gradient(images)
    copies = torch.stack(seen).flatten(2)
    lengths = (copies / 10).round()
    noises = (copies - 10 * lengths)[:, 1:].unflatten(1, (2, 3))
    assert not copies[:, 0].any()
    assert lengths[:, 1:].unique().tolist() == [2, 3, 4]
    assert noises.std(2).max() < 1e-4
    assert noises.amax(3).round(decimals=1).unique().tolist() == [0.5, 1, 1.5, 2, 2.5, 3]
    assert len(noises[..., :9].sign().flatten(0, 2).unique(dim=0)) == 12


def test_cwa_steps_uphill_and_then_down_each_member_in_turn():
    members, seen = [Classifier(toys.Tint(gain), classes=toys.CLASSES) for gain in (5.0, 1.0)], []
    for number, member in enumerate(members):
        member.register_forward_pre_hook(lambda _, inputs, n=number: seen.append((n, inputs[0][0, 2].mean())))
    grey, goal = torch.full((1, 3, 8, 8), 0.5), Goal(torch.tensor([0]), targeted=True)
    result = preset("cwa", steps=1, random_start=False).perturb(grey, Task(EPS, Ensemble(members), goal))

    assert [number for number, _ in seen] == [0, 1, 0, 1]
    assert [(blue.item() - 0.5) / EPS for _, blue in seen] == pytest.approx([0, 0, -1 / 15, 1], abs=1e-4)
    assert ((result[0, :, 0, 0] - 0.5) * 255).tolist() == pytest.approx([-3.2, -3.2, 3.2], abs=1e-3)


@pytest.mark.parametrize(("wrapper", "prefix"), [("state_dict", "module."), ("model", "")])
def test_mta_loads_as_an_imagenet_resnet18(tmp_path, wrapper, prefix):
    network, images = torchvision.models.resnet18().eval(), toys.random_images()
    state = {prefix + key: value for key, value in network.state_dict().items()}
    torch.save({wrapper: state, "epoch": 3}, tmp_path / "mta.pth")
    model = load_classifier(ModelSpec(f"mta@{tmp_path / 'mta.pth'}", size=32))
    normalised = torchvision.transforms.functional.normalize(images, *IMAGENET_STATISTICS)
    torch.testing.assert_close(model(images), network(normalised), atol=1e-4, rtol=1e-4)
    assert model.classes == imagenet_classes()


@pytest.fixture(scope="module")
def ags(tmp_path_factory):
    """A file with random weights in AGS's layout, and its trunk."""
    trunk = nn.Sequential(*list(torchvision.models.resnet50().children())[:-1]).eval()
    projector = [nn.Linear(2048, 512, bias=False), nn.BatchNorm1d(512), nn.ReLU(), nn.Linear(512, 128)]
    path = tmp_path_factory.mktemp("ags") / "coco_ags_100.pth"
    torch.save(nn.ModuleDict({"f": trunk, "g": nn.Sequential(*projector)}).state_dict(), path)
    return path, trunk


def test_ags_gives_the_features_of_unnormalised_pixels(ags):
    (path, trunk), images = ags, toys.random_images()
    model = load_classifier(ModelSpec(f"ags@{path}", size=32))
    torch.testing.assert_close(features(model, images, "layer2"), trunk[:6](images), atol=1e-3, rtol=1e-3)
    assert model.classes == ()


def test_the_ags_surrogate_serves_ags_and_no_attack_that_needs_classes(ags, images, tmp_path, refused):
    options = {"model.surrogate": {"spec": f"ags@{ags[0]}", "size": 32}, "data.test_limit": 2}
    options |= {"model.attack.steps": 2}
    with refused("needs classes", "attacks/ags"):
        toys.score("mim", images, tmp_path, ["tests.toys.Tint"], options | {"model.labels": "predicted"})
    row, _ = toys.score("ags", images, tmp_path, ["tests.toys.Tint"], options)
    assert (row["attack"], row["surrogate"], row["linf"]) == ("ags", f"ags@{ags[0]}", "16")


@pytest.mark.parametrize("method", ["mta", "ags"])
def test_a_published_surrogate_is_never_unpickled_or_partly_loaded(tmp_path, method):
    torch.save({"state_dict": {}, "args": argparse.Namespace()}, tmp_path / "pickled.pth")
    torch.save({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "part.pth")
    for file, words in {"pickled.pth": "pickled objects", "part.pth": "is missing"}.items():
        with pytest.raises(InputError, match=words):
            load_classifier(f"{method}@{tmp_path / file}")
