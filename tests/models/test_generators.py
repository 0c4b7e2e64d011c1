import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from blindside.core.classes import imagenet_classes
from blindside.errors import InputError
from blindside.models.generators import CGNC, Targets, TextureTint, UNet
from blindside.models.generators.cgnc import AttentionBlock, FusionStage
from blindside.models.generators.released import read_released
from blindside.models.generators.targets import aim, choose_targets
from blindside.models.generators.unet import LinearAttention
from blindside.models.speedups import BiasFusionStage, speed_up
from tests import released, toys

OUTPUTS = json.loads((Path(__file__).parent / "cgnc_outputs.json").read_text())


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def tiny_cgnc(**settings):
    torch.manual_seed(0)
    generator = CGNC(**{"width": 4, "depth": 2, "embedding_dim": 8} | settings)
    generator.aim(Targets(toys.CLASSES, (2, 0)), torch.randn(2, 8))
    return generator


def assert_same_outputs_and_gradients(fast, plain, inputs):
    torch.testing.assert_close(fast, plain)
    weights = torch.randn_like(fast)
    for ours, theirs in zip(
        *(torch.autograd.grad(one, inputs, weights) for one in (fast, plain)), strict=True
    ):
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("case", OUTPUTS, ids=lambda case: str(case["size"]))
@pytest.mark.parametrize("fast", [False, True])
def test_cgnc_matches_the_released_network(case, fast, tmp_path):
    random = np.random.RandomState(case["seed"])
    torch.save(released.fill(released.CGNC_SHAPES, random), tmp_path / "released.pth")
    image = torch.tensor(random.randint(0, 256, (1, 3, case["size"], case["size"])) / 255).float()
    generator = read_released(tmp_path / "released.pth", "cgnc")
    if fast:
        speed_up(generator)
    generator.aim(
        Targets(("a",), (0,)), torch.tensor(released.unit(random.standard_normal((1, 512)))).float()
    )

    with torch.no_grad():
        levels = 255 * generator(image, torch.tensor([0]))[0]

    assert levels.abs().mean().item() == pytest.approx(case["mean_abs"], abs=0.01)
    for channel, row, column, expected in case["points"]:
        assert levels[channel, row, column].item() == pytest.approx(expected, abs=0.01)


def test_the_default_networks_are_the_papers():
    assert count(UNet()) == 1_768_547
    inert = ("alf_layer", "attn2.to_q", "attn2.to_k", "0.norm2")
    left_out = sum(
        math.prod(shape) for key, shape in released.CGNC_SHAPES.items() if any(map(key.count, inert))
    )
    assert count(CGNC()) + left_out == 11_111_582


@pytest.mark.parametrize("fast", [False, True])
def test_linear_attention_equals_its_definition(fast):
    torch.manual_seed(0)
    network = speed_up(UNet(depth=0)) if fast else UNet(depth=0)
    layer = next(one for one in network.modules() if isinstance(one, LinearAttention)).double()
    features = torch.randn(2, 64, 5, 3).double().requires_grad_()
    projections = (layer.queries, layer.keys, layer.values)
    queries, keys, values = (one(features.flatten(2).mT).mT.chunk(8, 1) for one in projections)
    heads = [(v @ k.softmax(2).mT) @ q.softmax(1) for q, k, v in zip(queries, keys, values, strict=True)]
    plain = features + layer.project(torch.cat(heads, 1).mT).mT.reshape_as(features)
    assert_same_outputs_and_gradients(layer(features), plain, [features, *layer.parameters()])


@pytest.mark.parametrize(("kernel", "stride", "mode"), [(7, 1, "reflect"), (3, 2, "zeros")])
@pytest.mark.parametrize("kind", [FusionStage, BiasFusionStage])
@pytest.mark.parametrize("size", [(8, 8), (9, 12)])
def test_fusion_equals_appending_constant_planes(kernel, stride, mode, kind, size):
    torch.manual_seed(0)
    stage = kind(nn.Conv2d(3 + 4, 5, kernel, stride, kernel // 2, padding_mode=mode, bias=False), 4).double()
    features, code = (torch.randn(shape).double().requires_grad_() for shape in ((2, 3, *size), (2, 4)))
    plain = stage.convolution(torch.cat([features, code[..., None, None].expand(-1, -1, *size)], 1))
    inputs = [features, code, *stage.parameters()]
    assert_same_outputs_and_gradients(stage(features, code), F.relu(stage.norm(plain)), inputs)


@pytest.mark.parametrize(
    ("make", "least"), [(tiny_cgnc, 0), (lambda: UNet(4, 1), 0), (lambda: TextureTint(4, 1), 2 / 255)]
)
@given(st.integers(1, 3), st.integers(1, 41), st.integers(1, 41), st.booleans(), st.booleans())
def test_any_size_gives_a_bounded_float32_perturbation(make, least, batch, height, width, training, mixed):
    generator = speed_up(make()).train(training)
    images = 50 * torch.rand(batch, 3, height, width)  # far out of range, to saturate the bound
    with torch.autocast("cpu", enabled=mixed), torch.no_grad():
        perturbation = generator(images, torch.zeros(batch).long(), eps=5 / 255)
    assert (perturbation.shape, perturbation.dtype) == (images.shape, torch.float32)
    assert least < perturbation.abs().max() <= 5 / 255 + 1e-7


@pytest.mark.parametrize(
    "settings",
    [{}, {"attention_blocks": 0}, {"attention_blocks": 4}, {"purifier": False}, {"fusion": False}],
    ids=str,
)
def test_every_ablation_hears_its_target_and_trains_all_its_weights(settings):
    generator = speed_up(tiny_cgnc(**settings)).eval()
    for block in generator.blocks:
        if isinstance(block, AttentionBlock):
            nn.init.normal_(block.leave.weight)
    first, second = generator(toys.random_images(1).repeat(2, 1, 1, 1), torch.tensor([0, 2]))
    (first - second).square().sum().backward()
    assert not torch.allclose(first, second)
    assert all(parameter.grad is not None for parameter in generator.parameters())  # or DDP would stop
    assert sum(isinstance(block, AttentionBlock) for block in generator.blocks) == settings.get(
        "attention_blocks", 2
    )


def test_an_untrained_target_is_refused():
    with pytest.raises(InputError, match="its targets: 2 red, 0 blue"):
        tiny_cgnc()(toys.random_images(1), torch.tensor([1]))


def test_standard_targets():
    assert choose_targets(imagenet_classes(), "standard") == (150, 426, 843, 715, 952, 507, 590, 62)
    assert choose_targets([f"c{n}" for n in range(102)], "standard") == (0, 12, 25, 38, 51, 63, 76, 89)
    assert choose_targets(toys.CLASSES, "standard") == (0, 1, 2)


def test_one_hot_conditioning_needs_no_text_encoder():
    generator = tiny_cgnc(condition="one-hot")
    aim(generator, toys.CLASSES, ["red", 1], text_encoder="clip:none")
    assert generator.targets.indices == (2, 1)
    assert torch.equal(generator.embeddings, torch.eye(8)[[2, 1]])


@pytest.mark.weights
def test_text_embeddings_are_those_of_the_release():
    generator = CGNC(width=4)
    aim(generator, imagenet_classes(), "standard")
    first, others = generator.embeddings[0], generator.embeddings[1:]
    assert first[:4].tolist() == pytest.approx([0.0440, -0.0133, 0.0129, -0.0315], abs=1e-4)
    cosines = [0.6336, 0.5659, 0.5868, 0.6689, 0.6583, 0.6215, 0.7187]
    assert (others @ first).tolist() == pytest.approx(cosines, abs=1e-4)
