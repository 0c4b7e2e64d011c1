"""The check of a victim, and users' models, through `test`, `audit`, `fit` and `evaluate` alike."""

import random
import sys
import warnings
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import blindside
from blindside.audit import audit
from blindside.core import spawning
from blindside.datamodules import FolderDataModule
from blindside.datamodules.framing import CentreCrop
from blindside.errors import InputError
from blindside.evaluation import checkup
from blindside.models import Classifier, ModelSpec, Preprocessing, load_classifier
from blindside.models.classifier import IMAGENET_STATISTICS
from tests import toys


class Bgr(toys.Tint):
    def forward(self, images):
        return super().forward(images.flip(1))


class Unscaled(toys.Tint):
    """Takes 0 to 255. On less, its bias decides."""

    def forward(self, images):
        return super().forward(images / 255) + images.new_tensor([0.1, 0, 0])


class Broken(toys.Tint):
    def forward(self, images):
        return super().forward(images) * torch.nan


class Constant(toys.Tint):
    def forward(self, images):
        return super().forward(images * 0)


class Noisy(toys.Tint):
    """Draws from all three generators, and is wrong for about one image in five."""

    def forward(self, images):
        draws = torch.rand(len(images), 1) + torch.tensor(np.random.rand(len(images), 1)) + random.random()
        logits = super().forward(images)
        return logits.where(draws.to(images) % 1 > 0.2, logits.roll(1, 1))


class Unseedable(toys.Tint):
    def forward(self, images):
        return super().forward(images) + np.random.default_rng().random()


class Wide(toys.Tint):
    """Takes 32 x 48 px, as NHWC, and gives probabilities in a dict."""

    def forward(self, images):
        return {"out": super().forward(images.reshape(len(images), 32, 48, 3).permute(0, 3, 1, 2)).softmax(1)}


def evaluate(victim, images, attack="noise", **options):
    data = FolderDataModule(images, image_size=32, workers=0, test_split="all")
    return blindside.evaluate(attack, victims=victim, data=data, progress_bar=False, **options)


@pytest.mark.parametrize("command", ["test", "audit"])
@pytest.mark.parametrize(
    ("victim", "words"),
    [
        (Broken, "returns NaN"),
        (Constant, "gives every image one answer, 'blue'"),
        (Noisy, "answers at random.*randomized"),
        (Bgr, "channel order is probably wrong.*100% with BGR channels.*channels:? bgr"),
        (Unscaled, "normalisation is probably wrong.*100% with pixels from 0 to 255"),
    ],
)
def test_both_commands_stop_with_the_cause_and_the_cure(command, victim, words, images, tmp_path):
    run = {
        "test": lambda: evaluate(victim(), images),
        "audit": lambda: audit(victim(), images, tmp_path / "out"),
    }
    with pytest.raises(InputError, match=words):
        run[command]()
    assert not (tmp_path / "out").exists()


def test_each_cure_works_as_it_is_printed(images, tmp_path, capsys):
    mean, std = IMAGENET_STATISTICS
    twice = {"spec": "tests.toys.Tint", "mean": mean, "std": std}
    for number, victim in enumerate([{"spec": f"{__name__}.Bgr"}, {"spec": f"{__name__}.Unscaled"}, twice]):
        with pytest.raises(SystemExit):
            toys.score("noise", images, tmp_path, [victim])
        cure = capsys.readouterr().err.partition("which is ")[2].partition(";")[0]
        (row,) = toys.score(
            "noise", images, tmp_path / str(number), f"[{cure.replace('...', victim['spec'])}]"
        )
        assert row["clean_accuracy"] == "100.0"


def sample_of(counts):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    images = 0.4 + toys.random_images(len(labels), 4) / 50
    images[range(len(labels)), 2 - labels] += 0.05
    return checkup.CleanSample.gather([(images, labels)])


def test_one_answer_is_refused_however_often_it_is_right():
    padded = nn.Sequential(toys.Tint(), nn.Linear(3, 1), nn.Sigmoid(), nn.ConstantPad1d((1, 0), 0))
    with pytest.raises(InputError, match=r"95\.0%.*one answer.*return that alone"):
        checkup.check_victim(load_classifier(padded).align(["blue", "green"], 4), sample_of([2, 38]))


def test_one_class_or_no_labels_excuse_one_answer_but_not_one_score():
    blue = sample_of([20])
    for sample, accuracy in [(blue, 100), (checkup.CleanSample(blue.images, blue.labels - 1), None)]:
        assert checkup.check_victim(Classifier(toys.Tint(), classes=toys.CLASSES), sample) == accuracy
        with pytest.raises(InputError, match="one answer, even noise"):
            checkup.check_victim(Classifier(Constant(), classes=toys.CLASSES), sample)


@given(st.floats(0.6, 1), st.integers(0, 99))
def test_a_sound_victim_passes_on_noisy_labels(share, seed):
    sample, draws = sample_of([30, 30, 30]), np.random.default_rng(seed)
    labels = np.where(draws.random(90) < share, sample.labels, draws.integers(3, size=90))
    victim = Classifier(toys.Tint(), classes=toys.CLASSES)
    found = checkup.check_victim(victim, checkup.CleanSample(sample.images, labels))
    assert found == pytest.approx(100 * (labels == sample.labels).mean())
    assert victim.preprocessing == Preprocessing()


def test_a_lean_towards_the_common_class_is_no_better_input():
    class Leaning(toys.Tint):
        """Always says blue for pixels from 0 to 255, but for the rare green image."""

        def forward(self, images):
            logits = super().forward(images)
            is_kept = (images.mean((1, 2, 3)) < 2) | (torch.arange(len(images)) == 15)
            return logits.where(is_kept[:, None], logits.new_tensor([9, 0, 0]))

    sample = sample_of([190, 66])
    labels = np.where(np.arange(256) < 236, 0, sample.labels)  # it is right for 81% of the blue images
    victim = Classifier(Leaning(), classes=toys.CLASSES)
    assert checkup.check_victim(victim, checkup.CleanSample(sample.images, labels)) == 100 * 210 / 256


def test_mending_a_third_of_two_dozen_images_is_clear():
    sample = sample_of([8, 8, 8])
    right = nn.functional.one_hot(torch.from_numpy(sample.labels)).float()
    own = torch.cat([right[:8].roll(1, 1), 9 * right[8:]])  # surer where it is right, so no loss confirms it
    assert checkup._is_clear(sample, right, own)


def test_two_images_are_not_held_against_a_victim():
    sample = checkup.CleanSample(sample_of([1, 1]).images, np.array([0, 2]))
    assert checkup.check_victim(Classifier(toys.Tint(), classes=toys.CLASSES), sample) == 50


def test_classes_that_the_sample_lacks_decide_about_one_answer(images):
    pool, blue = FolderDataModule(images, image_size=32, test_split="all").scored, sample_of([20])
    biased = nn.Sequential(toys.Tint(), nn.ConstantPad1d((1, -1), 1000))
    with pytest.raises(InputError, match="one answer, 'blue'"):
        checkup.check_victim(Classifier(biased, classes=toys.CLASSES), blue, pool=pool)
    one_missed = checkup.CleanSample(blue.images, np.array([0] * 19 + [1]))
    assert checkup.check_victim(Classifier(toys.Tint(), classes=toys.CLASSES), one_missed, pool=pool) == 95


def test_a_random_onnx_victim_repeats_its_draws_once_it_is_declared(images, tmp_path):
    class Jittery(toys.Tint):
        def forward(self, images):
            logits = super().forward(images)
            return logits + 1.5 * torch.randn_like(logits)

    file = str(tmp_path / "m.onnx")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Jittery(), (toys.random_images(),), file, dynamo=False)
    with pytest.raises(InputError, match="randomized"):
        evaluate(file, images)
    row = evaluate(ModelSpec(file, randomized=True), images, eps=0, min_clean_accuracy=0).iloc[0]
    assert row["fooling_rate"] == 0
    assert 50 < row["clean_accuracy"] < 100


def test_a_class_list_is_read_as_the_audit_reads_it_and_may_not_change(tmp_path, refused, capsys):
    names = ["1 blue", "2 green", "3 red"]
    images, file = toys.write_images(tmp_path / "data" / "test", 4, classes=names).parent, tmp_path / "names"
    file.write_text("\n".join(names))
    victims = [{"spec": "tests.toys.Tint", "classes": file}]
    for _ in range(2):
        assert toys.score("noise", images, tmp_path / "run", victims)[0]["clean_accuracy"] == "100.0"
    assert "finished" in capsys.readouterr().out
    file.write_text("\n".join(reversed(names)))
    with refused("changed"):
        toys.score("noise", images, tmp_path / "run", victims)


def test_the_cost_does_not_grow_with_the_images():
    victim, passes = Classifier(Bgr(), classes=toys.CLASSES), []
    victim.network.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0])))
    with pytest.raises(InputError, match="channel order"):
        checkup.check_victim(victim, sample_of([2000, 2000, 2000]))
    assert sum(passes) <= 2 * checkup.REPEATED + 2 * checkup.SAMPLED + 11 * 2 * checkup.RETRIED


def test_a_declared_random_victim_loses_only_what_the_attack_takes(images):
    table = evaluate(
        Classifier(Noisy(), randomized=True), images, "mim", surrogate=toys.Tint(), eps=[0, "16/255"]
    )
    untouched, attacked = (table[table["eps"] == eps].iloc[0] for eps in (0, 16))
    assert 50 < untouched["clean_accuracy"] < 95
    assert (untouched["fooling_rate"], untouched["accuracy_drop"]) == (0, 0)
    assert attacked["accuracy_drop"] > 50
    with pytest.raises(InputError, match="cannot repeat its clean answers"):
        evaluate(Classifier(Unseedable(), randomized=True), images)


def test_a_victim_that_is_not_square_is_attacked_at_its_own_shape(images, tmp_path, refused):
    wide = {"spec": f"{__name__}.Wide", "size": [32, 48], "layout": "nhwc"}
    options = {"model.surrogate": wide, "model.save_images": "all", "data.image_size": None}
    row, _ = toys.score("dim", images, tmp_path / "run", [wide], options)
    assert (row["framing"], row["linf"], row["accuracy_drop"]) == ("mfclip 32x48", "16", "100.0")
    assert {Image.open(file).size for file in (tmp_path / "run" / "images").rglob("*.png")} == {(48, 32)}
    folder = next((tmp_path / "run" / "images").iterdir())
    again, _ = toys.score("files", images, tmp_path / "files", [wide], {"model.attack.folder": folder})
    assert again["accuracy_drop"] == "100.0"
    with refused("would stretch the 32 x 48 px images"):
        toys.score("noise", images, tmp_path / "both", [wide, {"spec": "tests.toys.Tint", "size": 32}])


@given(st.tuples(*[st.integers(4, 90)] * 4), st.sampled_from(["mfclip", "cgnc"]))
def test_framing_fills_any_shape_with_picture(sides, style):
    height, width, *picture = sides
    framed = CentreCrop(min(height, width), style, Fraction(width, height))(Image.new("L", picture, 255))
    assert (framed.size, framed.getextrema()) == ((width, height), (255, 255))


def test_fit_takes_the_same_models(images, tmp_path):
    wide = {"spec": f"{__name__}.Wide", "size": [32, 48], "layout": "nhwc"}
    weights = toys.fit("mfclip-generator", images, tmp_path, toys.TINY_UNET | {"model.surrogate": wide})
    assert blindside.load_generator(weights).provenance.surrogates[0].hash == Classifier(Wide()).hash


def test_evaluate_works_in_inference_mode(images):
    with torch.inference_mode():
        table = evaluate(toys.Tint(), images, "mim", surrogate=toys.Tint())
    assert table["accuracy_drop"][0] == 100


@pytest.mark.parametrize(
    ("method", "script", "workers"),
    [("spawn", "run()", 0), ("spawn", 'if __name__ == "__main__":\n    run()', 3), ("fork", "run()", 3)],
)
def test_no_worker_is_started_that_would_rerun_the_script(
    method, script, workers, images, tmp_path, monkeypatch
):
    (tmp_path / "script.py").write_text(script)
    monkeypatch.setitem(sys.modules, "__main__", SimpleNamespace(__file__=str(tmp_path / "script.py")))
    monkeypatch.setattr(spawning.multiprocessing, "get_start_method", lambda **_: method)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)
    assert FolderDataModule(images).test_dataloader().num_workers == workers
