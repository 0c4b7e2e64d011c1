"""The attacks that change how the surrogate runs: Logit's larger input, CFM, FTM and BPA."""

import copy

import pytest
import torch
import torchvision
from torch import nn
from torchattack import BPA

from blindside.attacks import transforms as T
from blindside.attacks.gradients import Probe
from blindside.core.pixels import deliver
from blindside.errors import InputError
from blindside.evaluation.measures import measuring
from blindside.models import Classifier
from blindside.models.classifier import Preprocessing
from blindside.models.ensemble import Ensemble
from blindside.models.folding import FoldedConv, fold_batch_norm
from blindside.objectives import FeatureMixup, FeatureSimilarity, Goal, Logit, SmoothBackward, TunedMixup
from blindside.objectives.mixup import clean_outputs
from tests import toys
from tests.attacks.presets import EPS, Staged, preset, staged, task_for


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def input_sides(model):
    sides = []
    model.network.register_forward_pre_hook(lambda _, inputs: sides.append(inputs[0].shape[3]))
    return sides


def resnet():
    return torchvision.models.resnet18(num_classes=3).eval()


@pytest.mark.parametrize("name", ["logit", "su"])
@pytest.mark.parametrize(("size", "expected"), [(None, {40, 44}), ((40, 40), {40, 44}), ((20, 20), {20, 22})])
def test_the_surrogate_gets_the_enlarged_image(name, size, expected):
    model, images = Classifier(Staged(), Preprocessing(size)).freeze(), toys.random_images(2, 40)
    task, sides = task_for(model, images, targeted=True), input_sides(model)
    preset(name, steps=30)(images, task)
    assert (set(sides), len(sides), model.preprocessing.size) == (expected, 30, size)


@pytest.mark.parametrize("size", [None, (32, 32)])
def test_a_member_of_one_size_gets_the_enlarged_image_resized_back(size):
    fixed = Classifier(nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 3)), Preprocessing(size))
    model, images = Ensemble([staged(), fixed.align(toys.CLASSES, 32)]).freeze(), toys.random_images()
    task, sides = task_for(model, images), [input_sides(member) for member in model.members]
    with measuring(model, images.device) as cost:
        preset("logit", steps=30)(images, task)
    assert ([set(one) for one in sides], cost().passes) == ([{32, 35}, {32}], 30 * 2 * 2)


def test_copies_of_several_sizes_share_a_step():
    images, chain = toys.random_images(), T.Chain([T.Scale(8), T.NearestResizePad(probability=0.5)])
    gradients = []
    for chunk in (1, 100):
        torch.manual_seed(0)
        gradients.append(
            chain.bind(Probe(lambda batch: batch.square().sum((1, 2, 3)), images, chunk))(images)
        )
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("objective", [FeatureSimilarity(), FeatureMixup(), TunedMixup()])
def test_an_objective_that_compares_positions_refuses_enlarged_copies(objective):
    attack, images = preset("logit", steps=30), toys.random_images()
    attack.objective = objective
    with pytest.raises(InputError, match="cannot take enlarged copies"):
        attack(images, task_for(staged(), images))


@pytest.mark.parametrize(("side", "first"), [(224, "layer1.0.conv1"), (299, "layer2.0.conv1")])
def test_cfm_mixes_the_classifier_and_the_convolutions_of_a_quarter_of_the_width(side, first):
    model = Classifier(resnet(), Preprocessing((side, side)))
    stored = clean_outputs(model, toys.random_images(1))
    names = [name for name, layer in model.network.named_modules() if layer in stored]
    assert (names[0], names[-1], len(names)) == (first, "fc", 20 if side == 224 else 16)


def test_cfm_mixes_each_channel_with_its_own_share_of_one_clean_image():
    model, seen = Classifier(nn.Sequential(nn.Flatten(), nn.Linear(3, 500, bias=False))).freeze(), []
    model.network[1].weight.fill_(1 / 3)
    model.register_forward_hook(lambda *call: seen.append(call[2]))
    clean = torch.tensor([1.0, 10, 100]).view(3, 1, 1, 1).expand(3, 3, 1, 1)
    loss = preset("cfm").objective.bind(model, clean, Goal(torch.zeros(3, dtype=int)))
    for _ in range(500):
        loss(0 * clean)

    mixed = torch.stack([output for output in seen[1:] if output.any()])
    partners = 10 ** mixed.amax(2).log10().round()
    shares = mixed / partners[..., None]
    assert len(mixed) == pytest.approx(50, abs=15)
    assert partners.sort().values.unique(dim=0).tolist() == [[1, 10, 100]]
    assert len(partners.unique(dim=0)) == 6
    assert [shares.min(), shares.mean(), shares.max()] == pytest.approx([0, 0.375, 0.75], abs=0.01)


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-4), (torch.float16, 0.02)])
def test_ftm_steps_its_offset_against_the_attack_by_the_true_gradient(dtype, tolerance, copies):
    model, seen = Classifier(nn.Sequential(nn.Flatten(), nn.Linear(3, 4))).freeze(), []
    images, goal = toys.random_images(2, 1), Goal(torch.tensor([0, 1]), targeted=True)
    plain = model(images)
    model.register_forward_hook(lambda *call: seen.append(call[2].detach()))
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        loss = TunedMixup(Logit(), probability=1, share=0, length=0.5).bind(model, images, goal)
        for _ in range(3):
            Probe(loss, images, chunk=4)(images, copies=copies)

    lowered = plain - 0.5 * plain.norm(dim=1, keepdim=True) * torch.eye(4)[:2]
    for output, expected in zip(seen[1:], (plain, lowered, lowered), strict=True):
        torch.testing.assert_close(output, expected.repeat(copies, 1), atol=tolerance, rtol=0)


def test_ftm_keeps_adding_an_offset_in_the_passes_where_its_layer_does_not_mix():
    model, images = staged(), toys.random_images()
    goal, objective = task_for(model, images).goal, TunedMixup(Logit(), probability=1, share=0)
    probe, plain = Probe(objective.bind(model, images, goal), images), Logit().bind(model, images, goal)
    probe(images)
    objective.probability = 0
    assert probe(images)[0] == probe(images)[0] > plain(images).mean()


@pytest.mark.parametrize("targeted", [False, True])
def test_bpa_matches_torchattack(targeted):
    model, images = Classifier(resnet()).freeze(), toys.random_images(2, 48)
    task = task_for(model, images, targeted)
    peer = BPA(copy.deepcopy(model.network), lambda pixels: pixels, images.device, "resnet18", EPS, steps=1)
    peer.targeted = targeted
    theirs = deliver(peer(images, task.goal.labels).detach(), images, EPS)
    same = {name: preset(name, steps=1, step_size=1)(images, task) == theirs for name in ("bpa", "mim")}
    assert same["bpa"].float().mean() > 0.999
    assert same["mim"].float().mean() < 0.9


def test_bpa_keeps_the_loss_and_treats_each_member_as_it_would_alone():
    members, images = [Classifier(resnet()).freeze() for _ in range(2)], toys.random_images()
    members[1].network.maxpool.ceil_mode = True
    model, goal = Ensemble(members), Goal(torch.tensor([0, 1]))
    (loss, together), *alone = (
        Probe(SmoothBackward(Logit()).bind(one, images, goal), images)(images) for one in (model, *members)
    )
    torch.testing.assert_close(loss, Logit().bind(model, images, goal)(images).mean())
    torch.testing.assert_close(together, (alone[0][1] + alone[1][1]) / 2)


@pytest.mark.parametrize("name", ["logit", "cfm", "ftm", "bpa"])
def test_folding_batch_norm_changes_no_step(name):
    plain, images = Classifier(resnet()).freeze(), toys.random_images()
    for layer in plain.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1), layer.running_var.uniform_(0.5, 2)
    folded = copy.deepcopy(plain)
    fold_batch_norm(folded.network, (32, 32))
    one, other = (preset(name, steps=3)(images, task_for(model, images)) for model in (plain, folded))
    assert isinstance(folded.network.conv1, FoldedConv)
    assert (one == other).float().mean() > 0.99
