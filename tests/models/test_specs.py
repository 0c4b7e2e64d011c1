import open_clip
import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision.transforms.v2 import functional as TF

from blindside.errors import InputError
from blindside.models import Classifier, ModelSpec, load_classifier
from blindside.models.clip import load_clip
from blindside.models.zoo import new_classifier
from tests import toys


def as_picture(images):
    return TF.to_pil_image((images[0] * 255).round().byte())


@pytest.mark.parametrize("name", ["test_resnet.r160_in1k", "test_vit.r160_in1k"])
def test_timm_logits_match_its_own_pipeline(name, tmp_path):
    network = timm.create_model(name, num_classes=7).eval()
    torch.save(
        {"state_dict": {f"module.{key}": one for key, one in network.state_dict().items()}},
        tmp_path / "w.pth",
    )
    pipeline = timm.data.create_transform(**timm.data.resolve_model_data_config(network) | {"crop_pct": 1})
    images = toys.random_images(1, 160)
    ours = load_classifier(f"timm:{name}@{tmp_path / 'w.pth'}")
    torch.testing.assert_close(ours(images), network(pipeline(as_picture(images))[None]))


def test_torchvision_logits_match_its_own_pipeline(tmp_path, monkeypatch):
    weights = torchvision.models.GoogLeNet_Weights.IMAGENET1K_V1
    state = torchvision.models.googlenet(init_weights=False).state_dict()
    monkeypatch.setattr(type(weights), "get_state_dict", lambda *args, **kwargs: state)
    torch.save(state, tmp_path / "w.pth")
    images = toys.random_images(1, 224)
    expected = torchvision.models.googlenet(weights=weights).eval()(
        weights.transforms(resize_size=224)(images)
    )

    downloaded = load_classifier("torchvision:googlenet.IMAGENET1K_V1")
    from_file = load_classifier(f"torchvision:googlenet.IMAGENET1K_V1@{tmp_path / 'w.pth'}")

    torch.testing.assert_close(downloaded(images), expected)
    torch.testing.assert_close(from_file(images), expected)
    assert downloaded.hash == from_file.hash
    assert downloaded.classes[150] == "sea lion"


def zero_shot_by_open_clip(name, weights, picture):
    clip, _, pipeline = open_clip.create_model_and_transforms(name, pretrained=weights)
    text = open_clip.get_tokenizer(name)([f"a photo of a {colour}" for colour in toys.CLASSES])
    return clip.eval().get_logits(pipeline(picture)[None], text)[0]


@pytest.mark.parametrize("tower", ["resnet", "vit"])
def test_zero_shot_clip_matches_open_clip(clips, tower):
    images = toys.random_images(1)
    expected = zero_shot_by_open_clip(f"tiny-{tower}", clips[tower].partition("@")[2], as_picture(images))
    torch.testing.assert_close(
        load_classifier(clips[tower], toys.CLASSES)(images), expected, atol=1e-4, rtol=0
    )


def test_one_pooled_query_gives_open_clips_outputs_and_gradients(clips):
    theirs = open_clip.create_model("tiny-resnet", clips["resnet"].partition("@")[2], force_image_size=96)
    features = torch.randn(2, 128, 3, 3, requires_grad=True)
    outputs = [model.visual.attnpool(features) for model in (load_clip(clips["resnet"], 70).model, theirs)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(one.square().sum(), features) for one in outputs))


def test_the_pools_parameters_are_in_the_order_of_existing_checkpoints(clips):
    pool = load_clip(clips["resnet"]).model.visual.attnpool
    weights = [name for name, _ in pool.named_parameters() if name.endswith("weight")]
    assert weights == ["q_proj.weight", "k_proj.weight", "v_proj.weight", "c_proj.weight"]


@pytest.mark.parametrize("suffix", [".pt2", ".onnx"])
def test_exported_models_take_any_batch_and_image_size(suffix, tmp_path):
    original, file = toys.tiny_classifier(), tmp_path / f"model{suffix}"
    example = (toys.random_images(2, 24),)
    if suffix == ".pt2":
        torch.export.save(torch.export.export(original.network, example), file)
    else:
        torch.onnx.export(original.network, example, file, verbose=False)
    exported, images = load_classifier(str(file)), toys.random_images(3, 24)

    assert exported.preprocessing.size == (24, 24)
    torch.testing.assert_close(exported.train()(images), original(images))
    assert exported(toys.random_images(1, 40)).shape == (1, 3)


def test_a_description_sets_what_the_weights_do_not_say():
    model = load_classifier(
        ModelSpec("tests.toys.Tint", ["x", "y", "z"], 4, (0.5, 0.5, 0.25), (0.5, 0.5, 0.5))
    )
    assert model(torch.ones(1, 3, 9, 9))[0].tolist() == pytest.approx([75, 50, 50])
    assert (model.classes, model.preprocessing.size) == (("x", "y", "z"), (4, 4))


def test_alignment_reorders_by_name_and_keeps_the_other_classes():
    model, images = toys.tiny_classifier(), toys.random_images()
    before = model(images)
    assert model.align(["RED", "Blue"], 32).classes == ("RED", "Blue", "green")
    assert torch.equal(model(images), before[:, [2, 0, 1]])
    assert torch.equal(model.align(toys.CLASSES, 32)(images), before)


def test_unnamed_outputs_must_be_as_many_as_the_classes():
    with pytest.raises(InputError, match="3 outputs and no class names, but there are 2"):
        Classifier(toys.Tint()).align(["a", "b"], 32)


def test_an_ensemble_averages_by_class_name():
    first, second = toys.tiny_classifier(0), toys.tiny_classifier(1, toys.CLASSES[::-1])
    images = toys.random_images()
    expected = (first(images) + second(images).flip(1)) / 2
    torch.testing.assert_close(load_classifier([first, second])(images), expected)


def test_a_frozen_model_ignores_train():
    model = toys.tiny_classifier()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    nn.Sequential(model).train()(toys.random_images())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_pretrained_victim_keeps_all_but_its_head(tmp_path):
    source = timm.create_model("test_resnet", num_classes=3)
    torch.save(source.state_dict(), tmp_path / "w.pth")
    network = new_classifier(f"timm:test_resnet@{tmp_path / 'w.pth'}", toys.CLASSES, 32)[0].network
    assert torch.equal(network.bn1.weight, source.bn1.weight)
    assert torch.equal(network.layer1[0].conv1.weight, source.layer1[0].conv1.weight)
    assert not torch.equal(network.fc.weight, source.fc.weight)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("timm:resnet50", "does not say which weights.*tv_in1k"),
        ("torchvision:resnet50.DEFAULT", "the tags are: IMAGENET1K_V1, IMAGENET1K_V2"),
        ("torchvision:resnet", "did you mean"),
        ("clip:RN5O", "did you mean RN50"),
        ("clip:RN50.nobody", "its tags: openai"),
        ("resnet50", "write timm:NAME.TAG"),
        ("resnet18.a1_in1k", "no timm:, torchvision: or clip: prefix"),
        ("missing.safetensors", "not found: missing.safetensors"),
        ("timm:resnet18@missing.pth", "not found: missing.pth"),
        ("model.pth", "needs its architecture"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, words):
    with pytest.raises(InputError, match=words):
        load_classifier(spec, toys.CLASSES)


def test_a_state_dict_loads_whole_or_not_at_all(tmp_path):
    torch.save(timm.create_model("test_vit").state_dict(), tmp_path / "other.pth")
    torch.save(toys.Tint(), tmp_path / "pickled.pth")
    with pytest.raises(InputError, match="tensors do not fit"):
        load_classifier(f"timm:test_resnet@{tmp_path / 'other.pth'}")
    with pytest.raises(InputError, match="whole pickled model"):
        load_classifier(f"timm:test_resnet@{tmp_path / 'pickled.pth'}")


@pytest.mark.weights
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "inception_v3.tv_in1k"])
def test_published_timm_weights_match_their_pipeline(name):
    network = timm.create_model(name, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(network) | {"crop_pct": 1}
    images = toys.random_images(1, config["input_size"][1])
    expected = network(timm.data.create_transform(**config)(as_picture(images))[None])
    torch.testing.assert_close(load_classifier(f"timm:{name}")(images), expected, atol=1e-3, rtol=0)


@pytest.mark.weights
def test_openai_weights_run_with_their_own_activation():
    picture = Image.new("RGB", (224, 224), "green")
    logits = load_classifier("clip:RN50", toys.CLASSES)(TF.pil_to_tensor(picture)[None] / 255)
    torch.testing.assert_close(
        logits, zero_shot_by_open_clip("RN50-quickgelu", "openai", picture), atol=1e-3, rtol=0
    )
    assert logits.argmax() == 1


def test_zero_shot_clip_is_one_model_whatever_its_classes(clips):
    first, second = (
        load_classifier(clips["vit"], classes).hash for classes in (toys.CLASSES, ["red", "blue"])
    )
    assert first == second != load_classifier(clips["resnet"], toys.CLASSES).hash
