"""Targets of each image's own, scores along a run, and adversarial images written out and read in."""

import shutil

import numpy as np
import pytest
import torch
from lightning import Trainer
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import blindside
from blindside.cli import main
from blindside.datamodules import NIPS2017DataModule
from blindside.datamodules.stage_data import describe_loader
from blindside.errors import InputError
from blindside.evaluation.image_files import ImageFiles, file_names
from blindside.evaluation.own_targets import own_targets
from blindside.lightning_modules import Evaluation
from tests import toys
from tests.commands.test_resuming import STOPPABLE, stopped
from tests.toys import read_csv, score

TINT = "tests.toys.Tint"
ON_TINT = {"model.surrogate": TINT}
PER_IMAGE = ON_TINT | {"model.targets": "per-image"}


def predictions(folder, row=0):
    return [line for line in read_csv(folder / "predictions.csv") if line["row"] == str(row)]


def column(lines, name):
    return {line["image"]: line[name] for line in lines}


def test_each_image_is_aimed_at_a_wrong_class_that_no_seed_or_limit_changes(images, tmp_path):
    attack, noise = score("mim", images, tmp_path / "all", [TINT], PER_IMAGE)
    lines = predictions(tmp_path / "all")
    assert (attack["target"], attack["target_name"], attack["targeted_success"]) == ("", "per-image", "100.0")
    assert (noise["target_name"], noise["targeted_success"]) == ("per-image", "0.0")
    assert all(line["label"] != line["target"] == line["adversarial_prediction"] for line in lines)
    assert len({(line["label"], line["target"]) for line in lines}) == 6

    score("mim", images, tmp_path / "some", [TINT], PER_IMAGE | {"seed_everything": 3, "data.test_limit": 9})
    assert column(predictions(tmp_path / "some"), "target").items() < column(lines, "target").items()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("images.csv", "ImageId,TrueLabel,TargetClass\na,1,1000\n"),
        ("labels.csv", "filename,label,targeted_label\na.png,0,999\n"),
    ],
)
def test_the_competitions_own_targets_are_used(file, text, tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "images" / "a.png")
    (tmp_path / file).write_text(text)
    loader = NIPS2017DataModule(tmp_path, image_size=8).test_dataloader
    batch = next(iter(loader()))
    assert (batch.labels.tolist(), own_targets(describe_loader(loader), batch, 1000).tolist()) == ([0], [999])


@pytest.mark.parametrize("attack", ["dim", "cwa"])
def test_a_score_along_a_run_is_that_of_a_run_which_ends_there(attack, images, victim, surrogate, tmp_path):
    options = {"model.surrogate": [victim, surrogate], "model.targets": "per-image", "data.test_limit": 8}
    rows = score(attack, images, tmp_path / "along", [TINT], options | {"model.score_at": [5, 2]})
    assert [(row["attack"], row["step"]) for row in rows] == [(attack, "2"), (attack, "5"), ("noise", "")]
    assert float(rows[0]["seconds"]) < float(rows[1]["seconds"])
    for number, steps in enumerate((2, 5)):
        alone = score(attack, images, tmp_path / str(steps), [TINT], options | {"model.attack.steps": steps})[
            0
        ]
        same = ("l2", "ssim", "surrogate_passes", "hit_target")
        assert [rows[number][name] for name in same] == [alone[name] for name in same]


def test_a_stopped_run_keeps_its_steps_and_targets_and_the_report_plots_them(
    images, victim, tmp_path, monkeypatch
):
    options = PER_IMAGE | STOPPABLE | {"model.score_at": [1, 10]}
    score("mim attacks/dim", images, tmp_path / "whole", [victim], options)

    def run():
        return score("mim attacks/dim", images, tmp_path / "run", [victim], options)

    stopped(monkeypatch, run, "TERM 0 1")
    rows = run()
    assert read_csv(tmp_path / "run/predictions.csv") == read_csv(tmp_path / "whole/predictions.csv")

    main(["report", str(tmp_path / "run"), "--out", str(tmp_path / "report")])
    (table,) = (tmp_path / "report" / "tables").glob("passes-*.csv")
    plotted = {(row["Attack"], row["Passes"]): float(row["Targeted success (%)"]) for row in read_csv(table)}
    assert plotted == {
        (row["attack"], row["surrogate_passes"]): float(row["targeted_success"]) for row in rows[:4]
    }
    assert plotted["mim", "1.0"] < plotted["mim", "10.0"]
    assert "a target for each image" in (tmp_path / "report" / "report.html").read_text()


@pytest.mark.parametrize(
    ("attack", "options", "words"),
    [
        ("mim", ON_TINT | {"model.score_at": [20]}, "has no step 20"),
        ("mim", ON_TINT | {"model.score_at": [0]}, "from 1"),
        ("noise", {"model.score_at": [1]}, "takes steps"),
        ("files", {}, "--model.attack.folder"),
    ],
)
def test_bad_input_gets_one_line(attack, options, words, images, tmp_path, refused):
    with refused(words):
        score(attack, images, tmp_path, [TINT], options)


@pytest.fixture(scope="module")
def saved(images, victim, tmp_path_factory):
    """A run that saved all of its images."""
    folder = tmp_path_factory.mktemp("saved")
    score("dim", images, folder, [victim], ON_TINT | {"model.save_images": "all", "model.eps": "6/255"})
    return folder


def test_saved_images_score_as_they_did_in_the_run(saved, images, victim, tmp_path):
    assert len(list((saved / "images" / "1-dim" / "eps-6" / "test").glob("*/*.png"))) == 24
    assert len(list(saved.glob("images/**/*.png"))) == 24
    options = {"model.attack.folder": saved / "images", "model.eps": "6/255", "data.image_size": None}
    files, noise = score("files", images, tmp_path, [victim], options)
    assert read_csv(tmp_path / "predictions.csv") == read_csv(saved / "predictions.csv")
    assert (files["attack"], files["linf"], files["seconds"], noise["attack"]) == ("files", "6", "", "noise")


def test_a_test_gives_the_worst_case_of_the_audits_attacks(images, victim, tmp_path, capsys):
    options = {"model.surrogate": TINT, "model.worst_case": True, "model.score_at": [1, 2]}
    options |= {"model.defenses": [{"class_path": "blindside.defenses.Jpeg"}], "model.eps": "6/255"}
    rows = score("audit/scratch", images, tmp_path, [victim, TINT], options)
    assert "worst-noise" in capsys.readouterr().out
    worst = [row for row in rows if row["attack"].startswith("worst")]
    assert [(row["attack"], row["victim"]) for row in worst] == 2 * [
        ("worst-case", str(victim)),
        ("worst-noise", str(victim)),
    ]
    lost = [
        {one["image"] for one in predictions(tmp_path, at) if one["adversarial_prediction"] != one["label"]}
        for at in range(len(rows))
    ]
    for row in worst[::2]:
        setting = row["victim"], row["defense"]
        tries = [at for at, one in enumerate(rows[:-4]) if (one["victim"], one["defense"]) == setting]
        assert lost[rows.index(row)] == set().union(*(lost[at] for at in tries)) != set()
    assert score("audit/scratch", images, tmp_path, [victim, TINT], options) == rows
    assert "already finished" in capsys.readouterr().out


def test_only_the_images_that_fooled_a_victim_are_kept(saved, images, victim, tmp_path):
    score("dim", images, tmp_path, [victim], ON_TINT | {"model.save_images": "fooled", "model.eps": "6/255"})
    folder = tmp_path / "images" / "1-dim" / "eps-6"
    lost = {
        line["image"] for line in predictions(tmp_path) if line["adversarial_prediction"] != line["label"]
    }
    assert {file.relative_to(folder).as_posix() for file in folder.rglob("*.png")} == lost
    assert 0 < len(lost) < 24


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file.unlink(), "no adversarial image for test/red/3"),
        (lambda file: Image.open(file).resize((16, 16)).save(file), "3.png is 16 x 16 px"),
        (
            lambda file: Image.fromarray(np.asarray(Image.open(file)) + 1).save(file),
            "3.png differs from its original by 7/255",
        ),
        (lambda file: shutil.copy(file, file.with_suffix(".bmp")), "has both"),
    ],
)
def test_a_faulty_file_is_refused_by_name(damage, words, saved, images, tmp_path, refused):
    folder = shutil.copytree(saved / "images", tmp_path / "theirs")
    damage(folder / "1-dim/eps-6/test/red/3.png")
    with refused(words):
        score(
            "files", images, tmp_path / "run", [TINT], {"model.attack.folder": folder, "model.eps": "6/255"}
        )
    assert not (tmp_path / "run" / "results.csv").exists()


def test_images_are_never_saved_into_the_dataset(images, tmp_path, refused):
    data = shutil.copytree(images / "test", tmp_path / "images")
    with refused("would join the dataset"):
        score("noise", data, tmp_path, [TINT], {"model.save_images": "all"})


def test_files_that_changed_are_not_taken_for_finished(saved, images, tmp_path, refused):
    options = {"model.attack.folder": shutil.copytree(saved / "images", tmp_path / "theirs")}
    score("files", images, tmp_path / "run", [TINT], options)
    shutil.copy(images / "test/red/3.png", tmp_path / "theirs/1-dim/eps-6/test/red/3.png")
    with refused("has changed"):
        score("files", images, tmp_path / "run", [TINT], options)


def test_a_users_loader_gets_targets_steps_and_files_too(tmp_path):
    images = toys.random_images(5) / 8 + 0.4
    data = DataLoader(TensorDataset(images, toys.Tint()(images).argmax(1)), 2)
    common = {"victims": toys.Tint(), "data": data, "targets": "per-image", "progress_bar": False}
    made = blindside.evaluate(
        "mim", surrogate=toys.Tint(), score_at=4, save_images="all", run_dir=tmp_path, **common
    )
    again = blindside.evaluate(blindside.load_attack("files", folder=tmp_path / "images"), **common)
    assert made[["hit_target", "l2"]].equals(again[["hit_target", "l2"]])
    assert (made["hit_target"][0], made["step"][0]) == (5, 4)


def test_file_names_stay_distinct_and_inside_their_folder():
    keys = ["a/x.jpg", "a/x.png", "b/x.JPG", "../up.png", "/abs/v1.2"]
    assert file_names(keys) == ["a/x.jpg", "a/x.png", "b/x", "up", "abs/v1.2"]


def test_a_namesake_in_another_class_does_not_stand_in_for_a_missing_file(images, tmp_path):
    (tmp_path / "green").mkdir()
    shutil.copy(images / "test/green/0.png", tmp_path / "green")
    for names in (["blue/0", "green/0"], ["green/0", "blue/0"]):
        with pytest.raises(InputError, match="no adversarial image for blue/0"):
            ImageFiles(str(tmp_path)).require_all(names)


def test_a_runs_folder_is_scored_at_the_size_of_most_of_its_images(saved, images, victim, tmp_path):
    options = {"model.attack.folder": saved, "model.eps": "6/255", "data.image_size": None}
    assert score("files", images, tmp_path, [victim], options)[0]["linf"] == "6"


def test_truncated_files_are_named_as_such_and_can_be_brought_within_the_budget(images, tmp_path, refused):
    folder = shutil.copytree(images / "test", tmp_path / "theirs")
    pixels = np.asarray(Image.open(folder / "red/3.png")).astype(int)
    Image.fromarray((pixels - 7).clip(0).astype(np.uint8)).save(folder / "red/3.png")
    options = {"model.attack.folder": folder, "model.eps": "6/255"}
    with refused("red/3.png has pixels one level below"):
        score("files", images, tmp_path / "refused", [TINT], options)
    options["model.attack.truncated"] = True
    assert score("files", images, tmp_path / "run", [TINT], options)[0]["linf"] == "6"
    with refused("over the budget"):
        score("files", images, tmp_path / "far", [TINT], options | {"model.eps": "5/255"})


class Thousand(nn.Sequential):
    def __init__(self):
        super().__init__(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1000, bias=False))
        self[2].weight.data = torch.linspace(-1, 1, 3000).view(1000, 3)


def test_a_run_whose_listed_targets_changed_is_not_taken_for_finished(images, tmp_path, refused):
    (tmp_path / "nips/images").mkdir(parents=True)
    shutil.copy(images / "test/red/3.png", tmp_path / "nips/images/a.png")

    def run(target):
        (tmp_path / "nips/images.csv").write_text(f"ImageId,TrueLabel,TargetClass\na,1,{target}\n")
        options = {"data.dataset": "nips2017", "model.targets": "per-image", "model.min_clean_accuracy": 0}
        return score("noise", tmp_path / "nips", tmp_path / "run", [f"{__name__}.Thousand"], options)

    assert run(5) == run(5)
    with refused("has changed"):
        run(6)


def test_one_class_leaves_nothing_to_aim_at(images, tmp_path, refused):
    shutil.copytree(images / "test/red", tmp_path / "data/test/red")
    with refused("has one class"):
        victim = {"spec": TINT, "classes": list(toys.CLASSES)}
        score("noise", tmp_path / "data", tmp_path / "run", [victim], {"model.targets": "per-image"})


def test_a_stock_trainer_does_not_overwrite_the_images_of_an_earlier_test(tmp_path):
    images = toys.random_images(4)
    data = DataLoader(TensorDataset(images, toys.Tint()(images).argmax(1)), 2)

    def test():
        module = Evaluation(attacks=["mim"], surrogate=toys.Tint(), victims=[toys.Tint()], save_images="all")
        Trainer(default_root_dir=tmp_path, logger=False, accelerator="cpu").test(module, data, verbose=False)

    test()
    with pytest.raises(InputError, match="earlier test"):
        test()
