import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image

from blindside.cli import main
from blindside.commands import demo, demo_photos
from blindside.core.classes import imagenet_classes
from blindside.runner import lightning_cli
from tests.reporting.folders import Page
from tests.toys import read_csv


def linear_model(seed):
    """A model with ImageNet's 1,000 outputs, which is easy to attack if one holds it."""
    torch.manual_seed(seed)
    layers = torch.nn.AdaptiveAvgPool2d(8), torch.nn.Flatten(), torch.nn.Linear(192, 1000)
    return torch.nn.Sequential(*layers)


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image).astype(int)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def photo_models(monkeypatch):
    monkeypatch.setattr(demo_photos, "SURROGATE", linear_model(0))
    monkeypatch.setattr(demo_photos, "VICTIM", linear_model(1))
    monkeypatch.setattr(demo_photos, "SIZE", 32)


def test_the_demo_runs_every_stage_and_joins_the_results_also_on_a_rerun(
    clips, photo_models, tmp_path, monkeypatch, capsys, refused
):
    run, out = lightning_cli.run_config, tmp_path / "my demo"

    def run_tiny(command, config):
        config |= {"data.val_limit": 16, "data.test_limit": 20, "trainer.precision": "32-true"}
        if command == "test":
            config["model.min_clean_accuracy"] = 0
        else:
            config |= {"data.fraction": 0.1, "trainer.max_epochs": 1}
        if config["run_dir"] == str(out / "surrogate"):
            config["model.surrogate"] = clips["vit"]
        if config["run_dir"] == str(out / "cgnc"):
            config |= {"model.text_encoder": clips["vit"], "model.network.embedding_dim": 16}
        run(command, config)

    monkeypatch.setattr(lightning_cli, "run_config", run_tiny)
    monkeypatch.setattr(demo, "VICTIMS", {"a": "timm:test_resnet", "b": "timm:test_convnext"})

    main(["demo", "--out", str(out), "--seed", "3"])

    rows = read_csv(out / "results.csv")
    # On each of three victims: MF-CLIP, CGNC's four targets and the masked one; noise for all but the last.
    assert [sum(row["attack"] == attack for row in rows) for attack in ("generator", "noise")] == [18, 15]
    assert {(row["victim"].split("/")[-2], row["white_box"]) for row in rows} == {
        *(("a", "false"), ("b", "false"), ("surrogate", "true"))
    }
    attacks = [row for row in rows if row["attack"] == "generator" and row["white_box"] == "false"]
    assert {(row["seen_by_victim"], row["shared_training_images"]) for row in attacks} == {("0", "0")}
    assert {(row["protocol"], row["eps"], row["seed"], row["split"]) for row in rows} == {
        ("held-out", "32", "3", "folder/seed3/val/limit=20,seed=3")
    }
    assert yaml.safe_load((out / "cgnc" / "config.yaml").read_text())["seed_everything"] == 3
    assert len(read_csv(out / "predictions.csv")) == 33 * 20
    assert (out / "examples.png").is_file()
    assert (out / "photos.png").is_file()
    assert rows[:3] == read_csv(out / "test-mfclip" / "results.csv")[:3]
    page = Page(out / "report.html")
    assert all(words in page.text for words in ("generator mfclip", "generator cgnc-masked", "t-SNE"))
    summary = capsys.readouterr().out.partition("On the black-box victims, within 32/255")[2]
    assert [summary.count(measure) for measure in ("accuracy drop", "targeted success")] == [2, 4]

    products = [out / name for name in ("results.csv", "predictions.csv", "report.html", "photos.png")]
    first = [path.read_bytes() for path in products]
    for path in products:
        path.unlink()
    main(["demo", "--out", str(out), "--seed", "3"])
    assert [path.read_bytes() for path in products] == first

    before = contents(out)
    with refused("holds another demo", "'seed': 3"):
        main(["demo", "--out", str(out)])
    assert contents(out) == before


def test_the_summary_averages_over_targets_and_leaves_out_the_surrogate():
    columns = ["victim", "white_box", "attack", "target_name", "targeted_success"]
    rows = [
        ("out/a/weights", False, "generator", "two", 30.0),
        ("out/a/weights", False, "generator", "three", 50.0),
        ("out/a/weights", False, "noise", "two", 8.0),
        ("out/a/weights", False, "noise", "three", 10.0),
        ("out/surrogate/weights", True, "generator", "two", 99.0),
    ]
    targeted = pd.DataFrame(rows, columns=columns).assign(clean_accuracy=95.0, accuracy_drop=[7, 7, 1, 1, 90])

    lines = demo._summary({"T": targeted, "U": targeted.assign(target_name=None)}).splitlines()

    assert [" ".join(line.split()) for line in lines[1:]] == [
        "T a 95.0 targeted success 40.0 9.0 two, three",
        "U a 95.0 accuracy drop 7.0 1.0",
    ]


def test_the_photos_keep_the_budget_and_the_answers_are_the_victims(photo_models, tmp_path, capsys):
    demo_photos.attack_photos(tmp_path, tmp_path / "photos.png", seed=0)

    printed = capsys.readouterr().out
    for photo, passage in zip(demo_photos.PHOTOS, printed.split("aimed at")[1:], strict=True):
        clean = pixels(photo.file(tmp_path, "clean"))
        for version, budget in {"clean": 0, "noise": 16, "attack": 16}.items():
            saved = pixels(photo.file(tmp_path, version))
            assert np.abs(saved - clean).max() == budget
            logits = demo_photos.VICTIM(torch.tensor(saved / 255).float().permute(2, 0, 1)[None])
            assert f"{version:8}{imagenet_classes()[logits.argmax()]} (" in passage
    assert "on 0 of 3 photos, and noise on 0" in printed  # the two models have nothing in common


def test_a_hit_is_counted_for_noise_too(photo_models, tmp_path, capsys):
    with torch.no_grad():
        demo_photos.VICTIM[2].bias[imagenet_classes().index("zebra")] = 100
    demo_photos.attack_photos(tmp_path, tmp_path / "photos.png", seed=0)
    assert "on 1 of 3 photos, and noise on 1" in capsys.readouterr().out


def test_the_photos_resume_and_depend_on_the_seed_but_not_on_the_victim(photo_models, tmp_path, monkeypatch):
    def attacked(name, seed):
        demo_photos.attack_photos(tmp_path / name, tmp_path / "photos.png", seed)
        return [photo.file(tmp_path / name, "attack").read_bytes() for photo in demo_photos.PHOTOS]

    first = attacked("first", 0)
    shutil.copytree(tmp_path / "first", tmp_path / "stopped")
    demo_photos.PHOTOS[1].file(tmp_path / "stopped", "attack").unlink()
    kept = demo_photos.PHOTOS[0].file(tmp_path / "stopped", "attack")
    written = kept.stat().st_mtime_ns
    monkeypatch.setattr(demo_photos, "VICTIM", linear_model(2))

    assert attacked("stopped", 0) == first
    assert kept.stat().st_mtime_ns == written
    assert attacked("other", 1) != first


@pytest.mark.parametrize("file", ["results.csv", "digits/zero/0000.png"])
def test_a_folder_with_other_work_is_refused_untouched(file, tmp_path, refused):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("mine")
    with refused("another run", "--out"):
        main(["demo", "--out", str(tmp_path)])
    assert contents(tmp_path) == {tmp_path / file: b"mine"}


def test_a_bad_seed_is_refused_before_the_folder_is_made(tmp_path, refused):
    with refused("the seed must be"):
        main(["demo", "--out", str(tmp_path / "demo"), "--seed", "-1"])
    assert not (tmp_path / "demo").exists()
