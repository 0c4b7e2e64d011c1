"""What a run folder holds stays true: changed inputs, damaged files, rival launches and several attacks."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml
from lightning import Callback
from PIL import Image

from blindside.cli import main
from blindside.runner.lightning_cli import run
from tests import toys
from tests.commands.test_resuming import STOPPABLE, TINY_VICTIM, stopped
from tests.toys import fit, read_csv, score

TINT = "tests.toys.Tint"


@pytest.fixture
def photos(images, tmp_path):
    return shutil.copytree(images, tmp_path / "photos")


def change_one_pixel(file):
    picture = Image.open(file)
    picture.putpixel((0, 0), (0, 0, 0))
    picture.save(file)


@pytest.mark.parametrize("finished", [False, True])
def test_a_fit_does_not_go_on_with_changed_images(finished, photos, tmp_path, monkeypatch, refused):
    def launch():
        return fit("victim", photos, tmp_path / "run", TINY_VICTIM | STOPPABLE)

    launch() if finished else stopped(monkeypatch, launch, "TERM 0 2")
    one, other, spare = photos / "train/red/0.png", photos / "train/blue/0.png", tmp_path / "spare"
    for source, destination in ((one, spare), (other, one), (spare, other)):  # the same files, relabelled
        source.rename(destination)
    with refused("training images changed"):
        launch()


@pytest.mark.parametrize("finished", [False, True])
def test_a_test_does_not_go_on_with_changed_images(finished, photos, tmp_path, monkeypatch, refused):
    def launch():
        return score("noise", photos, tmp_path / "run", [TINT], STOPPABLE)

    launch() if finished else stopped(monkeypatch, launch, "TERM 0 1")
    change_one_pixel(photos / "test/red/7.png")
    with refused("weights or images"):
        launch()


@pytest.mark.parametrize("finished", [False, True])
def test_victims_that_traded_files_are_noticed(
    finished, images, victim, surrogate, tmp_path, monkeypatch, refused
):
    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]

    def launch(*sources):
        for source, file in zip(sources, files, strict=True):
            shutil.copy(source, file)
        return score("noise", images, tmp_path / "run", files, STOPPABLE | {"model.allow_overlap": True})

    launch(victim, surrogate) if finished else stopped(
        monkeypatch, lambda: launch(victim, surrogate), "TERM 0 1"
    )
    with refused("weights or images"):
        launch(surrogate, victim)


def test_an_edited_attack_file_is_noticed(images, tmp_path, refused):
    def launch(steps):
        attack = {"class_path": "blindside.attacks.Iterative", "init_args": {"steps": steps}}
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"model": {"attack": attack}}))
        options = {
            "model.attacks": [tmp_path / "mine.yaml"],
            "model.surrogate": TINT,
            "model.victims": [TINT],
        }
        main(toys.arguments("test", "", images, tmp_path / "run", options))

    launch(2)
    launch(2)
    with refused("attack file"):
        launch(3)


@pytest.mark.parametrize(
    ("name", "kept"),
    [("results.csv", 0), ("results.csv", -3), ("predictions.csv", 200), ("predictions.csv", None)],
)
def test_damaged_results_are_scored_again(name, kept, images, tmp_path, capsys):
    score("noise", images, tmp_path, [TINT])
    whole, file = (tmp_path / "predictions.csv").read_bytes(), tmp_path / name
    file.unlink() if kept is None else file.write_bytes(file.read_bytes()[:kept])
    assert score("noise", images, tmp_path, [TINT])[0]["images"] == "24"
    assert (tmp_path / "predictions.csv").read_bytes() == whole
    assert "damaged" in capsys.readouterr().out


def test_a_cut_card_does_not_stop_a_fit_and_cut_weights_are_not_finished(
    images, tmp_path, monkeypatch, refused
):
    def launch():
        return fit("victim", images, tmp_path, TINY_VICTIM | STOPPABLE)

    stopped(monkeypatch, launch, "TERM 0 2")
    (tmp_path / "run.json").write_text('{"format": 1, "vers')
    weights = launch()
    whole = toys.weights_hash(weights)
    assert json.loads((tmp_path / "run.json").read_text())["weights_hash"] == whole
    weights.write_bytes(weights.read_bytes()[:-100])
    with refused("is damaged: delete it"):
        launch()
    weights.unlink()
    assert toys.weights_hash(launch()) == whole


def test_a_second_launch_is_kept_out_and_leftovers_are_removed(images, tmp_path):
    argv = toys.arguments("test", "attacks/noise", images, tmp_path, {"model.victims": [TINT]})
    (tmp_path / ".predictions.csv.4242.partial").touch()

    class Rival(Callback):
        def on_test_start(self, *_):
            command = [sys.executable, "-m", "blindside", *argv]
            self.outcome = subprocess.run(command, capture_output=True, text=True, timeout=300)

    run(argv, rival := Rival())
    assert rival.outcome.returncode == 2
    assert "another launch is running" in rival.outcome.stderr
    assert len(read_csv(tmp_path / "results.csv")) == 1
    assert not list(tmp_path.glob(".*"))


def test_every_run_says_which_images_it_uses(photos, tmp_path, capsys):
    shutil.rmtree(photos / "test")
    weights = fit("victim", photos, tmp_path / "fit", TINY_VICTIM | {"data.train_split": "test"})
    assert "Training on 12 images of folder/folders/val" in capsys.readouterr().out
    score(
        "noise",
        photos,
        tmp_path / "test",
        [weights],
        {"data.test_split": "train", "model.min_clean_accuracy": 0},
    )
    assert "Scoring 48 images of folder/folders/train" in capsys.readouterr().out


def steps_by_attack(images, run_dir, *words):
    options = {"model.surrogate": TINT, "model.victims": [TINT], "data.test_limit": 4}
    main(
        [
            *toys.arguments("test", "", images, run_dir, options | {"model.min_clean_accuracy": 0}),
            *map(str, words),
        ]
    )
    return [(row["attack"], float(row["surrogate_passes"])) for row in read_csv(run_dir / "results.csv")]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-c attacks/mim -c attacks/dim", [("mim", 10), ("dim", 10)]),
        ("--model.attacks [mim,dim]", [("mim", 10), ("dim", 10)]),
        ("-c attacks/mim --model.attacks [dim]", [("mim", 10), ("dim", 10)]),
        ("-c attacks/mim -c attacks/dim --model.attack.steps 2", [("mim", 2), ("dim", 2)]),
        (
            "-c attacks/mim --model.attack.steps=2 -c attacks/dim --model.attack.steps=3",
            [("mim", 2), ("dim", 3)],
        ),
        ("-c attacks/mim --model.attack.steps=2 -c attacks/mim", [("mim", 2), ("mim", 10)]),
        ("-c attacks/mim -c attacks/mim", [("mim", 10)]),
        ("--model.attacks mim", [("mim", 10)]),
        ("-c attacks/mim -c DOTTED -c attacks/dim", [("mim", 3), ("dim", 10)]),
        ("-c attacks/mim -c attacks/dim -c FEWER", [("mim", 4), ("dim", 4)]),
        ("-c attacks/dim -c FEWER", [("dim", 4)]),
    ],
)
def test_every_attack_that_is_named_runs(words, expected, images, tmp_path):
    (tmp_path / "FEWER").write_text("model: {attack: {init_args: {steps: 4}}}")
    (tmp_path / "DOTTED").write_text("model.attack.steps: 3")
    words = [tmp_path / word if word.isupper() else word for word in words.split()]
    assert steps_by_attack(images, tmp_path / "run", *words) == [*expected, ("noise", 0)]
    assert steps_by_attack(
        images, tmp_path / "again", "-c", tmp_path / "run/config.yaml", "--run_dir", tmp_path / "again"
    ) == [
        *expected,
        ("noise", 0),
    ]


def test_an_option_that_would_reach_no_attack_is_refused(images, tmp_path, refused):
    with refused("--model.attack.steps", "-c attacks/mim"):
        steps_by_attack(images, tmp_path, "--model.attacks=[mim, dim]", "--model.attack.steps=2")
    with refused("would replace several"):
        steps_by_attack(
            images, tmp_path, "-c=attacks/mim", "-c=attacks/dim", "--model.attack=blindside.attacks.Noise"
        )
    (tmp_path / "aimed.yaml").write_text("model: {attack: blindside.attacks.Iterative, targets: [red]}")
    with refused("also sets model.targets"):
        steps_by_attack(images, tmp_path, f"--model.attacks=[{tmp_path / 'aimed.yaml'}]")


def test_the_image_size_follows_an_attacks_own_models(images, victim, unet, tmp_path):
    for name, entry in {"own": {"attack": "mim", "surrogate": victim}, "file": {"attack": unet}}.items():
        options = {"model.attacks": [entry], "model.victims": [TINT], "data.image_size": None}
        main(toys.arguments("test", "", images, tmp_path / name, options))
        assert read_csv(tmp_path / name / "results.csv")[0]["image_size"] == "32"


def test_attacks_score_the_same_together_as_alone(images, victim, surrogate, cgnc, tmp_path):
    options = {"model.surrogate": surrogate, "model.eps": "8/255", "model.targets": ["red"]}
    with_generator = options | {"model.generator": cgnc}
    score("dim attacks/generator", images, tmp_path / "both", [victim], with_generator)
    score("dim", images, tmp_path / "dim", [victim], options)
    score("generator", images, tmp_path / "generator", [victim], with_generator)

    def answers(name):
        return [line["adversarial_prediction"] for line in read_csv(tmp_path / name / "predictions.csv")]

    assert answers("both") == answers("dim")[:24] + answers("generator")
