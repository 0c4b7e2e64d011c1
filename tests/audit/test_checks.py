"""What an audit decides, or refuses, before it trains anything."""

import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blindside.attacks import Task
from blindside.attacks.presets import resolve_attack
from blindside.audit import audit
from blindside.audit.surrogates import fetch
from blindside.audit.victims import load_victim
from blindside.core.classes import imagenet_classes, imagenet_wnids
from blindside.errors import InputError
from blindside.evaluation.class_order import misordered, traded
from blindside.evaluation.settings import settings_of
from blindside.evaluation.worst_case import worst_cases
from blindside.models import Classifier, ModelSpec, load_classifier
from blindside.models.classifier import IMAGENET_STATISTICS
from blindside.models.names import read_classes
from blindside.objectives import Goal
from blindside.reporting.intervals import meets
from blindside.runs.results import Row
from tests import toys

TINT = "tests.toys.Tint"


class Normalised(toys.Tint):
    """Expects ImageNet's normalisation, and calls everything red without it."""

    def forward(self, images):
        mean, std = images.new_tensor(IMAGENET_STATISTICS)[..., None, None]
        return super().forward(images * std + mean)


class Constant(toys.Tint):
    def forward(self, images):
        return super().forward(images * 0)


@pytest.fixture
def opened(surrogates, tmp_path, monkeypatch):
    """Stops an audit at its first stage, and returns its plan and split."""

    def stop(*_):
        raise TimeoutError

    def run(victim, data, **options):
        monkeypatch.setattr("blindside.audit.procedure.fit_surrogates", stop)
        with pytest.raises(TimeoutError):
            audit(victim, data, tmp_path / "out", surrogates=surrogates, **options)
        return [json.loads((tmp_path / "out" / name).read_text()) for name in ("audit.json", "split.json")]

    return run


@pytest.mark.parametrize("order", ["green red blue", "blue red green"])
def test_a_wrong_class_order_is_named(order, command, refused, tmp_path):
    (tmp_path / "classes.txt").write_text(order.replace(" ", "\n"))
    with refused("clean accuracy", "class order is probably wrong"):
        command(TINT, "--classes", tmp_path / "classes.txt")
    assert not (tmp_path / "out").exists()


def test_a_wrong_normalisation_is_named_with_its_cure(command, refused, opened, photos):
    with refused("normalisation is probably wrong", "--mean 0.485 0.456 0.406 --std 0.229 0.224 0.225"):
        command(f"{__name__}.Normalised")
    with refused("near chance (33.3%)", "class order", "normalisation"):
        command(f"{__name__}.Constant")
    mean, std = IMAGENET_STATISTICS
    assert "normalisation" not in str(opened(Normalised(), photos, mean=mean, std=std)[0]["notes"])


@given(st.integers(2, 120), st.floats(0.05, 1), st.integers(0, 99))
def test_a_weak_victim_is_not_called_misordered(classes, skill, seed):
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=256)
    predicted = np.where(random.random(256) < skill, truth, random.integers(classes, size=256))
    assert not misordered(truth, predicted)
    assert not traded(truth, predicted)
    assert misordered(truth, (predicted + 1) % classes) or skill < 0.75


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--minutes", "0"], "minutes must be a positive"),
        (["--minutes", "nan"], "minutes must be a positive"),
        (["--min-accuracy", "0.5"], "percentage"),
        (["--eps", "16"], "write 16/255"),
        (["--eps", "0"], "above 0"),
        (["--eps", "[8/255, 0]"], "above 0"),
        (["--eps", "[]"], "at least one eps"),
        (["--images", "0"], "from 1 up"),
        (["--name", "a", "--name", "b"], "a name of its own"),
        (["--victim", TINT], "each of them once"),
        (["--victim", "{spec: tests.toys.Tint, sise: 3}"], "unknown setting sise"),
        (["--victim", "{size: 3}"], "spec: Field required"),
        (["--imagenet", "timm:test_resnet"], "no pretrained weights"),
        (["--clip", "timm:test_resnet"], "not a CLIP model"),
        (["--std", "1", "0", "1"], "positive"),
        (["--classes", "missing.txt"], "missing.txt"),
        (["--classes", "imagenet"], "3 outputs, but 1000 classes"),
        (["--targets", "pink"], "unknown class 'pink'"),
        (["--scratch", "timm:resnet1"], "unknown model"),
    ],
)
def test_bad_options_leave_nothing(options, words, command, refused, tmp_path):
    with refused(words):
        command(TINT, *options)
    assert not (tmp_path / "out").exists()


def test_bad_folders_leave_nothing(command, refused, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    with refused("inside --data"):
        command(TINT, data=data, out=data / "audit")
    with refused("already holds other files"):
        command(TINT, data=data, out=tmp_path)
    with refused("no labels"):
        command(TINT, data=data / "red")
    (data / "red" / "3.png").write_bytes(b"")
    with refused("3.png", "empty"):
        command(TINT, data=data)
    shutil.rmtree(data / "red")
    with refused("3 outputs and no class names", "--classes"):
        command(TINT, data=data)
    (tmp_path / "classes.txt").write_text("blue\nlime\nred\n")
    with refused("such as 'green'"):
        command(TINT, "--classes", tmp_path / "classes.txt", data=data)
    assert not (tmp_path / "out").exists()


def test_the_train_split_and_copies_are_left_out(opened, images, tmp_path):
    data = shutil.copytree(images, tmp_path / "data")
    shutil.copy(data / "test" / "red" / "0.png", data / "val" / "red" / "copy.png")
    journal, split = opened(TINT, data)
    used = [*split["splits"]["train"], *split["splits"]["test"]]
    assert len(used) == 12 + 24
    assert not any(name.startswith("train/") for name in used)
    assert "copies of other images: 1." in " ".join(journal["notes"])


def test_a_class_list_keeps_numbers_that_the_folders_have_too(opened, photos, tmp_path):
    names = [f"{number}. {name}" for number, name in enumerate(toys.CLASSES, 1)]
    for old, new in zip(toys.CLASSES, names, strict=True):
        shutil.copytree(photos / old, tmp_path / "data" / new)
    (tmp_path / "names.txt").write_text("\n".join(names))
    assert opened(TINT, tmp_path / "data", classes=tmp_path / "names.txt")[1]["classes"] == names


def test_a_picture_with_two_labels_is_named_and_left_out(opened, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    shutil.copy(data / "red" / "0.png", data / "blue" / "0.png")
    journal, split = opened(TINT, data)
    assert not {"red/0.png", "blue/0.png"} & {*split["splits"]["train"], *split["splits"]["test"]}
    assert journal["notes"][0].endswith("such as blue/0.png (blue), red/0.png (red): 2.")


def test_images_that_a_weight_file_learnt_from_are_left_out(opened, victim, images, tmp_path):
    data = shutil.copytree(images / "test", tmp_path / "data")
    shutil.copy(images / "train" / "red" / "0.png", data / "red" / "learnt.png")
    _, split = opened(victim, data)
    assert "red/learnt.png" not in split["splits"]["train"] | split["splits"]["test"]
    with pytest.raises(InputError, match=r"has 0\. Left out as the victim's training images: 48"):
        audit(victim, images / "train", tmp_path / "other")


def test_a_lone_class_is_joined_by_others(opened, surrogates, photos, tmp_path):
    shutil.copytree(photos / "green", tmp_path / "data" / "green")
    journal, split = opened(TINT, tmp_path / "data", classes=toys.CLASSES)
    assert (split["classes"], set(split["splits"]["test"].values())) == (list(toys.CLASSES), {1})
    assert (list(journal["stages"].values()), journal["unfitted"]) == (
        [surrogates.clip],
        [surrogates.imagenet],
    )


def test_a_class_that_the_attacker_lacks_adds_an_attack_without_labels(opened, surrogates, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    for file in sorted((data / "blue").iterdir())[1:]:
        file.unlink()
    plan, _ = opened(TINT, data)
    assert (len(plan["stages"]), plan["unfitted"]) == (3, [surrogates.imagenet])
    assert "no image of 1 of the classes" in plan["notes"][0]


def test_a_victims_own_settings_outrank_the_shared_ones():
    victim = load_victim(ModelSpec(TINT, mean=0.5), {"mean": 0.1, "std": 0.2}, ())
    assert (victim.preprocessing.mean[0], victim.preprocessing.std[0]) == (0.5, 0.2)


def test_a_victim_is_never_a_surrogate(surrogates, monkeypatch):
    victims = [load_classifier(surrogates.imagenet)]
    with pytest.raises(InputError, match="is the victim itself"):
        fetch(surrogates, victims, toys.CLASSES, toys.SIZE)
    monkeypatch.setattr("blindside.audit.surrogates.Surrogates", lambda: surrogates)  # as the defaults
    networks, notes = fetch(surrogates, victims, toys.CLASSES, toys.SIZE)
    assert [network.spec for network in networks.values()] == [surrogates.clip, surrogates.scratch]
    assert notes == [f"{surrogates.imagenet} is a victim, so the attacker does without it."]
    with pytest.raises(InputError, match="every public network is a victim"):
        fetch(surrogates, [*victims, load_classifier(surrogates.clip, toys.CLASSES)], toys.CLASSES, toys.SIZE)


def test_wordnet_ids_become_the_names_of_their_folders():
    assert read_classes([f"{wnid} some words" for wnid in imagenet_wnids()[:3]]) == imagenet_classes()[:3]


@given(st.integers(0, 999))
def test_the_worst_case_is_each_images_worst_outcome_beside_as_many_tries_of_noise(seed):
    labels, clean, control, *answers = np.random.default_rng(seed).integers(3, size=(14, 20))

    def row(attack, adversarial, target=None, **changes):
        aim = Row(target=target, target_name=target and "two", white_box=False, victim="net", eps=16)
        predictions = Row(true_labels=labels, clean_predictions=clean, adversarial_predictions=adversarial)
        return Row(attack=attack) | aim | predictions | changes

    rows = [row("dim", one, target) for one, target in zip(answers, [None, None, 2], strict=False)]
    rows += [row("pgd", answers[3], white_box=True), row("dim", answers[4], eps=8)]
    rows += [row("dim", answers[5], victim="other"), row("noise", control), row("noise", control, 2)]
    draws = [row("noise", answers[6], eps=8), *(row("noise", one) for one in answers[7:])]
    found = [(one["attack"], one["adversarial_predictions"]) for one in worst_cases(rows, draws)]

    assert [attack for attack, _ in found] == ["worst-case", "worst-noise"] * 2
    for (_, worst), tries in zip(found[:2], (answers[:3], answers[7:10]), strict=True):
        assert ((worst == labels) == np.all([one == labels for one in (clean, control, *tries)], 0)).all()
    for (_, worst), tried in zip(found[2:], (answers[2], answers[7]), strict=True):
        assert ((worst == 2) == np.any([one == 2 for one in (clean, control, tried)], 0)).all()


def test_two_swapped_classes_among_many_are_found():
    truth = np.arange(100) % 10
    assert sorted(traded(truth, np.array([0, 1, 7, 3, 4, 5, 6, 2, 8, 9])[truth])) == [2, 7]
    assert traded(truth, np.array([0, 1, 7, 3, 4, 5, 6, 7, 8, 9])[truth]) == []  # one is merely confused


class Wrapped(toys.Tint):
    def forward(self, images):
        return {"logits": super().forward(images)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["half", "mapping", "quantised", "small batches"])
def test_less_usual_victims_open(kind, opened, photos, tmp_path):
    victim = toys.Tint().half() if kind == "half" else Wrapped()
    if kind == "quantised":
        if torch.cuda.is_available():
            pytest.skip("quantised layers run only on a CPU")
        victim = torch.nn.Sequential(toys.Tint(), torch.nn.Linear(3, 3, bias=False))
        torch.nn.init.eye_(victim[1].weight)
        victim = torch.ao.quantization.quantize_dynamic(victim)
    if kind == "small batches":
        victim, batch = tmp_path / "model.pt2", {0: torch.export.Dim("batch", max=4)}
        torch.export.save(
            torch.export.export(toys.Tint(), (toys.random_images(),), dynamic_shapes=[batch]), victim
        )
    assert bool(opened(victim, photos)[0]["white_boxes"]) == (kind != "quantised")


def test_a_softmax_does_not_blunt_the_white_box_control():
    images = (toys.random_images(4) * 40 + 100).round() / 255
    images[:, 0] += 12 / 255
    victim = Classifier(torch.nn.Sequential(toys.Tint(1000), torch.nn.Softmax(1))).freeze()
    assert (victim.network(images)[:, 2] == 1).all()
    pgd = resolve_attack("audit/white-box")
    adversarial = pgd(images, Task(16 / 255, victim, Goal(torch.full((4,), 2)), [0]))
    assert (victim(adversarial).argmax(1) != 2).all()


@pytest.mark.parametrize(
    ("name", "original", "changes"),
    [
        ("public", "blindside", {"steps": 20}),
        ("public-targeted", "blindside", {"steps": 40}),
        ("scratch", "blindside", {"steps": 10, "smoothing.grey": 0}),
        ("scratch-targeted", "blindside", {"steps": 20, "smoothing.grey": 0}),
        ("white-box", "pgd", {"steps": 10, "step_size": 0.25}),
    ],
)
def test_each_config_differs_from_its_original_only_as_documented(name, original, changes):
    own, expected = resolve_attack(f"attacks/audit/{name}"), resolve_attack(original, changes=changes)
    assert settings_of(own, "attack") == settings_of(expected, "attack")


def test_the_batch_fits_the_most_demanding_network(opened, surrogates, photos, monkeypatch):
    fitting = {surrogates.clip: 3}
    monkeypatch.setattr("blindside.audit.opening.default_chunk", lambda model, _: fitting.get(model.spec, 99))
    assert opened(TINT, photos)[0]["batch_size"] == 3


def test_a_misspelt_setting_is_refused(photos, tmp_path):
    with pytest.raises(TypeError, match="sise"):
        audit(TINT, photos, tmp_path, sise=32)


def test_a_handful_of_images_passes_no_high_threshold():
    assert [meets(90, 2, 2), meets(20, 2, 2), meets(90, 27, 30), meets(0, 0, 2)] == [False, True, True, True]
