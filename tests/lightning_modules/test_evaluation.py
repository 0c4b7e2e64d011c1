import subprocess
import sys

import pytest
import torch
from PIL import Image
from torch import Tensor

from blindside.attacks import Attack, Task
from blindside.cli import main
from blindside.defenses import Defense
from blindside.objectives import CrossEntropy
from tests import toys
from tests.toys import read_csv, score

TINT = "tests.toys.Tint"
COLUMNS = "attack surrogate victim defense eps target white_box images clean_accuracy adversarial_accuracy"
COLUMNS += " accuracy_drop fooling_rate targeted_success"


class OneStep(Attack):
    def perturb(self, images: Tensor, task: Task) -> Tensor:
        loss = CrossEntropy().bind(task.surrogate, images, task.goal)
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(loss(images.requires_grad_()).sum(), images)
        return images - gradient.sign()


class SwapChannels(Defense):
    def __call__(self, images: Tensor) -> Tensor:
        return images.flip(1)


class Float32Only(toys.Tint):
    def forward(self, images):
        logits = super().forward(images)
        assert logits.dtype == torch.float32
        assert not self.training
        return logits


ONE_STEP = {"model.attack": f"{__name__}.OneStep"}


def pick(rows, **wanted):
    (row,) = [row for row in rows if all(row[key] == str(value) for key, value in wanted.items())]
    return row


def test_generator_beats_the_control_on_its_surrogate(images, unet, surrogate, victim, tmp_path, capsys):
    rows = score("generator", images, tmp_path, [victim, surrogate], {"model.generator": unet})

    assert list(rows[0])[:13] == COLUMNS.split()
    assert len(rows) == 4
    attack, noise = (pick(rows, attack=name, victim=surrogate) for name in ("generator", "noise"))
    assert float(attack["accuracy_drop"]) > float(noise["accuracy_drop"]) + 30
    assert (attack["white_box"], noise["white_box"]) == ("true", "true")
    assert (attack["surrogate"], attack["eps"], attack["images"], attack["linf"]) == (
        str(surrogate),
        "16",
        "24",
        "16",
    )
    assert attack["target"] == attack["targeted_success"] == attack["defense"] == ""
    assert pick(rows, attack="generator", victim=victim)["white_box"] == "false"
    printed = capsys.readouterr().out
    assert "same-images" in printed
    assert "one seed" in printed
    assert "ASR" not in printed
    assert Image.open(tmp_path / "examples.png").width == 4 + 8 * 164


def test_rates_follow_from_the_per_image_predictions(images, cgnc, surrogate, tmp_path):
    rows = score("generator", images, tmp_path, [surrogate], {"model.generator": cgnc})
    predictions = read_csv(tmp_path / "predictions.csv")

    assert [(row["attack"], row["target"], row["target_name"]) for row in rows] == [
        (attack, str(index), name)
        for attack in ("generator", "noise")
        for index, name in enumerate(toys.CLASSES)
    ]
    for number, row in enumerate(rows):
        own = [one for one in predictions if one["row"] == str(number)]
        hits = sum(one["adversarial_prediction"] == row["target"] for one in own)
        assert len({one["image"] for one in own}) == 24
        assert float(row["targeted_success"]) == pytest.approx(100 * hits / 24, abs=1e-3)
    generator, noise = (
        sum(float(row["targeted_success"]) for row in part) / 3 for part in (rows[:3], rows[3:])
    )
    assert noise == pytest.approx(100 / 3, abs=1e-3)
    assert generator > 60


@pytest.mark.parametrize(
    ("split", "protocol", "seen"),
    [("test", "same-images", "24"), ("val", "held-out", "0"), ("all", "mixed", "24")],
)
def test_results_name_the_protocol_and_split(images, unet, tmp_path, split, protocol, seen):
    row = score("generator", images, tmp_path, [TINT], {"model.generator": unet, "data.test_split": split})[0]
    assert (row["protocol"], row["seen_by_attacker"]) == (protocol, seen)
    assert row["split"].endswith(split)
    assert row["split_fingerprint"]
    assert len(row["victim_hash"]) == len(row["surrogate_hash"]) == len(row["generator_hash"]) == 64


def test_images_that_only_the_surrogate_saw_are_not_held_out(images, cgnc, victim, tmp_path, capsys):
    row = score("generator", images, tmp_path, [victim], {"model.generator": cgnc})[0]
    assert (row["protocol"], row["seen_by_victim"], row["shared_training_images"]) == (
        "same-images",
        "0",
        "48",
    )
    assert "shares 48 training images" in capsys.readouterr().out


def test_a_victim_is_not_scored_on_its_training_images_under_any_name(victim, tmp_path, refused):
    copy = toys.write_images(tmp_path / "copy", 16, seed=0)
    with refused("trained on 48 of the 48"):
        score("noise", copy, tmp_path / "run", [victim], {"data.test_split": "all"})
    rows = score(
        "noise", copy, tmp_path / "run", [victim], {"data.test_split": "all", "model.allow_overlap": True}
    )
    assert rows[0]["seen_by_victim"] == "48"


def test_each_budget_takes_effect_and_zero_changes_nothing(images, unet, surrogate, tmp_path):
    rows = score(
        "generator", images, tmp_path, [surrogate], {"model.generator": unet, "model.eps": [0, "4/255"]}
    )
    for attack in ("generator", "noise"):
        zero = pick(rows, attack=attack, eps=0)
        assert (zero["accuracy_drop"], zero["fooling_rate"], zero["linf"], zero["psnr"]) == (
            "0.0",
            "0.0",
            "0",
            "",
        )
        assert pick(rows, attack=attack, eps=4)["linf"] == "4"


def test_gradient_attacks_work_under_default_settings_and_victims_stay_in_float32(images, tmp_path):
    options = ONE_STEP | {"model.surrogate": "tests.toys.Tint", "trainer.precision": "bf16-mixed"}
    attack, noise = score("noise", images, tmp_path, [f"{__name__}.Float32Only"], options)
    assert (attack["attack"], attack["accuracy_drop"], attack["surrogate_passes"]) == (
        "one-step",
        "100.0",
        "1.0",
    )
    assert (noise["accuracy_drop"], noise["surrogate_passes"], noise["psnr"]) == ("0.0", "0.0", "24.0484")


def test_defences_apply_to_the_clean_images_too(images, tmp_path):
    plain, swapped = score(
        "noise", images, tmp_path, [TINT], {"model.defenses": [f"{__name__}.SwapChannels"]}
    )
    assert (plain["defense"], plain["clean_accuracy"]) == ("", "100.0")
    assert (swapped["defense"], swapped["clean_accuracy"], swapped["fooling_rate"]) == (
        "swapchannels",
        "33.3333",
        "0.0",
    )


def test_victims_are_matched_to_the_data_by_class_name(victim, tmp_path):
    root = toys.write_images(tmp_path / "data", 4, seed=9, classes=("Blue", "absent", "RED"))
    for file in (root / "absent").iterdir():
        file.unlink()
    (root / "absent").rmdir()
    row = score("noise", root, tmp_path / "run", [victim], {"data.test_split": "all"})[0]
    assert row["clean_accuracy"] == "100.0"


def test_a_surrogate_of_other_classes_needs_an_explicit_choice_of_labels(images, tmp_path, refused):
    options = ONE_STEP | {"model.surrogate": {"spec": TINT, "classes": ["cat", "dog", "fox"]}}
    with refused("classes do not match", "'blue'", "--model.labels predicted"):
        score("noise", images, tmp_path, [TINT], options)
    for labels in ("predicted", "published"):
        row = score("noise", images, tmp_path / labels, [TINT], options | {"model.labels": labels})[0]
        assert (row["labels"], row["accuracy_drop"]) == (labels, "100.0")


def test_near_chance_stops_the_run_and_leaves_the_folder_free(images, tmp_path, refused):
    shifted = {"spec": TINT, "classes": ["green", "red", "blue"]}
    with refused("0.0% clean accuracy", "class order"):
        score("noise", images, tmp_path, [shifted])
    assert (
        score("noise", images, tmp_path, [shifted], {"model.min_clean_accuracy": 0})[0]["clean_accuracy"]
        == "0.0"
    )


def test_unlabelled_images_give_only_the_rates_that_need_no_labels(images, cgnc, surrogate, tmp_path):
    options = {"model.generator": cgnc, "model.targets": "RED", "data.test_split": "all"}
    row = score("generator", images / "test" / "blue", tmp_path, [surrogate], options)[0]
    assert row["clean_accuracy"] == row["accuracy_drop"] == ""
    assert (row["target"], row["images"]) == ("2", "8")
    assert row["fooling_rate"] != ""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model.generator": None}, "no trained generator"),
        ({"model.eps": 16}, "write 16/255"),
        ({"model.victims": []}, "--model.victims"),
        ({"model.victims": ["timm:resnet81.a1_in1k"]}, "did you mean resnet18"),
        ({"model.victims": [{"spec": TINT, "classes": ["a", "b", "c"]}]}, "classes do not match"),
        ({"model.victims": [{"spec": TINT, "sise": 8}]}, "a mapping of spec, classes, size"),
        ({"model.victims": ["torch.nn.Identity"]}, "not 4 x classes"),
        ({"model.victims": ["torch.nn.Linear"]}, "init_args"),
        ({"data.fraction": 0.5}, "only affects training"),
        ({"model.targets": [1]}, "untargeted"),
        ({"model.surrogate": TINT}, "was trained against"),
        ({"model.labels": "predicted"}, "only affects"),
        ({"model.attack": "blindside.attacks.Noise"}, "does not use --model.generator"),
        ({"data.root": "no/such/folder"}, "no/such/folder"),
        ({"trainer.limit_test_batches": 2}, "--data.test_limit"),
        ({"ckpt_path": "last.ckpt"}, "ckpt_path"),
        ({"trainer.precision": "bf16-true"}, "use bf16-mixed"),
    ],
)
def test_bad_input_gets_one_line(images, unet, tmp_path, refused, options, words):
    with refused(words):
        score("generator", images, tmp_path, [TINT], {"model.generator": unet} | options)
    assert not list(tmp_path.iterdir())


def test_a_prime_number_of_images_gives_the_same_predictions_on_two_processes(images, cgnc, victim, tmp_path):
    options = {
        "model.generator": cgnc,
        "model.victims": [victim],
        "data.test_limit": 23,
        "model.eps": "64/255",
        "trainer.accelerator": "cpu",
    }
    main(toys.arguments("test", "attacks/generator", images, tmp_path / "one", options))
    argv = toys.arguments(
        "test", "attacks/generator", images, tmp_path / "two", options | {"trainer.devices": 2}
    )
    subprocess.run([sys.executable, "-m", "blindside", *argv], check=True, timeout=300)

    one, two = (read_csv(tmp_path / run / "predictions.csv") for run in ("one", "two"))
    assert len(one) == 23 * 6
    assert one == two


class Flattens(toys.Tint):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 3, 3)
        torch.nn.init.dirac_(self.convolution.weight)
        torch.nn.init.zeros_(self.convolution.bias)

    def forward(self, images):
        return super().forward(self.convolution(images).view(len(images), -1).view(-1, 3, 30, 30))


def test_a_users_network_may_call_view(images, tmp_path):
    assert score("pgd", images, tmp_path, [f"{__name__}.Flattens"])[0]["accuracy_drop"] == "100.0"


def test_each_victim_is_attacked_towards_the_same_named_class(images, tmp_path):
    victims = [{"spec": TINT, "classes": list(order)} for order in (toys.CLASSES, toys.CLASSES[::-1])]
    rows = score(
        "pgd",
        images / "test" / "green",
        tmp_path,
        victims,
        {"model.targets": "red", "data.test_split": "all"},
    )
    predictions = [one for one in read_csv(tmp_path / "predictions.csv") if one["row"] in "01"]
    assert [(row["target"], row["target_name"]) for row in rows[:2]] == [("2", "red")] * 2
    assert {one["adversarial_prediction"] for one in predictions} == {"2"}


@pytest.mark.parametrize(
    "layer", [torch.nn.Dropout(), torch.nn.BatchNorm2d(3)], ids=["dropout", "batch-norm"]
)
def test_a_model_exported_in_training_mode_is_refused(images, tmp_path, refused, layer):
    for name, training in {"train.pt2": True, "eval.pt2": False}.items():
        network = torch.nn.Sequential(layer, Flattens()).train(training)
        layer.apply(lambda one: getattr(one, "reset_running_stats", int)())
        torch.export.save(torch.export.export(network, (toys.random_images(),)), tmp_path / name)
    with refused("training mode"):
        score("noise", images, tmp_path / "run", [tmp_path / "train.pt2"])
    assert score("pgd", images, tmp_path / "run", [tmp_path / "eval.pt2"])[0]["accuracy_drop"] == "100.0"
