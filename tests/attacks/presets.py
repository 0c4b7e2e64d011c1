"""The packaged iterative attacks, built from their YAML, and a small surrogate that suits them all."""

from collections import OrderedDict

import pytest
import torch
import yaml
from jsonargparse import ArgumentParser
from torch import nn

from blindside import configs
from blindside.attacks import Attack, Task
from blindside.models import Classifier
from blindside.models.ensemble import Ensemble
from blindside.objectives import Goal

EPS = 16 / 255
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]
NAMES = [
    name.removeprefix("attacks/")
    for name in configs.names()
    if name.startswith("attacks/")
    and name not in ("attacks/files", "attacks/generator", "attacks/noise")
    and not name.startswith("attacks/audit/")  # tests/audit holds them equal to two of the others
]
# Each attack with each kind of goal that it takes.
CASES = [
    (name, targeted)
    for name in NAMES
    for targeted in (False, True)
    if (name, targeted) not in (("su", False), ("ags", True))
]


def preset(name, **settings):
    attack = yaml.safe_load(configs.locate(f"attacks/{name}").read_text())["model"]["attack"]
    attack["init_args"] |= settings
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--attack", type=Attack)
    return parser.instantiate(parser.parse_object({"attack": attack})).attack


def quick(name, **settings):
    """The preset, but OPS takes 10 copies a step and not 901, and a given `step_size` does not shorten."""
    if name == "blindside" and "step_size" in settings:
        settings["last_step_size"] = None
    attack = preset(name, **settings)
    if name == "ops":
        attack.transform.noises = attack.transform.chains = 3
    return attack


class Staged(nn.Sequential):
    """A random CNN for three classes, with a ResNet's layer names, BatchNorm and in-place ReLUs."""

    def __init__(self, seed: int = 0):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            layers = OrderedDict()
            for number, inputs in enumerate((3, 8, 8), 1):
                layers[f"layer{number}"] = nn.Sequential(nn.Conv2d(inputs, 8, 3, 2, 1), nn.BatchNorm2d(8))
                layers[f"relu{number}"] = nn.ReLU(inplace=True)
                nn.init.kaiming_normal_(layers[f"layer{number}"][0].weight)
            layers["head"] = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3))
        super().__init__(layers)


def staged(seed=0):
    return Classifier(Staged(seed), classes=("blue", "green", "red")).freeze()


def surrogate_for(name):
    return Ensemble([staged(0), staged(1)]).freeze() if name == "cwa" else staged()


def task_for(model, images, targeted=False, seed=0, eps=EPS):
    """Away from each image's prediction, or towards its least likely class."""
    logits = model(images)
    return Task(eps, model, Goal(logits.argmin(1) if targeted else logits.argmax(1), targeted), [seed])
