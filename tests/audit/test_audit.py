"""Whole audits, of tiny victims."""

import json
import os
import shutil
import signal
from collections import defaultdict
from dataclasses import asdict

import pytest
import torch
from PIL import Image
from torch import nn

from blindside.audit import audit, budget, stages
from blindside.audit.progress import Progress
from blindside.cli import main
from blindside.errors import InputError
from tests import toys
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


def test_an_exported_victim_gets_every_attack_a_worst_case_and_a_report(command, photos, tmp_path, capsys):
    out, victim = tmp_path / "out", export(toys.Tint(), tmp_path / "model.pt2")
    rows = command(victim, "--wandb")

    untargeted = [(row["attack"], row["white_box"]) for row in rows if not row["target"]]
    black_box = [(name, "false") for name in (*["dim"] * 4, "generator", "noise", "worst-case")]
    assert sorted(untargeted) == sorted([*black_box, ("pgd", "true")])
    targeted = {(row["attack"], row["target_name"]) for row in rows if row["target"]}
    assert targeted == {(a, b) for a in ("dim", "generator", "noise", "worst-case") for b in toys.CLASSES}
    assert {(row["images"], row["clean_accuracy"], row["image_size"]) for row in rows} == {
        ("11", "100.0", "32")
    }
    assert {row["seen_by_attacker"] for row in rows} == {"0", ""}
    aimed = {row["surrogate"] for row in rows if row["target"] and row["attack"] == "generator"}
    assert aimed == {str(out / "robust" / "weights.safetensors")}
    assert {row["linf"] for row in rows if row["attack"] in ("dim", "pgd", "noise")} == {"16"}
    assert next(row for row in rows if row["attack"] == "pgd")["adversarial_accuracy"] == "0.0"

    seen = answers(out)
    lost = [
        {one["image"] for one in seen[at] if one["adversarial_prediction"] != one["label"]} for at in seen
    ]
    worst = next(at for at, row in enumerate(rows) if row["attack"] == "worst-case")
    assert (
        lost[worst] == set().union(*(lost[at] for at in range(worst) if rows[at]["attack"] != "pgd")) != set()
    )
    splits = json.loads((out / "split.json").read_text())["splits"]
    assert {one["image"] for one in seen[0]} == set(splits["test"])
    assert len({*splits["train"], *splits["test"]}) == len(splits["train"]) + len(splits["test"]) == 21
    assert "never queries the victim" in (out / "report.html").read_text()
    assert not list(out.rglob("last.ckpt"))

    logged = [launch for folder in (*stages.STAGES, ".") for launch in launches(out / folder)]
    assert (len(logged), len({launch.run.run_group for launch in logged})) == (7, 1)
    assert len(logged[-1].table("results")) == len(rows)
    assert "never queries the victim" in logged[-1].file("report").read_text()

    # The threshold may change afterwards, and `test` can score the same images.
    accuracy = float(rows[worst]["adversarial_accuracy"])
    capsys.readouterr()
    with pytest.raises(SystemExit, match=r"^1$"):
        command(victim, "--min-accuracy", accuracy + 1)
    assert "already finished" in capsys.readouterr().out
    assert "is below the required" in (out / "report.html").read_text()
    assert command(victim, "--min-accuracy", 0) == rows
    (again,) = toys.score(
        "noise", photos, tmp_path / "test", [victim], {"data.split_file": out / "split.json"}
    )
    assert again["split_fingerprint"] == rows[0]["split_fingerprint"]


def test_a_module_with_more_classes_than_folders_is_left_as_it_was(surrogates, photos, tmp_path):
    model = Watched()
    found = audit(model, photos, tmp_path, classes=WATCHED, surrogates=surrogates, targets=["green"])

    assert (found.images, found.clean_accuracy, found.white_box_accuracy) == (11, 100, 0)
    assert found.worst_accuracy <= found.noise_accuracy
    assert "cover 3 of the victim" in found.report.read_text()
    assert model.differentiated == 2 + 10 * 11  # one trial, and then PGD's steps alone
    assert (model.training, model.dropout.training, model.weight.requires_grad) == (True, True, True)
    assert model.weight.grad is None

    model.forward = lambda images: -Watched.forward(model, images)  # no hash can see this
    with pytest.raises(InputError, match="answers differently"):
        audit(model, photos, tmp_path, classes=WATCHED, surrogates=surrogates, targets=["green"])


def test_each_victim_is_audited_and_held_to_the_threshold(surrogates, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(
        "blindside.audit.stages._worthwhile", lambda name, *_: name in ("clip", "scratch", "robust")
    )
    photos, out = toys.write_images(tmp_path / "photos", 7), tmp_path / "out"
    for file in photos.glob("*/*.png"):  # a mark that 16 levels cannot erase
        picture = Image.open(file)
        picture.paste(file.parent.name, (0, 0, 2, 2))
        picture.save(file)
    argv = ["audit", f"--data={photos}", f"--out={out}", "--targets=red", "--min-accuracy=70"]
    argv += [f"--{role}={spec}" for role, spec in asdict(surrogates).items()]
    with pytest.raises(SystemExit, match=r"^1$"):
        main([*argv, f"--victim={__name__}.ReadsTheMark", "--victim=tests.toys.Tint"])

    (failure,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Failed")]
    assert "victim-2" in failure
    page = (out / "report.html").read_text()
    assert "ReadsTheMark" in page
    assert "toys.Tint" in page

    (out / "victim-1" / "results.csv").write_text("")
    options = {"surrogates": surrogates, "targets": ["red"]}
    found = audit(f"{__name__}.ReadsTheMark", photos, out / "victim-1", min_accuracy=70, **options)
    assert (found.worst_accuracy, found.passed) == (100, True)
    # Eleven images cannot show that the accuracy is above 95%.
    assert not audit(f"{__name__}.ReadsTheMark", photos, out / "victim-1", min_accuracy=95, **options).passed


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
    assert "class names alone" in page
    assert not (tmp_path / "out" / "robust").exists()
    assert "no white-box control" in page
    assert "<img src=blue>" not in page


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
    )
    assert (found.images, found.clean_accuracy) == (4, 100)


def test_a_stopped_audit_continues_and_refuses_another(command, tmp_path, monkeypatch, capsys, refused):
    out, victim = tmp_path / "out", export(toys.Tint(), tmp_path / "model.pt2")
    monkeypatch.setattr("blindside.audit.budget.Pace.scored_images", lambda *_: 32)  # batches of 4
    for title in ("Training the untargeted generator", "Attacking and scoring"):
        with monkeypatch.context() as patch:
            stop = lambda self, *_, title=title: self.title == title and os.kill(os.getpid(), signal.SIGTERM)  # noqa: E731
            patch.setattr(Progress, "_show", stop)
            with pytest.raises(SystemExit, match="143"):
                command(victim, "--targets", "red")
        if title.startswith("Training"):
            surrogate = (out / "clip" / "weights.safetensors").stat().st_mtime_ns
    spent = json.loads((out / "audit.json").read_text())["spent"]
    monkeypatch.chdir(tmp_path)
    rows = command("model.pt2", "--targets", "red")  # spelt another way

    printed = capsys.readouterr().out
    assert "Resuming from step 1\n" in printed
    assert "4 images are scored" in printed
    assert (out / "clip" / "weights.safetensors").stat().st_mtime_ns == surrogate
    assert {row["images"] for row in rows} == {"11"}
    assert json.loads((out / "audit.json").read_text())["spent"] > spent > 0
    with refused("another audit", "eps is 16/255 there, 8/255 here"):
        command(victim, "--targets", "red", "--eps", "8/255")
    with refused("another audit", "victim_hash"):
        command(export(toys.Tint(49), victim), "--targets", "red")


def test_spent_minutes_skip_the_generators_and_end_the_scoring(command, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(budget.Clock, "left", 0)
    out, victim = tmp_path / "out", export(toys.Tint(), tmp_path / "model.pt2")
    rows = command(victim)

    assert {row["attack"] for row in rows} == {"dim", "noise", "pgd", "worst-case"}
    assert {row["images"] for row in rows} == {"2"}
    assert "no time to train the targeted generator" in (out / "report.html").read_text()
    assert not (out / "pretrained").exists()
    options = {"data.split_file": out / "split.json", "data.test_limit": 2}
    toys.score("noise", photos, tmp_path / "test", [victim], options | {"model.min_clean_accuracy": 0})
    assert [one["image"] for one in answers(tmp_path / "test")[0]] == [
        one["image"] for one in answers(out)[0]
    ]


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
    assert found.worst_accuracy == found.clean_accuracy < 100  # one level cannot hide a tint of twelve
    assert {row["framing"] for row in toys.read_csv(tmp_path / "results.csv")} == {"mfclip 32x48"}
    assert "same random draws" in found.report.read_text()


class Dropping(nn.Module):
    def forward(self, logits):
        return nn.functional.dropout(logits, 0.25)


def test_an_audit_from_when_modules_were_wrapped_is_recognised(
    surrogates, photos, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(budget.Clock, "left", 0)
    model = nn.Sequential(toys.Tint(), nn.Softmax(1))
    audit(model, photos, tmp_path, surrogates=surrogates)
    journal = json.loads((tmp_path / "audit.json").read_text())
    assert sum(journal["plan"]["signature"]) == pytest.approx(1)  # its own scores, as they were stored then
    journal["settings"]["victim_code"] = "of a wrapper"
    (tmp_path / "audit.json").write_text(json.dumps(journal))
    with pytest.raises(InputError, match="victim_code"):
        audit(model, photos, tmp_path, surrogates=surrogates)
    del journal["wraps_modules"]
    (tmp_path / "audit.json").write_text(json.dumps(journal))
    for _ in range(2):
        audit(model, photos, tmp_path, surrogates=surrogates)
    assert capsys.readouterr().out.count("already finished") == 2


def test_an_audit_from_when_a_models_names_were_not_read_is_recognised(command, monkeypatch, capsys):
    monkeypatch.setattr(budget.Clock, "left", 0)
    command("tests.toys.Tint")
    monkeypatch.setattr(toys.Tint, "classes", ["Blue", "Green", "Red"], raising=False)
    command("tests.toys.Tint")
    assert "already finished" in capsys.readouterr().out
