"""Whole audits, of tiny victims."""

import json
import os
import shutil
import signal
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn
from torchvision.transforms.functional import to_tensor

from blindside.attacks import Iterative
from blindside.audit import audit
from blindside.audit.progress import Progress
from blindside.errors import InputError
from tests import toys
from tests.reporting.folders import Page
from tests.wandb_files import launches


class Watched(toys.Tint):
    """Has two more classes than the images, and counts the passes that could give an attack its gradient."""

    differentiated = 0  # on the class, since the audit runs a copy

    def __init__(self):
        super().__init__()
        self.dropout, Watched.differentiated = nn.Dropout(0.9), 0

    def forward(self, images):
        Watched.differentiated += len(images) * images.requires_grad
        logits = super().forward(self.dropout(images))
        return torch.cat([logits[:, :1] - 99, logits.flip(1), logits[:, :1] - 99], 1)


class ReadsTheMark(toys.Tint):
    def forward(self, images):
        return super().forward(images[..., :2, :2])


WATCHED = ["violet", "Red", "green", "blue", "black"]


def export(model, file):
    """With a fixed batch of 5."""
    example = (toys.random_images(5),)
    if file.suffix == ".pt2":
        torch.export.save(torch.export.export(model.eval(), example), file)
    else:
        torch.onnx.export(model.eval(), example, file, verbose=False)
    return file


def answers(out):
    found = defaultdict(list)
    for row in toys.read_csv(out / "predictions.csv"):
        found[int(row["row"])].append(row)
    return found


def pictures(out):
    return {file.relative_to(out): file.read_bytes() for file in (out / "images").rglob("*.png")}


@pytest.mark.usefixtures("whole_training")
def test_an_exported_victim_gets_every_attack_a_worst_case_and_a_report(command, photos, tmp_path, capsys):
    out, victim = tmp_path / "out", export(toys.Tint(), tmp_path / "model.pt2")
    rows = command(victim, "--wandb", eps=None)
    printed = capsys.readouterr().out
    assert printed.index("should take about") < printed.index("Measuring clean accuracy")

    kinds = ["blindside", "blindside", "noise", "worst-case", "worst-noise"]
    for eps in ("4", "8", "16"):
        own = [row for row in rows if row["eps"] == eps]
        assert sorted(row["attack"] for row in own if not row["target_name"]) == sorted(
            [*kinds, "blindside", "pgd"]
        )
        assert sorted(row["attack"] for row in own if row["target_name"] == "per-image") == kinds
        assert {row["linf"] for row in own if not row["attack"].startswith("worst")} == {eps}
    assert {row["attack"] for row in rows if row["white_box"] == "true"} == {"pgd"}
    assert {(row["images"], row["clean_accuracy"], row["image_size"]) for row in rows} == {
        ("11", "100.0", "32")
    }
    assert {row["seen_by_attacker"] for row in rows} == {"0", ""}

    seen = answers(out)
    lost = [
        {one["image"] for one in seen[at] if one["adversarial_prediction"] != one["label"]} for at in seen
    ]
    largest = [at for at, row in enumerate(rows) if row["eps"] == "16"]
    worst = next(at for at in largest if rows[at]["attack"] == "worst-case")
    tries = [at for at in largest if rows[at]["attack"] in ("blindside", "noise")]
    assert lost[worst] == set().union(*(lost[at] for at in tries)) != set()
    splits = json.loads((out / "split.json").read_text())["splits"]
    assert {one["image"] for one in seen[0]} == set(splits["test"])
    assert len({*splits["train"], *splits["test"]}) == len(splits["train"]) + len(splits["test"]) == 21
    assert not list(out.rglob("last.ckpt"))

    # Each saved picture fools the victim within its budget, and each loss to an attack has its picture.
    assert len(pictures(out)) == sum(len(lost[at]) for at, row in enumerate(rows) if row["surrogate_hash"])
    for file in pictures(out):
        adversarial, clean = (
            to_tensor(Image.open(path)) for path in (out / file, photos / file.parent.name / file.name)
        )
        assert toys.CLASSES[toys.Tint()(adversarial[None]).argmax()] != file.parent.name
        assert round(255 * float((adversarial - clean).abs().max())) <= int(
            file.parts[2].removeprefix("eps-")
        )

    accuracy, verdict = (
        float(rows[worst]["adversarial_accuracy"]),
        json.loads((out / "verdict.json").read_text()),
    )
    assert verdict["worst_accuracy"] == pytest.approx(accuracy, abs=1e-3)
    assert [verdict[name] for name in ("images", "held_out_images", "beats_noise", "passed")] == [
        11,
        21,
        True,
        True,
    ]
    assert list(verdict["worst_accuracy_by_eps"]) == ["4", "8", "16"]
    page = Page(out / "report.html").text
    order = [f"the model from 100.0% to {accuracy:.1f}%", "written 16/255", "Accuracy against the budget"]
    order += ["Images that fooled the model", "(fooled)", "never queries the victim", "Provenance"]
    assert sorted(order, key=page.index) == order
    assert page.rindex("What to do next") > page.rindex("Provenance")

    stages = json.loads((out / "audit.json").read_text())["stages"]
    logged = [launch for folder in (*stages, ".") for launch in launches(out / folder)]
    assert (len(logged), len({launch.run.run_group for launch in logged})) == (4, 1)
    assert len(logged[-1].table("results")) == len(rows)
    assert "never queries the victim" in logged[-1].file("report").read_text()

    # The threshold and the name may change afterwards, and `test` can score the same images.
    with pytest.raises(SystemExit, match=r"^1$"):
        command(victim, "--min-accuracy", accuracy + 1, "--name", "<b>Tint", eps=None)
    assert "already finished" in capsys.readouterr().out
    assert "<b>Tint, " in Page(out / "report.html").text
    assert "is below the required" in Page(out / "report.html").text
    assert json.loads((out / "verdict.json").read_text())["passed"] is False
    assert command(victim, "--min-accuracy", 0, eps="[16/255, 4/255, 8/255]") == rows
    (again,) = toys.score(
        "noise", photos, tmp_path / "test", [victim], {"data.split_file": out / "split.json"}
    )
    assert again["split_fingerprint"] == rows[0]["split_fingerprint"]


def test_a_module_with_more_classes_than_folders_is_left_as_it_was(surrogates, photos, tmp_path):
    model = Watched()
    options = {"classes": WATCHED, "surrogates": surrogates, "targets": ["green"], "eps": "16/255"}
    found = audit(model, photos, tmp_path, **options)

    assert (found.images, found.clean_accuracy, found.white_box_accuracy) == (11, 100, 0)
    assert found.worst_accuracy <= found.noise_accuracy
    assert "has 5 classes, and the images cover 3" in found.report.read_text()
    assert model.differentiated == 2 + 10 * 11  # one trial, and then PGD's steps alone
    assert (model.training, model.dropout.training, model.weight.requires_grad) == (True, True, True)
    assert model.weight.grad is None

    model.forward = lambda images: -Watched.forward(model, images)  # no hash can see this
    with pytest.raises(InputError, match="answers differently"):
        audit(model, photos, tmp_path, **options)


def test_an_onnx_victim_with_one_or_two_images_a_class(command, tmp_path):
    data = toys.write_images(tmp_path / "data", 2)
    (data / "red" / "0.png").unlink()
    for name in ("blue", "green"):
        (data / name).rename(data / f"<img src={name}>")
    (tmp_path / "classes.txt").write_text("<img src=blue>\r\n\r\n<IMG SRC=green>\r\nred\r\n", "utf-8-sig")
    victim = export(toys.Tint(), tmp_path / "model.onnx")
    rows = command(victim, "--classes", tmp_path / "classes.txt", data=data)

    assert {(row["images"], row["clean_accuracy"], row["white_box"]) for row in rows} == {
        ("3", "100.0", "false")
    }
    page = (tmp_path / "out" / "report.html").read_text()
    assert "no white-box attack" in page
    assert "<img src=blue>" not in page


def test_with_too_few_images_the_attacker_uses_names_and_no_labels(command, photos, tmp_path):
    shutil.copytree(photos / "green", tmp_path / "data" / "green")
    (tmp_path / "classes.txt").write_text("\n".join(toys.CLASSES))
    rows = command("tests.toys.Tint", "--classes", tmp_path / "classes.txt", data=tmp_path / "data")
    assert {(row["method"], row["labels"]) for row in rows if row["attack"] == "blindside"} == {
        ("Public networks, untargeted", "dataset"),
        ("Public networks, targeted", ""),
        ("ImageNet networks, without labels", "predicted"),
    }
    assert "leans on their names" in Page(tmp_path / "out" / "report.html").text


def test_a_scripted_module_with_folders_named_by_its_outputs(surrogates, photos, tmp_path):
    shutil.copytree(photos / "green", tmp_path / "data" / "2")
    (tmp_path / "data" / "3").mkdir()
    shutil.copy(photos / "blue" / "0.png", tmp_path / "data" / "3")
    found = audit(
        torch.jit.trace(Watched().eval(), toys.random_images()),
        tmp_path / "data",
        tmp_path / "out",
        surrogates=surrogates,
        targets=["name:3"],
        eps="16/255",
    )
    assert (found.images, found.clean_accuracy) == (4, 100)


def test_a_tables_options_reach_every_stage(command, refused, photos, tmp_path):
    data, tint = tmp_path / "data", "tests.toys.Tint"
    data.mkdir()
    rows = ["id,photo,tint,site"]
    for number, file in enumerate(sorted(photos.glob("*/*.png"))):
        shutil.copy(file, data / f"{number}.png")
        rows.append(f"x,{number}.png,{file.parent.name},lab")
    for name in ("a.csv", "b.csv"):
        (data / name).write_text("\n".join(rows))
    with refused("set --table"):
        command(tint, data=data)
    results = command(tint, "--table=a.csv", "--image_column=photo", "--label_column=tint", data=data)
    assert {float(row["clean_accuracy"]) for row in results} == {100}
    options = {"data.table": "b.csv", "data.image_column": "photo", "data.label_column": "tint"}
    assert float(toys.score("noise", data, tmp_path / "test", [tint], options)[0]["clean_accuracy"]) == 100


def test_a_random_frozen_wide_victim_in_inference_mode(surrogates, photos, tmp_path):
    model = nn.Sequential(toys.Tint(), Dropping()).eval()
    with torch.inference_mode():
        frozen = torch.jit.freeze(torch.jit.script(model))
        options = {"size": (32, 48), "randomized": True, "eps": "1/255", "targets": ["red"]}
        found = audit(frozen, photos, tmp_path, surrogates=surrogates, **options)
    assert found.worst_accuracy == found.sample_clean_accuracy < 100  # one level cannot hide a tint of twelve
    assert {row["framing"] for row in toys.read_csv(tmp_path / "results.csv")} == {"mfclip 32x48"}
    assert "same random draws" in found.report.read_text()


class Dropping(nn.Module):
    def forward(self, logits):
        return nn.functional.dropout(logits, 0.25)


class Reversed(toys.Tint):
    def forward(self, images):
        return super().forward(images).flip(1)


@pytest.mark.usefixtures("whole_training")
def test_victims_share_their_images_and_get_a_paired_verdict(command, tmp_path, capsys):
    photos, out = toys.write_images(tmp_path / "photos", 7, grain=4), tmp_path / "out"
    for file in photos.glob("*/*.png"):  # a mark that 16 levels cannot erase
        picture = Image.open(file)
        picture.paste(file.parent.name, (0, 0, 2, 2))
        picture.save(file)
    marked = export(ReadsTheMark(), tmp_path / "marked.onnx")
    others = ["--victim", f"{{spec: {__name__}.Reversed, classes: [red, green, blue]}}", "--targets=red"]
    others += ["--name=Marked", "--name=Plain"]
    with pytest.raises(SystemExit, match=r"^1$"):
        command(marked, *others, "--min-accuracy=70", data=photos)

    printed = capsys.readouterr()
    (failure,) = [line for line in printed.err.splitlines() if line.startswith("Failed")]
    assert "of Plain is below 70%" in failure
    assert "Marked is more robust than Plain" in printed.out
    assert "Marked is more robust to transfer attacks than Plain." in Page(out / "report.html").text
    rows, verdict = toys.read_csv(out / "results.csv"), json.loads((out / "verdict.json").read_text())
    assert len({row["seconds"] for row in rows if row["method"] == "Public networks, untargeted"}) == 1
    assert [row["victim"] for row in rows if row["attack"] == "pgd"] == [f"{__name__}.Reversed"]
    found = [
        (one["victim"], one["clean_accuracy"], one["passed"], one["beats_noise"])
        for one in verdict["victims"]
    ]
    assert found == [("Marked", 100, True, False), ("Plain", 100, False, True)]
    assert (verdict["passed"], verdict["comparisons"][0]["more_robust"]) == (False, "Marked")

    # Damaged results are written again, and eleven images cannot show that an accuracy is above 95%.
    before = answers(out)
    (out / "results.csv").write_text("")
    with pytest.raises(SystemExit, match=r"^1$"):
        command(marked, *others, "--min-accuracy=95", data=photos)
    assert "of Marked needs more images to reach 95%" in capsys.readouterr().err
    assert (len(toys.read_csv(out / "results.csv")), answers(out)) == (len(rows), before)


def test_a_stopped_moved_and_extended_audit_equals_a_straight_one(
    command, photos, tmp_path, monkeypatch, capsys, refused
):
    victim, whole = export(toys.Tint(), tmp_path / "model.pt2"), tmp_path / "whole"
    command(victim, "--images=10", out=whole)

    out, data = tmp_path / "out", shutil.copytree(photos, tmp_path / "data")
    for hook in ("on_train_batch_end", "on_test_batch_end"):
        with monkeypatch.context() as patch:
            patch.setattr(Progress, hook, lambda *_: os.kill(os.getpid(), signal.SIGTERM))
            with pytest.raises(SystemExit, match="143"):
                command(victim, "--images=11", data=data, out=out)
        out, data = out.rename(tmp_path / f"out-{hook}"), data.rename(tmp_path / f"data-{hook}")
    head = next(out.glob("public-1-*/weights.safetensors")).stat().st_mtime_ns
    monkeypatch.chdir(tmp_path)  # so that the victim is spelt another way
    assert {row["images"] for row in command("model.pt2", "--images=6", data=data, out=out)} == {"6"}
    printed = capsys.readouterr().out
    assert "Resuming from step 1\n" in printed
    assert "4 images are scored" in printed
    first = {one["image"] for one in answers(out)[0]}
    assert {f"{file.parent.name}/{file.name}" for file in pictures(out)} <= first
    options = {"data.split_file": out / "split.json", "data.test_limit": 6, "model.min_clean_accuracy": 0}
    toys.score("noise", photos, tmp_path / "test", [victim], options)
    assert {one["image"] for one in answers(tmp_path / "test")[0]} == first

    command(victim, "--images=10", data=data, out=out)
    assert answers(out) == answers(whole)
    assert pictures(out) == pictures(whole) != {}
    assert next(out.glob("public-1-*/weights.safetensors")).stat().st_mtime_ns == head
    with refused("already holds 10 attacked images"):
        command(victim, "--images=6", out=out)
    with refused("another audit", "eps is ['16/255'] there, ['8/255'] here"):
        command(victim, out=out, eps="8/255")
    with refused("another audit", "victim 1.hash"):
        command(export(toys.Tint(49), victim), out=out)


def test_scores_with_a_row_for_each_draw_of_noise_continue(command, tmp_path):
    """Earlier audits saved those rows, and gave only a class for their white-box attack."""
    command("tests.toys.Tint", "--images=5")
    saved = torch.load(tmp_path / "out/scores.ckpt")
    *_, white_box, noise, _ = saved["rows"]
    white_box["attack_settings"] = '{"attack": "WhiteBox"}'
    saved["rows"].append(noise | {"attack_settings": '{"attack": "MoreNoise", "draw": "2"}'})
    torch.save(saved, tmp_path / "out/scores.ckpt")
    assert {row["images"] for row in command("tests.toys.Tint", "--images=6")} == {"6"}


def test_the_white_box_attack_keeps_float32_under_mixed_precision(surrogates, photos, tmp_path, monkeypatch):
    def note(attack, images, task):
        mixed[attack.name] = torch.is_autocast_enabled(images.device.type)
        return images

    mixed = {}
    monkeypatch.setattr(Iterative, "perturb", note)
    monkeypatch.setattr("blindside.audit.scoring.fastest_precision", lambda _: "bf16-mixed")
    audit(toys.Tint(), photos, tmp_path, surrogates=surrogates, images=1, eps="16/255")
    assert mixed == {"blindside": True, "pgd": False}


def test_minutes_only_choose_the_count(command, tmp_path, monkeypatch):
    monkeypatch.setattr("blindside.audit.opening.expected_seconds", lambda *_: (30, 10))
    assert {row["images"] for row in command("tests.toys.Tint", "--minutes=2")} == {"9"}
    assert "9 images, a number that it chose for a run of 2 min" in Page(tmp_path / "out/report.html").text
    assert {row["images"] for row in command("tests.toys.Tint", "--minutes=0.1")} == {"9"}


class Brittle(toys.Tint):
    """Right on every clean image, and wrong on about a third of those that noise has touched."""

    def forward(self, images):
        levels = (255 * images.detach()).round().long().flatten(1)
        is_upset = (levels.amin(1) < 100) & (levels.sum(1) // 32 % 3 == 0)
        logits = super().forward(images)
        return torch.where(is_upset[:, None], logits.roll(1, 1), logits)


def test_attacks_that_are_only_noise_claim_no_harm(surrogates, tmp_path, monkeypatch):
    def random_signs(attack, images, task):
        signs = torch.randint(2, images.shape, generator=stream).to(images) * 2 - 1
        return images + task.eps * signs

    stream = torch.Generator().manual_seed(0)
    monkeypatch.setattr(Iterative, "perturb", random_signs)
    photos = toys.write_images(tmp_path / "photos", 40)
    options = {"surrogates": surrogates, "eps": "16/255"}
    assert audit(Brittle(), photos, tmp_path / "out", images=1, **options).images == 1
    found = audit(Brittle(), photos, tmp_path / "out", images=60, **options)

    assert found.worst_accuracy < found.noise_accuracy - 20  # one draw would be an unfair control
    assert not found.beats_noise
    page = Page(found.report).text
    assert "do not clearly harm the model more than random noise" in page
    assert "cut the accuracy" not in page
    assert "stayed near chance" in page
    assert not any("Own network" in row["method"] for row in toys.read_csv(tmp_path / "out/results.csv"))


@pytest.mark.parametrize("state", ["a finished", "an unfinished"])
def test_an_audit_of_format_1_is_left_as_it_was(state, command, refused, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "samples/format-1/reports/audit", tmp_path / "out")
    if state == "an unfinished":
        (out / "results.csv").unlink()
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    with refused(f"{state} audit by an earlier Blindside", "choose a new --out"):
        command("tests.toys.Tint")
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before
