"""Users' models as they come, in files that the real libraries write."""

import argparse
import json
import re
import shutil
from collections import defaultdict, namedtuple
from dataclasses import replace
from types import SimpleNamespace

import lightning
import numpy as np
import onnx
import pytest
import timm
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from timm.utils import CheckpointSaver, ModelEmaV3
from torch import nn

import blindside
from blindside.core.classes import imagenet_classes
from blindside.errors import InputError
from blindside.models import Classifier, ModelSpec, Preprocessing, load_classifier
from blindside.models.normalization import impose
from blindside.models.outputs import OutputReader
from blindside.models.probe import probe
from tests import toys

pytestmark = pytest.mark.filterwarnings("ignore")
SHAPE = (32, 48)
MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.3, 0.25)
DESCRIPTION = {"size": SHAPE, "mean": MEAN, "std": STD}
Pair = namedtuple("Pair", "features logits")


def pictures(count=7):
    """Of different colours, so that even a random network tells them apart."""
    generator = torch.Generator().manual_seed(0)
    colours, noise = (
        torch.rand(count, 3, 1, 1, generator=generator),
        torch.rand(count, 3, *SHAPE, generator=generator),
    )
    return (200 * colours + 55 * noise).round() / 255


def normalise(images):
    return (images - images.new_tensor(MEAN).view(3, 1, 1)) / images.new_tensor(STD).view(3, 1, 1)


def resnet(seed=0, **options):
    """Its logits are centred and spread out, so that its answers vary."""
    torch.manual_seed(seed)
    network = timm.create_model("test_resnet", zero_init_last=False, **{"num_classes": 3} | options).eval()
    with torch.no_grad():
        logits = network(normalise(pictures())[:, : options.get("in_chans", 3)])
        network.fc.bias.sub_(logits.mean(0)).div_(logits.std(0))
        network.fc.weight.div_(logits.std(0)[:, None])
    return network


class Changed(nn.Module):
    """A network on [0, 1] RGB, with another input or another result."""

    def __init__(self, network, before=lambda x: x, after=lambda y: y):
        super().__init__()
        self.network, self.before, self.after = network, before, after
        self.eval()

    def forward(self, images):
        return self.after(self.network(normalise(self.before(images))))


class Stage(lightning.LightningModule):
    def __init__(self, network, options):
        super().__init__()
        self.save_hyperparameters(ignore="network")
        self.backbone, self.criterion = nn.ModuleDict({"net": network}), nn.CrossEntropyLoss(torch.ones(3))


class Alarm:
    """Unpickling it would write a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return shutil.copy, (__file__, self.path)


def lightning_checkpoint(network, folder):
    options = {
        "root": folder,
        "rate": np.float64(0.1),
        "sizes": np.arange(3),
        "counts": defaultdict(int, a=1),
    }
    trainer = lightning.Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(Stage(network, options))
    trainer.save_checkpoint(folder / "last.ckpt")
    return ModelSpec(f"timm:test_resnet@{folder / 'last.ckpt'}", **DESCRIPTION)


def timm_checkpoint(network, folder, average=None):
    arguments = argparse.Namespace(
        model="test_resnet", input_size=[3, *SHAPE], mean=list(MEAN), std=list(STD)
    )
    optimizer, average = torch.optim.SGD(network.parameters()), ModelEmaV3(average or resnet(1))
    CheckpointSaver(network, optimizer, arguments, average, checkpoint_dir=str(folder)).save_checkpoint(
        0, 0.9
    )
    return ModelSpec(f"timm:test_resnet@{folder / 'model_best.pth.tar'}")


def saved(content, folder, **options):
    torch.save(content, folder / "weights.pth", **options)
    return ModelSpec(f"timm:test_resnet@{folder / 'weights.pth'}", **DESCRIPTION)


def prefixed(network, prefix):
    return {prefix + key: value for key, value in network.state_dict().items()}


def export(module, file, example=None, metadata=None):
    example = (pictures(2) if example is None else example,)
    if file.suffix == ".pt2":
        torch.export.save(torch.export.export(module, example), file)
    elif file.suffix == ".onnx":
        torch.onnx.export(module, example, file, dynamo=False)
        graph = onnx.load(file)
        onnx.helper.set_model_props(graph, metadata or {})
        onnx.save(graph, file)
    else:
        traced = torch.jit.trace(module, example, strict=False)
        (torch.jit.freeze(traced) if file.stem == "frozen" else traced).save(file)
    return str(file)


def keras_style(network, folder):
    module = Changed(network, lambda x: x.permute(0, 3, 1, 2) / 255, lambda y: y.softmax(1))
    return ModelSpec(export(module, folder / "m.onnx", pictures(1).permute(0, 2, 3, 1)), std=1 / 255)


def half_with_float_batch_norm(network):
    for layer in network.half().modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.float()
    return Classifier(network, Preprocessing(SHAPE, MEAN, STD))


def transformers_folder(network, folder):
    """timm's networks are among transformers' classifiers, so that this one is the same."""
    config = transformers.TimmWrapperConfig(
        architecture="test_resnet",
        label_names=list(toys.CLASSES),
        num_labels=3,
        pretrained_cfg={"input_size": [3, *SHAPE], "mean": MEAN, "std": STD},
    )
    model = transformers.TimmWrapperForImageClassification(config)
    model.timm_model.load_state_dict(network.state_dict())
    model.save_pretrained(folder)
    return f"hf:{folder}"


def following_the_advice(network, folder):
    torch.save({"epoch": 3, "model": network}, folder / "whole.pth")
    with pytest.raises(InputError, match="is a whole pickled model") as refusal:
        load_classifier(folder / "whole.pth")
    exec(str(refusal.value).partition("give model.pt2: ")[2].replace("224, 224", "32, 48"), {})
    return ModelSpec("model.pt2", mean=MEAN, std=STD)


def made_in_inference_mode(network, _):
    with torch.inference_mode():
        module = Changed(timm.create_model("test_resnet", num_classes=3))
        module.network.load_state_dict(network.state_dict())
        return load_classifier(module)


def from_bytes(images):
    assert images.dtype == torch.uint8
    return images.float() / 255


def from_nhwc(images):
    return images.permute(0, 3, 1, 2)


FORMS = {
    "transformers": transformers_folder,
    "lightning": lightning_checkpoint,
    "timm": timm_checkpoint,
    "timm's average": lambda net, at: replace(timm_checkpoint(resnet(1), at, net), prefix="state_dict_ema"),
    "compiled under ddp": lambda net, at: saved(prefixed(net, "_orig_mod.module."), at),
    "nested": lambda net, at: saved(
        {"net": prefixed(net, "module.body._orig_mod."), "step": torch.ones(1)}, at
    ),
    "before torch 1.6": lambda net, at: saved(
        {"args": argparse.Namespace(), "model": net.state_dict()}, at, _use_new_zipfile_serialization=False
    ),
    "whole pickle": following_the_advice,
    "torchscript": lambda net, at: export(Changed(net), at / "m.pt"),
    "frozen torchscript": lambda net, at: export(Changed(net), at / "frozen.pt"),
    "frozen module": lambda net, _: torch.jit.freeze(torch.jit.trace(Changed(net), pictures(2))),
    "torchscript dict": lambda net, at: export(Changed(net, after=lambda y: {"out": y}), at / "m.ts"),
    "keras onnx": keras_style,
    "uint8 onnx": lambda net, at: export(Changed(net, from_bytes), at / "m.onnx", pictures(2).byte()),
    "onnx with a label first": lambda net, at: export(
        Changed(net, after=lambda y: (y.argmax(1), y)), at / "m.onnx"
    ),
    "squeezed onnx": lambda net, at: export(Changed(net, after=torch.squeeze), at / "m.onnx", pictures(1)),
    "pt2 tuple": lambda net, at: export(Changed(net, after=lambda y: (y, -y)), at / "m.pt2"),
    "pt2 dict": lambda net, at: export(Changed(net, after=lambda y: {"a": -y, "logits": y}), at / "m.pt2"),
    "nhwc": lambda net, _: Changed(net, from_nhwc),
    "uint8": lambda net, _: Changed(net, from_bytes),
    "bgr": lambda net, _: Classifier(Changed(net, lambda x: x.flip(1)), Preprocessing(channels="bgr")),
    "half": lambda net, _: half_with_float_batch_norm(net),
    "double": lambda net, _: Changed(net.double()),
    "probabilities": lambda net, _: Changed(net, after=lambda y: y.softmax(1)),
    "named tuple": lambda net, _: Changed(net, after=lambda y: Pair(y.repeat(1, 4), y)),
    "object": lambda net, _: Changed(net, after=lambda y: SimpleNamespace(loss=None, logits=y)),
    "loss first": lambda net, _: Changed(net, after=lambda y: (y.sum(), y)),
    "features last": lambda net, _: Changed(net, after=lambda y: (y, y.repeat(1, 4), y[:, 0])),
    "nhwc, with stated scores": lambda net, _: Classifier(Changed(net, from_nhwc), scores="logits"),
    "probabilities, but NaN for black": lambda net, _: Changed(
        net, lambda x: x + 0 / x.amax((1, 2, 3), keepdim=True), lambda y: y.softmax(1)
    ),
    "second output": lambda net, _: Classifier(Changed(net, after=lambda y: (-y, y)), output=1),
    "feature map": lambda net, _: Changed(net, after=lambda y: y[..., None, None]),
    "squeezed": lambda net, _: Changed(net, after=torch.squeeze),
    "squeezed, then softmax": lambda net, _: Changed(net, after=lambda y: y.squeeze().softmax(1)),
    "inference mode": made_in_inference_mode,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_predicts_as_the_plain_module(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = pictures()
    expected = Changed(resnet())(images).detach()
    assert len(expected.argmax(1).unique()) == 3
    model = load_classifier(load_classifier(FORMS[form](resnet(), tmp_path)))  # a run copies it again

    tolerance = 0.05 if form == "half" else 1e-3
    for count in (1, len(images)):
        logits = model(images[:count])
        assert torch.equal(logits.argmax(1), expected[:count].argmax(1))
        torch.testing.assert_close(
            logits.log_softmax(1), expected[:count].log_softmax(1), atol=tolerance, rtol=0
        )
    if "onnx" not in form and "uint8" not in form:
        adversarial = blindside.load_attack("mim", model, steps=1, step_size=1)(images)
        assert (model(adversarial).argmax(1) != expected.argmax(1)).any()


@pytest.mark.parametrize("squash", [lambda z: z, torch.sigmoid], ids=["logit", "probability"])
@pytest.mark.parametrize("suffix", ["", ".onnx"])
def test_one_output_stands_for_two_classes(squash, suffix, tmp_path):
    module, images = Changed(resnet(num_classes=1), after=lambda z: squash(z).squeeze()), pictures()
    model = load_classifier(export(module, tmp_path / "m.onnx") if suffix else module).align(
        ["no", "yes"], 32
    )
    logit = module.network(normalise(images))
    torch.testing.assert_close(model(images), torch.cat([0 * logit, logit], 1), atol=1e-3, rtol=0)
    assert model(images[:1]).shape == (1, 2)


def test_a_logit_that_was_taken_for_a_probability_is_not_scored_as_one():
    reader = OutputReader()
    reader.logits(torch.tensor([0.2, 0.7]), 2, settle=True)
    with pytest.raises(InputError, match="set its `scores` to logits"):
        reader.logits(torch.tensor([-0.2, 0.7]), 2, settle=True)


@given(st.integers(1, 5), st.integers(2, 6), st.booleans(), st.integers(0, 99))
def test_squeezing_and_softmax_change_no_answer(count, classes, softmax, seed):
    logits = 5 * torch.randn(count, classes, generator=torch.Generator().manual_seed(seed))
    read = OutputReader().logits([(logits.softmax(1) if softmax else logits).squeeze()], count, settle=True)
    torch.testing.assert_close(read.softmax(1), logits.softmax(1))


@pytest.mark.parametrize("form", ["module", "onnx", "checkpoint"])
def test_one_channel_is_grey_as_pillow_makes_it(form, tmp_path):
    network, images = resnet(in_chans=1), pictures()
    colour = [Image.fromarray((255 * one).round().byte().permute(1, 2, 0).numpy()) for one in images]
    grey = torch.tensor(np.stack([one.convert("F") for one in colour]))[:, None] / 255
    if form == "checkpoint":
        source = replace(saved(network.state_dict(), tmp_path), mean=0.5, std=0.25)
    elif form == "onnx":
        source = ModelSpec(export(network, tmp_path / "m.onnx", grey), mean=0.5, std=0.25)
    else:
        source = Classifier(network, Preprocessing(None, (0.5,) * 3, (0.25,) * 3))
    expected = network((grey - 0.5) / 0.25)
    torch.testing.assert_close(load_classifier(source, fold=True)(images), expected, atol=1e-3, rtol=0)


def test_a_network_of_one_size_and_one_channel_is_found_at_the_images_size():
    network = nn.Sequential(nn.Flatten(), nn.Linear(SHAPE[0] * SHAPE[1], 3))
    assert not torch.equal(blindside.load_attack("mim", network)(pictures()), pictures())


def test_a_background_class_is_skipped(tmp_path):
    module, images = Changed(resnet(num_classes=1001)), pictures()
    named = load_classifier(ModelSpec(export(module, tmp_path / "m.pt"), "imagenet"))
    for model in (named, load_classifier(module).align(imagenet_classes(), 32)):
        assert model.classes == imagenet_classes()
        torch.testing.assert_close(model(images), module(images)[:, 1:], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "metadata",
    [
        {"names": "{0: 'no', 2: \"it's\", 1: 'é 1'}"},
        {"id2label": json.dumps({"2": "it's", "0": "no", "1": "é 1"})},
        {"Classes": json.dumps(["no", "é 1", "it's"])},
        {"labels": "no, é 1, it's"},
        {"class_names": "no\r\né 1\r\nit's\r\n"},
    ],
)
def test_onnx_metadata_names_the_classes(metadata, tmp_path):
    file = export(toys.Tint(), tmp_path / "m.onnx", metadata=metadata)
    assert load_classifier(file).classes == ("no", "é 1", "it's")
    assert load_classifier(ModelSpec(file, list(toys.CLASSES))).classes == toys.CLASSES


def tiny_vit(**options):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    return transformers.ViTConfig(image_size=32, patch_size=8, initializer_range=0.5, **sizes, **options)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ViT", {"size": 32, "image_mean": MEAN, "image_std": STD}),
        ("MobileViT", {"size": 32, "crop_size": 32}),  # BGR, and not normalised
        ("EfficientNet", {"size": 32, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_a_transformers_folder_is_fed_as_its_processor_feeds_it(kind, options, tmp_path):
    network = transformers.ViTForImageClassification(tiny_vit(id2label=dict(enumerate(toys.CLASSES)))).eval()
    processor, images = getattr(transformers, f"{kind}ImageProcessor")(**options), toys.random_images()
    for part in (network, processor):
        part.save_pretrained(tmp_path)
    model = load_classifier(f"hf:{tmp_path}")
    expected = network(**processor((255 * images).round().byte(), return_tensors="pt")).logits
    torch.testing.assert_close(model(images), expected, atol=1e-3, rtol=0)
    assert model.classes == load_classifier(network).classes == toys.CLASSES
    assert model.preprocessing.size == (32, 32)


def test_a_transformers_folder_that_lacks_a_part_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no config\.json"):
        load_classifier(f"hf:{tmp_path}")
    transformers.ViTModel(tiny_vit()).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a trained classifier"):
        load_classifier(f"hf:{tmp_path}")
    transformers.ViTForImageClassification(tiny_vit()).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=re.escape(f"write it as hf:{tmp_path}")):
        load_classifier(tmp_path)
    with pytest.raises(InputError, match="no image processor"):
        load_classifier(f"hf:{tmp_path}")
    model = load_classifier(ModelSpec(f"hf:{tmp_path}", mean=0.5, std=0.5))
    assert (model.classes, model.preprocessing.size) == ((), (32, 32))


def test_a_checkpoint_runs_no_code(tmp_path):
    model = saved({"alarm": Alarm(tmp_path / "ran"), "state_dict": resnet().state_dict()}, tmp_path)
    assert load_classifier(model).hash == Classifier(resnet()).hash
    assert not (tmp_path / "ran").exists()
    torch.load(model.file, weights_only=False)
    assert (tmp_path / "ran").exists()


def test_two_networks_in_a_checkpoint_need_a_choice(tmp_path):
    model = saved(prefixed(resnet(0), "student.") | prefixed(resnet(1), "teacher."), tmp_path)
    for prefix in (None, "pupil"):
        with pytest.raises(InputError, match="`prefix` to student or teacher"):
            load_classifier(replace(model, prefix=prefix))
    assert load_classifier(replace(model, prefix="teacher")).hash == Classifier(resnet(1)).hash


def test_a_deeper_network_is_not_cut_down_to_fit(tmp_path):
    with pytest.raises(InputError, match=r"layer1\.1\..* is unexpected"):
        load_classifier(saved(prefixed(resnet(layers=(2, 1, 1, 1)), "model."), tmp_path))


@pytest.mark.parametrize("place", ["after", "inside", "instead"])
def test_a_layer_of_the_users_own_is_never_dropped(place, tmp_path):
    state = prefixed(resnet(), "backbone.")
    state["backbone.gate.weight" if place == "inside" else "head.weight"] = torch.ones(2, 3)
    if place == "instead":
        del state["backbone.fc.weight"], state["backbone.fc.bias"]
    with pytest.raises(InputError, match=r"layers of your own.*torch\.export"):
        load_classifier(saved({"state_dict": state}, tmp_path))


def test_results_that_may_not_be_scores_are_not_attacked():
    for after, words in [
        (lambda y: (y.repeat(1, 16), y), r"`output` to 0 \(48 numbers\) or 1 \(3 numbers\)"),
        (lambda y: y.argmax(1), "one whole number"),
    ]:
        with pytest.raises(InputError, match=words):
            blindside.load_attack("mim", Changed(resnet(), after=after))(pictures())


def test_a_trace_in_training_mode_is_refused(tmp_path):
    file = export(Changed(resnet()).train(), tmp_path / "m.pt")
    with pytest.raises(InputError, match="exported in training mode"):
        probe(load_classifier(file), SHAPE)


def test_uint8_pixels_are_never_normalised():
    with pytest.raises(InputError, match="cannot be normalised"):
        impose("imagenet", load_classifier(Changed(resnet(), from_bytes)))


def test_frozen_networks_are_told_apart_by_their_weights():
    frozen = [torch.jit.freeze(torch.jit.trace(resnet(seed), pictures(2))) for seed in (0, 0, 1)]
    first, same, other = (load_classifier(one).hash for one in frozen)
    assert first == same != other


def test_mistaken_forms_are_told_their_cure(tmp_path):
    script, graph = (export(toys.Tint(), tmp_path / name) for name in ("m.pt", "m.onnx"))
    for model, words in [
        (f"timm:test_resnet@{script}", "is TorchScript.*name the file alone"),
        (saved(resnet().state_dict(), tmp_path).file, "needs its architecture"),
        (ModelSpec(graph, size=32), r"exported with the size \(32, 48\)"),
        (ModelSpec(graph, channels="gray"), "one of rgb, bgr, grey"),
        (ModelSpec(graph, size=(1, 2, 3)), "a height and a width"),
        (ModelSpec(graph, prefix="model"), "takes no `prefix`"),
        (ModelSpec(script, dtype="uint8", mean=0.5), "cannot be normalised"),
    ]:
        with pytest.raises(InputError, match=words):
            load_classifier(model)
    features_first = Changed(resnet(), after=lambda y: (y[:, :2], y))
    with pytest.raises(InputError, match=r"2 outputs.*of its results 0, 1, 0 was read"):
        load_classifier(features_first).align(toys.CLASSES, 32)
    with pytest.raises(InputError, match="no output last: set its `output` to 0 or 1"):
        Classifier(features_first, output="last")(pictures())


@pytest.mark.weights
def test_a_hub_model_has_imagenets_names_and_statistics():
    model = load_classifier("hf:microsoft/resnet-50")
    assert model.classes == imagenet_classes()
    assert model.preprocessing == Preprocessing((224, 224), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
