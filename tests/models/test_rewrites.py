"""Each faster form against the plain one, for outputs and gradients."""

import copy

import numpy as np
import pytest
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from benchmarks.released_cgnc import ReleasedCGNC
from blindside.models import load_classifier
from blindside.models.features import features
from blindside.models.folding import FoldedConv, fold_batch_norm
from blindside.models.generators import CGNC, GAP, Generator, ResNet, Targets, TextureTint, UNet
from blindside.models.generators.cgnc import AttentionBlock
from blindside.models.generators.released import _cgnc_names, read_released
from blindside.models.generators.resnet import reflected
from blindside.models.speedups import ByteDropout, ReflectedConv, attend_by_rows, speed_up
from tests import released, toys
from tests.models.test_generators import assert_same_outputs_and_gradients


def random(*shape):
    return torch.randn(shape, dtype=torch.float64).requires_grad_()


GENERATORS = {
    "cgnc": lambda: CGNC(4, 2, embedding_dim=8, dropout=0),
    "cgnc without purifier": lambda: CGNC(4, 2, purifier=False, embedding_dim=8, dropout=0),
    "cgnc without fusion": lambda: CGNC(4, 2, fusion=False, embedding_dim=8, dropout=0),
    "unet": lambda: UNet(16, 1),
    "resnet": lambda: ResNet(4, 1, dropout=0),
    "gap": lambda: GAP(4, 1),
    "texture-tint": lambda: TextureTint(4, 1, embedding_dim=8),
}


@pytest.mark.parametrize("name", GENERATORS)
def test_speeding_up_keeps_the_weights_the_outputs_and_the_gradients(name):
    torch.manual_seed(0)
    plain = GENERATORS[name]()
    for block in plain.modules():
        if isinstance(block, AttentionBlock):
            nn.init.normal_(block.leave.weight, std=0.2)  # it starts at zero, which would hide the block
    fast = speed_up(speed_up(copy.deepcopy(plain)))

    assert list(dict(fast.named_parameters())) == list(dict(plain.named_parameters()))
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=0, atol=0)
    kernels = [weight for weight in fast.parameters() if weight.dim() == 4]
    assert all(weight.is_contiguous(memory_format=torch.channels_last) for weight in kernels)

    images, text, direction = toys.random_images(2, 24), torch.randn(2, 8), torch.randn(2, 3, 24, 24)
    outputs = [one.perturb(images, 1, text) for one in (fast, plain)]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)
    gradients = [
        torch.autograd.grad(output, list(one.parameters()), direction)
        for output, one in zip(outputs, (fast, plain), strict=True)
    ]
    largest = max(gradient.norm() for gradient in gradients[1])
    for found, expected in zip(*gradients, strict=True):
        assert (found - expected).norm() <= 1e-3 * expected.norm() + 1e-6 * largest


def test_a_users_generator_keeps_its_layers_and_its_layout():
    class Mine(Generator):
        def perturb(self, images, eps, embeddings):
            return self.layer(images)

    generator = Mine()
    generator.layer = reflected(3, 3, 3)
    assert type(speed_up(generator).layer) is nn.Conv2d
    assert generator.layer.weight.is_contiguous()


@pytest.mark.parametrize("settings", [(5, 3, 7), (4, 8, 3), (4, 2, 3, 2), (3, 3, (3, 5), 1, (1, 2), 1, 3)])
def test_a_reflected_convolution_equals_torchs(settings):
    padding = {} if len(settings) > 4 else {"padding": 2}
    layer = ReflectedConv(*settings, **padding, padding_mode="reflect").double()
    images = random(2, settings[0], 9, 10)
    plain = nn.Conv2d.forward(layer, images)
    assert_same_outputs_and_gradients(layer(images), plain, [images, *layer.parameters()])


@given(st.integers(1, 3), st.integers(1, 12), st.integers(1, 14))
def test_attention_by_rows_equals_the_fused_kernel(count, positions, rows):
    queries, tokens = inputs = [random(count, positions, 4), random(count, positions, 4)]
    fused = F.scaled_dot_product_attention(queries, tokens, tokens)
    assert_same_outputs_and_gradients(attend_by_rows(queries, tokens, rows), fused, inputs)


def test_cgnc_in_bf16_stays_near_float32(tmp_path):
    torch.save(released.fill(released.CGNC_SHAPES, np.random.RandomState(0)), tmp_path / "released.pth")
    generator, images = speed_up(read_released(tmp_path / "released.pth", "cgnc")), toys.random_images(2, 48)
    text = F.normalize(random(2, 512)).detach().float()
    with torch.autocast("cpu"):
        rounded = generator.perturb(images, 16, text)
    assert 0 < (rounded - generator.perturb(images, 16, text)).abs().mean() < 0.25  # in 8-bit levels


def test_dropout_keeps_an_independent_half_at_twice_the_size():
    torch.manual_seed(0)
    layer, ones = ByteDropout(0.5), torch.ones(500, 16, 3, 3, requires_grad=True)
    output = layer(ones)
    assert output.unique().tolist() == [0, 2]
    assert torch.equal(torch.autograd.grad(output.sum(), ones)[0], output)
    samples = output.detach().permute(1, 0, 2, 3).flatten(1)  # neighbouring channels share one draw's bytes
    assert (samples.mean(1) - 1).abs().max() < 0.06
    assert (torch.corrcoef(samples) - torch.eye(16)).abs().max() < 0.06
    assert layer.eval()(ones) is ones


@pytest.mark.parametrize("fast", [False, True])
def test_cgnc_and_its_baseline_are_one_network(tmp_path, fast):
    torch.manual_seed(0)
    state = released.fill(released.CGNC_SHAPES, np.random.RandomState(0))
    torch.save(state, tmp_path / "released.pth")
    ours, plain = read_released(tmp_path / "released.pth", "cgnc").double(), ReleasedCGNC().double().eval()
    plain.load_state_dict(state)
    if fast:
        speed_up(ours)
    images, text = toys.random_images(2, 23).double().requires_grad_(), F.normalize(random(2, 512)).detach()
    ours.aim(Targets(("a", "b"), (0, 1)), text)
    outputs = ours.perturb(images, plain.eps, text), plain(images, text)

    torch.testing.assert_close(*outputs, atol=1e-6, rtol=0, check_dtype=False)  # its last steps are float32
    weights = torch.randn_like(outputs[1])
    first, second = (torch.autograd.grad((one * weights).sum(), images, retain_graph=True) for one in outputs)
    torch.testing.assert_close(first, second, atol=1e-6, rtol=1e-4)
    sum((one * weights).sum() for one in outputs).backward()
    for theirs, name in _cgnc_names(ours).items():
        if not theirs.startswith("snlinear"):
            expected = plain.get_submodule(theirs).weight.grad.flatten()
            found = ours.get_submodule(name).weight.grad.flatten()
            assert (found - expected).norm() < 1e-4 * expected.norm(), name


class Tangled(nn.Module):
    """Only its last BatchNorm is the sole reader of a convolution that runs once."""

    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(3, 3, 3, padding=1) for _ in range(4))
        self.norms = nn.ModuleList(nn.BatchNorm2d(3) for _ in range(4))

    def forward(self, images):
        shared = self.convs[0](images)
        images = self.norms[0](shared) + shared
        images = self.norms[1](self.convs[1](self.convs[1](images)))
        images = self.norms[2](self.convs[2](images).relu_())
        return self.norms[3](self.convs[3](images)).flatten(1)


@pytest.mark.parametrize(
    ("build", "pairs"),
    [(Tangled, 1), (torchvision.models.resnet18, 20), (lambda: timm.create_model("test_resnet"), 14)],
)
def test_folding_changes_no_output_and_no_gradient(build, pairs):
    torch.manual_seed(0)
    plain = build().requires_grad_(False)
    for layer in plain.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                tensor.uniform_(0.5, 1.5)
    folded = copy.deepcopy(plain.eval())
    fold_batch_norm(folded, (32, 32))
    images = random(2, 3, 32, 32)

    assert sum(isinstance(layer, FoldedConv) for layer in folded.modules()) == pairs
    assert_same_outputs_and_gradients(
        copy.deepcopy(folded).double()(images), plain.double()(images), [images]
    )


def test_a_folded_surrogate_keeps_its_hash_its_features_and_its_two_precisions(victim):
    plain, folded = (load_classifier(str(victim), fold=fold) for fold in (False, True))
    images = toys.random_images()
    with torch.autocast("cpu"):
        rounded = folded(images)
    assert any(isinstance(layer, FoldedConv) for layer in folded.modules())
    assert folded.hash == plain.hash
    assert 1e-4 < (rounded - plain(images)).abs().max() < 0.5
    torch.testing.assert_close(folded(images), plain(images), atol=1e-4, rtol=1e-4)
    stems = (
        features(one, images, "conv1") for one in (folded, plain)
    )  # a container that ends in a convolution
    torch.testing.assert_close(*stems, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        *(features(one, images, "layer1.0.conv1") for one in (folded, plain)), atol=1e-4, rtol=0
    )
