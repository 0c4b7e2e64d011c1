"""`blindside download`, with the libraries' downloads replaced by tiny random networks."""

import pytest
import timm

from blindside.cli import main
from blindside.grids import downloads
from blindside.lightning_modules import MarginFineTuning
from blindside.models import specs


@pytest.fixture
def listed(capsys):
    def run(*options):
        main(["download", *map(str, options), "--dry-run"])
        return capsys.readouterr().out.splitlines()

    return run


@pytest.fixture
def hub(monkeypatch):
    """The names that timm is asked to download. Only `test_resnet` is there."""
    asked, create = [], timm.create_model

    def download(name, pretrained=False, **options):
        asked.extend([name] * pretrained)
        if not name.startswith("test_resnet"):
            raise OSError("no route to the hub")
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", download)
    return asked


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("recipes/cgnc", ["clip:ViT-B-16", "torchvision:resnet152.IMAGENET1K_V1"]),
        ("recipes/c-gsp", ["torchvision:resnet152.IMAGENET1K_V1"]),  # one-hot, so no text encoder
        ("recipes/small/gap", ["timm:resnet50.a1_in1k"]),
        ("recipes/victim", ["These load no pretrained weights."]),
        (
            "victims/cgnc-table2",
            ["timm:inception_resnet_v2.tf_ens_adv_in1k", "timm:inception_v3.tf_adv_in1k"],
        ),
    ],
)
def test_a_packaged_config_names_its_models(config, expected, listed):
    assert listed("-c", config) == expected


def test_defaults_count_only_where_they_are_used(listed, tmp_path):
    def of(model):
        (tmp_path / "mine.yaml").write_text(f"model: {model}")
        return listed("-c", tmp_path / "mine.yaml")

    assert downloads.MARGIN_SURROGATE in MarginFineTuning.__init__.__defaults__
    assert of("{class_path: blindside.lightning_modules.MarginFineTuning}") == ["clip:RN50"]
    assert of("{network: CGNC, text_encoder: 'clip:ViT-B-32'}") == ["clip:ViT-B-32"]
    assert of("{network: UNet, text_encoder: 'clip:ViT-B-16', surrogate: 'clip:RN50'}") == ["clip:RN50"]


def test_specs_configs_and_grids_add_up(listed):
    grid = ["--grid", "mfclip-table1", "--scale", "small", "--set", "attacks=[SIA,MF-CLIP]"]
    assert listed("clip:RN50", "-c", "recipes/small/cgnc", *grid) == [
        "clip:RN50",
        "clip:ViT-B-16",
        "timm:resnet50.a1_in1k",
    ]


def test_a_model_is_loaded_as_a_job_loads_it(hub, clips, monkeypatch, capsys):
    zero_shot, asked = specs.zero_shot, []
    monkeypatch.setattr(
        specs, "zero_shot", lambda spec, *rest: asked.append(spec) or zero_shot(clips["vit"], *rest)
    )
    main(["download", "timm:test_resnet.r160_in1k", "clip:RN50"])
    assert (hub, asked) == (["test_resnet.r160_in1k"], ["clip:RN50"])
    assert "HF_HUB_OFFLINE=1" in capsys.readouterr().out


def test_a_failure_is_named_and_the_rest_are_fetched(hub, refused):
    with refused("2 of 3 models are missing", "resnet18.a1_in1k: no route to the hub", "unknown weights"):
        main(["download", "timm:resnet18.a1_in1k", "timm:resnet18.absent", "timm:test_resnet.r160_in1k"])
    assert hub == ["resnet18.a1_in1k", "test_resnet.r160_in1k"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "name what to download"),
        (["timm:resnet18"], "timm:NAME.TAG"),
        (["cgnc-table1"], "--grid before a grid"),
        (["-c", "grids/cgnc-table1"], "write --grid cgnc-table1"),
        (["-c", "cgnc"], "recipes/cgnc"),
        (["clip:RN50", "--scale", "small"], "no effect without --grid"),
    ],
)
def test_bad_requests(options, words, refused):
    with refused(words):
        main(["download", *options])
