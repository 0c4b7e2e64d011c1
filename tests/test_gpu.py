"""Mixed precision and compilation on CUDA, and its agreement with the CPU."""

import copy
import signal

import pytest
import torch
from lightning import Callback
from safetensors.torch import load_file
from torch.nn import functional as F

from blindside.core.precision import autocast, float32
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.generators import CGNC, GAP, ResNet, Targets, TextureTint, UNet
from blindside.models.probe import probe
from blindside.models.speedups import speed_up
from blindside.runner.lightning_cli import run
from tests import toys

DEVICE = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
MIXED = ["bf16-mixed", "16-mixed"]
RECORDED = ["victim", "mfclip-margin", "mfclip-generator", "cgnc", "blindside-targeted"]
ONE_HOT_CGNC = toys.TINY_CGNC | {"model.network.condition": "one-hot", "model.network.dropout": 0}


@pytest.fixture
def replays(monkeypatch):
    """Grows by one with each replay of a CUDA graph."""
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    return replays


@pytest.mark.parametrize("precision", ["32-true", *MIXED])
@pytest.mark.parametrize("kind", [CGNC, UNet, ResNet, GAP, TextureTint])
def test_each_generator_has_the_cpus_output_and_gradient(kind, precision):
    torch.manual_seed(0)
    generator, images, targets = kind().eval(), toys.random_images(size=64), None
    if generator.condition:
        generator.aim(Targets(toys.CLASSES, (0,)), F.normalize(torch.randn(1, generator.embedding_dim)))
        targets = torch.zeros(2).long()

    def run(device, precision):
        network = speed_up(copy.deepcopy(generator)).to(device)
        with float32(device):
            with autocast(device, precision):
                output = network(images.to(device), None if targets is None else targets.to(device))
            (output * images.to(device)).sum().backward()
        gradients = [weight.grad.flatten() for weight in network.parameters() if weight.grad is not None]
        return output.flatten().cpu().double(), torch.cat(gradients).cpu().double()

    for ours, expected in zip(run(DEVICE, precision), run("cpu", "32-true"), strict=True):
        assert (ours - expected).norm() / expected.norm() < (0.01 if precision == "32-true" else 0.25)


@pytest.mark.parametrize("precision", MIXED)
@pytest.mark.parametrize(
    "recipe", ["mfclip-generator", "cgnc", "small/blindside-untargeted", "small/blindside-targeted"]
)
def test_each_recipe_beats_noise_in_mixed_precision(recipe, precision, images, clips, tmp_path):
    trainer = {"trainer.accelerator": DEVICE, "trainer.precision": precision, "trainer.deterministic": False}
    common = trainer | {"data.train_split": "train", "data.augment": False, "trainer.max_epochs": 15}
    learners = {
        "mfclip-margin": {"model.surrogate": clips["vit"]},
        "victim": {"model.architecture": "timm:test_resnet", "model.optimizer.lr": 0.03},
    }
    surrogates = [toys.fit(name, images, tmp_path / name, common | own) for name, own in learners.items()]
    options = {
        "mfclip-generator": toys.TINY_UNET | {"model.optimizer.lr": 0.003},
        "cgnc": ONE_HOT_CGNC | {"model.optimizer.lr": 0.003, "model.network.gain": 0.1},
    }.get(recipe, {}) | {"model.surrogate": surrogates}
    file = toys.fit(recipe, images, tmp_path / "fit", common | options)
    rows = toys.score("generator", images, tmp_path / "test", surrogates, trainer | {"model.generator": file})

    rate = "targeted_success" if rows[0]["target"] else "fooling_rate"
    assert toys.lead_over_noise(rows, rate) > (15 if recipe == "cgnc" else 30)  # CGNC may miss a target


def test_scores_do_not_depend_on_the_device(images, victim, surrogate, unet, tmp_path):
    def scores(device):
        options = {"model.generator": unet, "trainer.accelerator": device}
        rows = toys.score("generator", images, tmp_path / device, [victim, surrogate], options)
        return [(row["attack"], row["clean_accuracy"], row["fooling_rate"]) for row in rows]

    assert scores(DEVICE) == scores("cpu")


def test_a_model_that_needs_the_cpu_is_told_how_to_get_it():
    class Shifted(toys.Tint):
        def forward(self, images):
            return super().forward(images - torch.ones(3, 1, 1))

    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES"):
        probe(Classifier(Shifted()).to(DEVICE), toys.SIZE)


@pytest.mark.parametrize("precision", ["32-true", *MIXED])
@pytest.mark.parametrize(
    ("recipe", "is_recorded"),
    [*((recipe, True) for recipe in RECORDED), ("bia-rn", False)],
)
def test_replayed_steps_are_the_plain_ones(
    recipe, is_recorded, precision, images, victim, clips, replays, tmp_path, monkeypatch
):
    """With dropout, views, validation and accumulation, but no compiling, which changes the draws."""
    monkeypatch.setattr("blindside.training.compiling.worth_compiling", lambda network: [])
    options = {
        "victim": {"model.architecture": "timm:test_resnet"},
        "mfclip-margin": {"model.surrogate": clips["resnet"]},
        "cgnc": ONE_HOT_CGNC | {"model.surrogate": victim, "model.network.dropout": 0.5},
    }.get(recipe, toys.TINY_UNET | {"model.surrogate": victim}) | {
        "model.optimizer": {"class_path": "torch.optim.SGD"},
        "data.train_split": "train",
        "trainer.accelerator": DEVICE,
        "trainer.precision": precision,
        "trainer.deterministic": "warn",
        "trainer.max_epochs": 2,
        "trainer.max_steps": -1,
        "trainer.accumulate_grad_batches": 2,
    }

    def weights(lr, compiled):
        settings = options | {"model.optimizer.lr": lr, "model.compile": compiled}
        tensors = load_file(toys.fit(recipe, images, tmp_path / f"{lr}-{compiled}", settings))
        return torch.cat([tensors[name].flatten().double() for name in sorted(tensors)])

    start, plain = weights(0, False), weights(0.01, False)
    assert (weights(0.01, True) - plain).norm() < 0.1 * (plain - start).norm()
    assert len(replays) == (12 if is_recorded else 0)


@pytest.mark.parametrize("recipe", ["cgnc", "small/blindside-untargeted", "small/blindside-targeted"])
def test_a_compiled_step_goes_the_same_way(recipe, images, victim, surrogate, replays, tmp_path):
    options = (ONE_HOT_CGNC if recipe == "cgnc" else {}) | {
        "model.surrogate": [victim, surrogate],
        "model.optimizer": {"class_path": "torch.optim.SGD"},
        "data.val_limit": 0,
        "trainer.accelerator": DEVICE,
        "trainer.max_steps": 1,
    }

    def weights(lr, compiled):
        settings = options | {"model.optimizer.lr": lr, "model.compile": compiled}
        tensors = load_file(toys.fit(recipe, images, tmp_path / f"{lr}-{compiled}", settings))
        return torch.cat([tensor.flatten().double() for _, tensor in sorted(tensors.items())])

    start = weights(0, False)
    assert F.cosine_similarity(weights(0.1, True) - start, weights(0.1, False) - start, 0) > 0.98
    assert len(replays) == 1


def test_a_compiled_and_replayed_fit_resumes_exactly(images, victim, replays, tmp_path):
    class Interrupt(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 3:
                signal.raise_signal(signal.SIGUSR1)

    options = ONE_HOT_CGNC | {"model.surrogate": victim, "model.network.dropout": 0.5, "model.compile": True}
    options |= {"trainer.accelerator": DEVICE, "trainer.deterministic": "warn", "trainer.max_epochs": 2}
    whole = toys.fit("cgnc", images, tmp_path / "whole", options)
    with pytest.raises(SystemExit):
        run(toys.arguments("fit", "recipes/cgnc", images, tmp_path / "parts", options), Interrupt())
    assert len(replays) == 12 + 4
    assert toys.weights_hash(toys.fit("cgnc", images, tmp_path / "parts", options)) == toys.weights_hash(
        whole
    )
    assert len(replays) == 12 + 12
