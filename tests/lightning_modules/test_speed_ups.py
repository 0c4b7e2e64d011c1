"""Faster ways to take a training step give the step that the plain way gives."""

import copy
import shutil
from functools import partial

import pytest
import torch
import torchvision
from safetensors.torch import load_file

from blindside.models.generators import UNet
from blindside.models.speedups import speed_up
from blindside.training.backward import settled
from blindside.training.schedule import prefer_fused
from tests import toys


@pytest.mark.parametrize("scale", [1.0, 65536.0])
def test_a_settled_term_has_the_value_and_gradient_of_the_plain_one(scale):
    weights = [torch.randn(3, requires_grad=True) for _ in range(3)]

    def total(settle):
        first = settle((weights[0] * weights[1]).sin().sum())
        return 3 * (first + (weights[1] * weights[2]).sum())

    early, plain = total(lambda loss: settled(loss, weights, torch.tensor(scale))), total(lambda loss: loss)
    assert early == plain
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (early, plain)))


def test_views_differentiated_in_turn_train_the_same_generator(images, victim, tmp_path, monkeypatch):
    options = toys.TINY_CGNC | {"model.surrogate": victim, "model.network.condition": "one-hot"}
    options |= {"model.optimizer": {"class_path": "torch.optim.SGD", "init_args": {"lr": 0.1}}}
    options |= {"trainer.max_steps": 2, "trainer.accumulate_grad_batches": 2}
    options["trainer.accelerator"] = "cpu"  # a GPU convolves in TF32, which is coarser than this comparison
    ours = toys.fit("cgnc", images, tmp_path / "ours", options)
    monkeypatch.setattr("blindside.lightning_modules.generator.settled", lambda loss, *_: loss)
    plain = toys.fit("cgnc", images, tmp_path / "plain", options)
    torch.testing.assert_close(load_file(ours), load_file(plain))


def test_fused_adam_steps_like_the_plain_one_on_channels_last_weights():
    torch.manual_seed(0)
    networks = [speed_up(UNet(4, 1))]
    networks.append(copy.deepcopy(networks[0]))
    optimizers = [torch.optim.AdamW(network.parameters(), eps=1e-3) for network in networks]
    prefer_fused(optimizers[0])
    assert [one.param_groups[0]["fused"] for one in optimizers] == [True, None]
    for network, optimizer in [*zip(networks, optimizers, strict=True)] * 2:
        optimizer.zero_grad()
        network.perturb(toys.random_images(), 1, None).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(networks[0].state_dict(), networks[1].state_dict())


@pytest.mark.parametrize(
    "objective",
    [
        "Softened",
        {"class_path": "blindside.objectives.generative.BIA", "init_args": {"layer": "layer1.1.conv1"}},
    ],
    ids=["changed slopes", "a hook inside a block"],
)
def test_traced_blocks_take_the_plain_step(objective, images, tmp_path, monkeypatch):
    """Traced as for the compiler, but with no C++ to build."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    torch.manual_seed(0)
    torch.save(torchvision.models.resnet18(num_classes=3).state_dict(), tmp_path / "resnet.pt")
    options = {"model.network.width": 4, "model.network.depth": 1, "model.network.gain": 0.05}
    options["model.surrogate"] = {"spec": f"torchvision:resnet18@{tmp_path / 'resnet.pt'}", "size": toys.SIZE}
    options["model.objective"] = (
        objective if isinstance(objective, dict) else f"blindside.objectives.{objective}"
    )
    options["model.optimizer"] = {"class_path": "torch.optim.SGD", "init_args": {"lr": 1}}
    options |= {"trainer.max_steps": 1, "trainer.accelerator": "cpu", "data.val_limit": 0}
    plain = toys.fit("mfclip-generator", images, tmp_path / "plain", options)
    assert not graphs
    traced = toys.fit("mfclip-generator", images, tmp_path / "traced", options | {"model.compile": True})
    assert graphs
    torch.testing.assert_close(load_file(traced), load_file(plain), atol=1e-4, rtol=1e-3)


@pytest.mark.weights  # left out of the quick run with them, as compiling takes minutes
@pytest.mark.skipif(not shutil.which("c++"), reason="torch.compile needs a C++ compiler")
@pytest.mark.parametrize("objective", ["CrossEntropy", "Softened"])
def test_a_compiled_run_trains_the_same_generator(objective, images, victim, tmp_path):
    options = toys.TINY_CGNC | {"model.surrogate": victim, "model.network.condition": "one-hot"}
    options |= {"model.objective": f"blindside.objectives.{objective}"}
    options |= {"model.optimizer": {"class_path": "torch.optim.SGD", "init_args": {"lr": 0.01}}}
    options |= {"trainer.max_steps": 2, "model.network.dropout": 0, "data.val_limit": 0}
    files = [
        toys.fit("cgnc", images, tmp_path / str(on), options | {"model.compile": on}) for on in (True, False)
    ]
    torch.testing.assert_close(*map(load_file, files), atol=1e-3, rtol=1e-3)
