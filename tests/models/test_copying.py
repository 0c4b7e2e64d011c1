"""`load_classifier` works on a copy of the caller's module."""

import threading
import warnings

import lightning
import pytest
import torch
from torch import nn

from blindside.models import Classifier, load_classifier
from blindside.models.copying import independent_copy
from blindside.models.generators import CGNC, Targets
from tests import toys


def plain():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(4, 3))


def old_weight_norm():
    network = plain()
    with warnings.catch_warnings(action="ignore"):
        nn.utils.weight_norm(network[0])
    return network


def parametrized():
    network = plain()
    nn.utils.parametrizations.spectral_norm(network[0])
    return network


def locked():
    network = plain()
    network.guards = {"locks": [threading.Lock()]}
    return network


def compiled_forward():
    network = plain()
    network.forward = torch.compile(network.forward, backend="eager")
    return network


class Closures(nn.Module):
    """`copy.deepcopy` accepts it, but that copy runs the original's layers and never sees its features."""

    def __init__(self):
        super().__init__()
        self.body, self.features = plain(), []
        self.run = lambda images: self.body(images)
        self.body.register_forward_hook(lambda *call, seen=self.features: seen.append(call[2]))

    def forward(self, images):
        self.run(images)
        return self.features.pop()


def scripted(convert):
    with warnings.catch_warnings(action="ignore"):
        return convert(plain())


MODULES = {
    "plain": plain,
    "old weight_norm": old_weight_norm,
    "parametrized": parametrized,
    "lock": locked,
    "closures": Closures,
    "script": lambda: scripted(torch.jit.script),
    "trace": lambda: scripted(lambda network: torch.jit.trace(network.eval(), toys.random_images())),
    "fx": lambda: torch.fx.symbolic_trace(plain()),
    "compile": lambda: torch.compile(plain(), backend="eager"),
    "compiled forward": compiled_forward,
}


def state(module):
    tensors = [*module.parameters(), *module.buffers()]
    return (
        [layer.training for layer in module.modules()],
        [(one.tolist(), one.dtype, one.stride(), one.requires_grad) for one in tensors],
        [None if one.grad is None else one.grad.tolist() for one in module.parameters()],
    )


def use(classifier):
    """All that an evaluation may do to it. A change of type stands in for a change of device."""
    classifier.align(toys.CLASSES, 32).align(toys.CLASSES[::-1], 32).train()
    classifier(toys.random_images().requires_grad_()).sum().backward()
    classifier.to(torch.float64, memory_format=torch.channels_last)
    for tensor in classifier.state_dict().values():
        tensor.zero_()


@pytest.mark.parametrize("kind", MODULES)
def test_the_callers_module_is_left_as_it_was(kind):
    module, images = MODULES[kind](), toys.random_images()
    module(images).sum().backward()
    before = state(module)
    with torch.inference_mode():  # as under `trainer.test`
        classifier = load_classifier(module)
    logits, identity = classifier(images), (classifier.spec, classifier.hash, classifier.code)
    use(classifier)

    assert state(module) == before
    uncopied = Classifier(module).eval()
    torch.testing.assert_close(logits, uncopied(images))
    assert identity == (uncopied.spec, uncopied.hash, uncopied.code)


@pytest.mark.parametrize("kind", ["folded", ".pt2", ".onnx", "ensemble"])
def test_a_classifier_is_copied_with_all_that_it_knows(kind, victim, tmp_path):
    file, network, images = tmp_path / f"model{kind}", plain().eval(), toys.random_images()
    if kind == ".pt2":
        torch.export.save(torch.export.export(network, (images,)), file)
    elif kind == ".onnx":
        torch.onnx.export(network, (images,), file, verbose=False)
    source = {"folded": victim, "ensemble": [victim, network]}.get(kind, file)
    original = load_classifier(source, fold=True).align(toys.CLASSES, 32).align(["red", "blue"], 32)
    logits, before = original(images), state(original)

    copied = load_classifier([original])
    for name in ("spec", "classes", "preprocessing", "provenance", "hash", "code"):
        assert getattr(copied, name) == getattr(original, name)
    assert torch.equal(copied(images), logits)
    if kind == ".onnx":
        copied.align(toys.CLASSES, 32)
    else:
        use(copied)

    assert (state(original), original.classes) == (before, ("red", "blue", "green"))
    assert torch.equal(original(images), logits)


def test_a_copied_export_moves_to_another_device_alone(tmp_path):
    network, images = plain().eval(), toys.random_images()
    torch.export.save(torch.export.export(network, (images,)), tmp_path / "model.pt2")
    original = load_classifier(tmp_path / "model.pt2")
    assert load_classifier(original).to("meta")(images.to("meta")).is_meta
    torch.testing.assert_close(original(images), network(images))


def test_tied_weights_stay_tied_and_the_trainer_stays_behind():
    module = lightning.LightningModule()
    module.first, module.second = nn.Linear(2, 2), nn.Linear(2, 2)
    module.second.weight, module.trainer = module.first.weight, lightning.Trainer(logger=False)
    copied = independent_copy(module)
    assert copied.first.weight is copied.second.weight is not module.first.weight
    assert copied._trainer is None


def test_a_generator_is_copied_with_its_targets():
    generator = CGNC(width=4, depth=1, embedding_dim=8)
    generator.aim(Targets(toys.CLASSES, (2, 0)), torch.randn(2, 8))
    copied, inputs = independent_copy(generator).eval(), (toys.random_images(), torch.tensor([0, 2]))
    assert generator.training
    assert (copied.settings, copied.targets) == (generator.settings, generator.targets)
    assert torch.equal(copied(*inputs), generator.eval()(*inputs))
