from pathlib import Path

import pytest

from blindside.core.spec import ModelSpec


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("timm:resnet18.a1_in1k", ("library", "timm", "resnet18", "a1_in1k", None)),
        ("clip:RN50.openai@a@b.onnx", ("library", "clip", "RN50", "openai", Path("a@b.onnx"))),
        ("torchvision:vgg16@~/w.pth", ("library", "torchvision", "vgg16", "", Path.home() / "w.pth")),
        ("mta@gone.safetensors", ("released", "", "mta", "", Path("gone.safetensors"))),
        ("ags", ("released", "", "ags", "", None)),
        ("runs/a@b/W.SafeTensors", ("safetensors", "", "", "", Path("runs/a@b/W.SafeTensors"))),
        ("~nobody-at-all/model.pt2", ("pt2", "", "", "", Path("~nobody-at-all/model.pt2"))),
        ("model.onnx", ("onnx", "", "", "", Path("model.onnx"))),
        ("mylab.Model", ("class_path", "", "", "", None)),
        ("model.pt", ("torchscript", "", "", "", Path("model.pt"))),
        ("model_best.pth.tar", ("unknown", "", "", "", None)),
        ("hf:google/vit-base.v2", ("hf", "hf", "google/vit-base.v2", "", None)),
        ("", ("unknown", "", "", "", None)),
    ],
)
def test_any_text_is_parsed_without_its_file(text, parts):
    model = ModelSpec(text)
    assert (model.kind, model.library, model.name, model.tag, model.file) == parts


def test_only_published_weights_are_downloaded():
    published = ["timm:resnet18.a1_in1k", "clip:RN50", "clip:RN50.yfcc15m", "hf:microsoft/resnet-50"]
    others = [
        "timm:resnet18",
        "timm:resnet18.a1_in1k@w.pth",
        "clip:RN50@w.pt",
        "mta",
        "mylab.Model",
        "hf:./a",
    ]
    assert [text for text in published + others if ModelSpec(text).is_pretrained] == published


def test_class_paths_and_pt2_files_may_run_code():
    unsafe = ["os.abort", "model.pt2", "model.pth", "hf:folder"]
    safe = ["timm:resnet18@w.pth", "w.safetensors", "mta@w.pth"]
    assert [text for text in unsafe + safe if ModelSpec(text).runs_no_code] == safe


def test_a_model_keeps_its_description_under_another_file():
    assert ModelSpec("timm:vgg16@a@b", size=8).with_file("c") == ModelSpec("timm:vgg16@c", size=8)
    assert ModelSpec("a@b.onnx").with_file(Path("c.onnx")).spec == "c.onnx"
