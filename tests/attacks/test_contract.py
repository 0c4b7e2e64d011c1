"""What every packaged iterative attack promises, in Python and through the real command."""

import copy

import pytest
import torch

from blindside.models import load_classifier
from blindside.models.ensemble import Ensemble
from blindside.objectives import CalibratedEntropy, CrossEntropy
from tests import toys
from tests.attacks.presets import CASES, DEVICES, NAMES, preset, quick, staged, surrogate_for, task_for

STAGED = "tests.attacks.presets.Staged"


def hooks(model):
    return [
        (dict(module._forward_hooks), dict(module._forward_pre_hooks), dict(module._backward_hooks))
        for module in model.modules()
    ]


def mean_loss(attack, task, clean, images):
    torch.manual_seed(0)  # some objectives are random
    objective = getattr(attack, "objective", CrossEntropy())
    if isinstance(objective, CalibratedEntropy):  # its gradient holds the scale fixed, so its value may rise
        objective = CrossEntropy()
    return objective.bind(task.surrogate, clean, task.goal)(images).mean().item()


def test_every_baseline_is_packaged():
    expected = "mim ti-mim si-mim dim ti-dim si-dim logit su sia bsr decowa l2t cwa ilpd mta ags pgd"
    expected += " rdi cfm ftm s4st dem bpa mef ops blindside"
    assert set(expected.split()) <= set(NAMES)


@pytest.mark.parametrize(("name", "targeted"), CASES)
def test_contract(name, targeted):
    attack, model = quick(name, steps=3, step_size=0.4), surrogate_for(name)
    images = toys.random_images(3)[..., :21, :30]
    task = task_for(model, images, targeted, eps=8 / 255)
    clean, state, before = images.clone(), copy.deepcopy(model.state_dict()), hooks(model)

    with torch.no_grad():
        adversarial = attack(images, task)

    assert attack.name == name
    assert ((adversarial - images) * 255).abs().max().item() == pytest.approx(8, abs=1e-3)
    assert torch.equal(adversarial, attack(images, task))
    assert torch.equal(images, clean)
    # The same change with its pixels out of place is the control: it is as large, and aims at nothing.
    misplaced = (images + (adversarial - images).roll((1, 7, 7), (1, 2, 3))).clamp(0, 1)
    attacked, *controls = (mean_loss(attack, task, images, one) for one in (adversarial, images, misplaced))
    assert attacked < min(controls)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert hooks(model) == before
    assert all(parameter.grad is None for parameter in model.parameters())
    assert not any(module.training for module in model.modules())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", NAMES)
def test_mixed_precision_takes_the_same_step_on_an_ensemble(name, dtype, device):
    attack, model = quick(name, steps=1, step_size=1), Ensemble([staged(0), staged(1)]).freeze().to(device)
    images = toys.random_images(1, 16).to(device)
    task = task_for(model, images, targeted=name == "su")
    exact = attack(images, task)
    with torch.autocast(device, dtype):
        mixed = attack(images, task)
    assert (exact != images).float().mean() > 0.9
    assert (mixed == exact).float().mean() > 0.75


@pytest.mark.parametrize("name", ["su", "ilpd", "ags"])
@pytest.mark.parametrize("family", ["resnet", "vit"])
def test_mid_layer_attacks_find_their_layer_in_clip(clips, name, family):
    model, images = load_classifier(clips[family], toys.CLASSES), toys.random_images()
    attack, task = preset(name, steps=4, step_size=0.25), task_for(model, images, name == "su")
    assert mean_loss(attack, task, images, attack(images, task)) < mean_loss(attack, task, images, images)


# Passes of the surrogate for each image, in two steps. L2T's depend on its draws.
PASSES = {
    "si-mim": 10,
    "si-dim": 10,
    "su": 4,
    "sia": 40,
    "bsr": 40,
    "decowa": 80,
    "cwa": 8,
    "ilpd": 4,
    "ags": 4,
    "cfm": 3,
    "ftm": 3,
    "dem": 10,
    "mef": 40,
    "ops": 1802,
}


@pytest.mark.parametrize("name", NAMES)
def test_the_command_runs_each_config(name, images, tmp_path):
    options = {"model.attack.steps": 2, "data.test_limit": 3, "data.batch_size": 2}
    options["model.surrogate"] = [STAGED, STAGED] if name == "cwa" else STAGED
    options |= {"model.targets": ["red"]} if name == "su" else {}
    row, _ = toys.score(name, images, tmp_path, ["tests.toys.Tint"], options)
    assert (row["attack"], row["white_box"]) == (name, "false")
    assert 0 < int(row["linf"]) <= 16
    passes = float(row["surrogate_passes"])
    assert passes > 6 if name == "l2t" else passes == PASSES.get(name, 2)


def test_pgd_attacks_each_victim_itself(images, tmp_path):
    rows = toys.score("pgd", images, tmp_path, ["tests.toys.Tint"] * 2)
    assert [(row["white_box"], row["accuracy_drop"]) for row in rows[:2]] == [("true", "100.0")] * 2
    assert [row["surrogate"] for row in rows[:2]] == [row["victim"] for row in rows[:2]]


def test_a_later_attack_config_takes_nothing_from_an_earlier_one(images, tmp_path):
    options = {"model.surrogate": "tests.toys.Tint", "data.test_limit": 2}
    _, row, _ = toys.score("si-dim attacks/mim", images, tmp_path, ["tests.toys.Tint"], options)
    assert (row["attack"], row["surrogate_passes"]) == ("mim", "10.0")


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("su", {}, "add --model.targets"),
        ("ags", {"model.targets": ["red"]}, "cannot aim"),
        ("cwa", {}, "needs an ensemble"),
        ("mim", {"model.attack.steps": 0}, "steps must be at least 1"),
        ("mim", {"model.attack.step_size": 16}, "share of the budget"),
        ("mim", {"model.attack.chunk": 0}, "chunk must be"),
        ("bsr", {"model.attack.transform.copies": 0}, "at least 1 copy"),
        ("ti-mim", {"model.attack.smoothing.size": 4}, "must be odd"),
        ("ilpd", {"model.attack.objective.layer": "layer9"}, "its layers: layer1, relu1, layer2"),
        ("ilpd", {"model.attack.objective.layer": ["layer1", "layer2"]}, "2 layers are named for the 1"),
        ("ilpd", {"model.surrogate": "tests.toys.Tint"}, "no default layer"),
        ("cfm", {"model.surrogate": "tests.toys.Tint"}, "needs Conv2d or Linear layers"),
        ("cfm", {"model.attack.objective.share": 2}, "share must be in"),
        ("ftm", {"model.attack.objective.length": -1}, "length must be"),
        ("bpa", {"model.surrogate": "tests.toys.Tint"}, "BPA changes ReLU and MaxPool2d layers"),
        ("bpa", {"model.attack.objective.layer": "layer9"}, "has no layer layer9"),
        ("dem", {"model.attack.objective.ratios": [0.5]}, "ratio must be at least 1"),
        ("mef", {"model.attack.transform.copies": 0}, "at least 1 copy"),
        ("ops", {"model.attack.transform.chains": 0}, "chains must be at least 1"),
        ("blindside", {"model.attack.last_step_size": 0}, "last_step_size is a share"),
        ("blindside", {"model.attack.overshoot": -1}, "overshoot must be"),
        ("blindside", {"model.attack.smoothing.grey": 2}, "grey must be"),
        ("mta", {"model.surrogate": "mta"}, "mta@FILE"),
        ("mta", {"model.surrogate": "mta@absent.pth"}, "not found: absent.pth"),
    ],
)
def test_bad_settings_get_one_line(name, options, words, images, tmp_path, refused):
    with refused(words):
        toys.score(name, images, tmp_path, ["tests.toys.Tint"], {"model.surrogate": STAGED} | options)
    assert not list(tmp_path.iterdir())
