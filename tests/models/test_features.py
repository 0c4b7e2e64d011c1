import pytest
import timm
import torch
import torchvision
from torch import nn

from blindside.errors import InputError
from blindside.models import Classifier, load_classifier
from blindside.models.features import default_layer, features, find_layer
from tests import toys
from tests.attacks.presets import staged


def test_the_pass_stops_at_the_layer_before_an_in_place_relu_and_leaves_no_hook():
    model, images, later = staged(), toys.random_images().requires_grad_(), []
    with model.network.relu1.register_forward_pre_hook(lambda *_: later.append(True)):
        found = features(model, images, "layer1")
    assert torch.equal(found, model.network.layer1(images))
    assert found.min() < 0
    assert torch.autograd.grad(found.sum(), images)[0].any()
    assert not later
    assert not any(module._forward_hooks for module in model.modules())


def test_a_short_name_finds_the_layer_under_a_tower(clips):
    model = load_classifier(clips["resnet"], toys.CLASSES)
    assert find_layer(model, "Mixed_6e", "layer2", "layer3") == "tower.layer2"
    assert find_layer(model, "conv1") == "tower.conv1"
    with pytest.raises(InputError, match=r"no layer ayer2; its layers: tower.conv1, .*tower.layer4.*, head$"):
        find_layer(model, "ayer2")


def test_an_ambiguous_name_is_not_guessed():
    with pytest.raises(InputError, match="no layer 0"):
        find_layer(staged(), "0")


def test_a_layer_that_never_runs_or_gives_no_tensor_is_refused():
    network = toys.Tint()
    network.spare = nn.ReLU()
    with pytest.raises(InputError, match="never called"):
        features(Classifier(network), toys.random_images(), "spare")
    assert not network.spare._forward_hooks
    with pytest.raises(InputError, match="gives a tuple"):
        features(Classifier(nn.Sequential(nn.MaxPool2d(2, return_indices=True))), toys.random_images(), "0")


@pytest.mark.parametrize(
    ("name", "second", "third"),
    [
        ("timm:resnet18", "layer2", "layer3"),
        ("timm:densenet121", "features.denseblock2", "features.denseblock3"),
        ("timm:inception_v3", "Mixed_5d", "Mixed_6e"),
        ("timm:convnext_atto", "stages.1", "stages.2"),
        ("timm:regnetx_002", "s2", "s3"),
        ("timm:efficientnet_b0", "blocks.2", "blocks.4"),
        ("timm:vit_tiny_patch16_224", "blocks.3", "blocks.7"),
        ("torchvision:regnet_x_400mf", "trunk_output.block2", "trunk_output.block3"),
        ("torchvision:vit_b_16", "encoder.layers.encoder_layer_3", "encoder.layers.encoder_layer_7"),
    ],
)
def test_default_layers_of_common_families(name, second, third):
    library, architecture = name.split(":")
    build = timm.create_model if library == "timm" else torchvision.models.get_model
    with torch.device("cpu" if "regnet" in name else "meta"):  # RegNet computes its widths with tensors
        model = Classifier(build(architecture))
    assert (default_layer(model, 2), default_layer(model, 3)) == (second, third)


def test_vggs_default_layer_is_its_third_max_pool():
    with torch.device("meta"):
        assert default_layer(Classifier(torchvision.models.vgg16()), 2) == "features.16"
