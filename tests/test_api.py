"""`load_attack` and `evaluate`, as a user calls them from Python."""

import copy
import subprocess
import sys

import pandas as pd
import pytest
import torch
from lightning import Trainer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

import blindside
from blindside import configs
from blindside.attacks import Iterative, Noise, Task
from blindside.cli import main
from blindside.datamodules import FolderDataModule
from blindside.defenses import Jpeg
from blindside.errors import InputError
from blindside.lightning_modules import AttackSetup, Evaluation
from blindside.models.generators import UNet
from blindside.objectives import Logit
from tests import toys

PACKAGED = [name.removeprefix("attacks/") for name in configs.names() if name.startswith("attacks/")]
PACKAGED.remove("files")  # it needs a dataset's file names
QUIET = {"accelerator": "cpu", "precision": "32-true", "progress_bar": False}


class Learning(toys.Tint):
    """A model in the middle of its training, with statistics that a pass in that mode would move."""

    def __init__(self):
        super().__init__()
        self.norm, self.dropout = nn.BatchNorm2d(3), nn.Dropout(0.9)

    def forward(self, images):
        return super().forward(self.dropout(self.norm(images)))


def state_of(model):
    return (
        [layer.training for layer in model.modules()],
        [(weight.requires_grad, weight.grad) for weight in model.parameters()],
        {name: tensor.tolist() for name, tensor in model.state_dict().items()},
    )


@pytest.fixture(scope="module")
def tensors(images):
    return next(iter(DataLoader(ImageFolder(images / "test", ToTensor()), batch_size=24)))


@pytest.fixture
def loader(tensors):
    return DataLoader(TensorDataset(*tensors), batch_size=7)


def test_importing_the_package_loads_no_large_library():
    script = "import sys, blindside; print(*dir(blindside), *sys.modules)"
    names = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    assert {b"evaluate", b"load_attack", b"load_classifier", b"load_generator", b"read_results"} <= set(names)
    assert not {b"torch", b"pandas", b"numpy", b"lightning"} & set(names)


@pytest.mark.parametrize("name", PACKAGED)
def test_every_packaged_attack_can_be_called_on_tensors(name, victim, unet, tensors):
    images, labels = (one[::12] for one in tensors)
    options = {"noise": {}, "generator": {"generator": unet}}.get(name, {"steps": 1})
    attack = blindside.load_attack(name, [victim, victim] if name == "cwa" else victim, "8/255", **options)
    with torch.inference_mode():
        images, labels = images.clone(), labels.clone()
        adversarial = attack(images, targets=(labels + 1) % 3) if name == "su" else attack(images, labels)
    change = (adversarial - images) * 255
    assert 0 < change.abs().max() < 8.001
    torch.testing.assert_close(change, change.round(), atol=1e-3, rtol=0)


def test_an_attack_reaches_its_goal_and_leaves_the_surrogate_as_it_was(tensors):
    (images, labels), model = tensors, Learning()
    before, judge = state_of(model), copy.deepcopy(model).eval()
    attack = blindside.load_attack("mim", surrogate=model)
    assert (judge(images).argmax(1) == labels).all()
    assert (judge(attack(images, labels)).argmax(1) != labels).all()
    assert torch.equal(attack(images), attack(images, labels.tolist()))
    assert (judge(attack(images, targets=2)).argmax(1) == 2).all()
    assert (judge(attack(images, targets=(labels + 1) % 3)).argmax(1) == (labels + 1) % 3).all()
    assert state_of(model) == before


def test_settings_reach_the_attack_and_its_parts(tmp_path):
    tint = toys.Tint()
    attack = blindside.load_attack("bsr", tint, steps=3, transform={"copies": 4}, objective=Logit()).attack
    assert (attack.name, attack.steps, attack.transform.copies, type(attack.objective)) == (
        "bsr",
        3,
        4,
        Logit,
    )
    (tmp_path / "mine.yaml").write_text(configs.locate("attacks/dim").read_text().replace("dim", "mine"))
    assert (
        blindside.load_attack(tmp_path / "mine.yaml", tint, **{"update.decay": 0.5}).attack.update.decay
        == 0.5
    )
    assert blindside.load_attack(Iterative(steps=2), tint, eps=4 / 255).eps == 4 / 255


def test_steps_that_cannot_reach_the_budget_are_pointed_out():
    with pytest.warns(UserWarning, match=r"only 50% of the budget.*step_size to 0.2"):
        blindside.load_attack("bsr", toys.Tint(), steps=5)


def test_a_generators_file_is_an_attack(cgnc, surrogate, tensors):
    attack, judge = blindside.load_attack(cgnc), blindside.load_classifier(surrogate)
    hits = [judge(attack(tensors[0], targets=name)).argmax(1) == at for at, name in enumerate(toys.CLASSES)]
    assert torch.cat(hits).float().mean() > 0.6
    with pytest.raises(InputError, match="give targets="):
        attack(*tensors)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda attack, x, y: attack((x - 0.45) / 0.02, y), r"range \[0, 1\]"),
        (lambda attack, x, y: attack(x * 255, y), r"range \[0, 1\]"),
        (lambda attack, x, y: attack(x * torch.nan, y), r"range \[0, 1\]"),
        (lambda attack, x, y: attack((x * 255).byte(), y), "divide them by 255"),
        (lambda attack, x, y: attack(x[0], y), "N x 3 x H x W"),
        (lambda attack, x, y: attack(x, y[:2]), "as many class indices"),
        (lambda attack, x, y: attack(x, y + 1), "from 0 to 2"),
        (lambda attack, x, y: Noise()(x * 255, Task(8 / 255)), r"range \[0, 1\]"),
        (lambda attack, x, y: Task(8), "write 8/255"),
        (lambda attack, x, y: blindside.load_attack("mim", toys.Tint(), eps=8), "write 8/255"),
        (lambda attack, x, y: blindside.load_attack("mim"), "add `surrogate`"),
        (lambda attack, x, y: blindside.load_attack("mimm", toys.Tint()), "did you mean attacks/mim"),
        (lambda attack, x, y: blindside.load_attack("mim", toys.Tint(), stepz=2), "stepz"),
        (lambda attack, x, y: blindside.load_attack("mim", toys.Tint(), steps=0), "at least 1"),
        (lambda attack, x, y: blindside.load_attack(Iterative(), toys.Tint(), steps=2), "cannot be changed"),
    ],
)
def test_bad_input_is_named(tensors, call, words):
    with pytest.raises(InputError, match=words):
        call(blindside.load_attack("mim", toys.Tint()), *tensors)


def test_the_budget_holds_for_images_that_lie_between_levels():
    images = torch.rand(4, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    assert (blindside.load_attack("noise", eps="8/255")(images) - images).abs().max() <= 8.001 / 255


def test_evaluate_gives_what_the_command_gives(images, victim, surrogate, unet, tmp_path):
    table = blindside.evaluate(
        ["mim", "dim", unet],
        surrogate=surrogate,
        victims=[victim, toys.Tint()],
        data=FolderDataModule(images, batch_size=8),  # the size follows the weights
        eps=["4/255", "16/255"],
        run_dir=tmp_path / "python",
        **QUIET,
    )
    options = {"model.attacks": ["mim", "dim", unet], "model.surrogate": surrogate}
    options |= {"model.victims": [victim, "tests.toys.Tint"], "model.eps": ["4/255", "16/255"]}
    main(toys.arguments("test", "", images, tmp_path / "command", options | {"trainer.accelerator": "cpu"}))

    assert table["attack"].tolist() == [name for name in ("mim", "dim", "generator", "noise") for _ in "1234"]
    assert list(table) == list(toys.read_csv(tmp_path / "command" / "results.csv")[0])
    pd.testing.assert_frame_equal(table, blindside.read_results(tmp_path / "python"))
    costs = ["seconds", "peak_memory_mb"]
    pd.testing.assert_frame_equal(
        table.drop(columns=costs), blindside.read_results(tmp_path / "command").drop(columns=costs)
    )
    with pytest.raises(InputError, match="already holds a run"):
        blindside.evaluate("noise", victims=victim, data=[], run_dir=tmp_path / "python")


def test_evaluate_takes_modules_and_a_plain_loader_and_changes_nothing(loader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    surrogate, victim = Learning(), toys.Tint(40)
    before, stream = (state_of(surrogate), state_of(victim)), torch.initial_seed()
    table = blindside.evaluate("mim", surrogate=surrogate, victims=[victim, surrogate], data=loader, **QUIET)

    assert table[
        ["attack", "white_box", "images", "clean_accuracy", "accuracy_drop"]
    ].to_numpy().tolist() == [
        ["mim", False, 24, 100, 100],
        ["mim", True, 24, 100, 100],
        ["noise", False, 24, 100, 0],
        ["noise", True, 24, 100, 0],
    ]
    assert table["protocol"].isna().all()
    assert (state_of(surrogate), state_of(victim)) == before
    assert torch.initial_seed() == stream
    assert not list(tmp_path.iterdir())


def test_a_loaders_images_are_known_by_their_pixels(tensors):
    def images_hash(images, batch_size):
        data = DataLoader(TensorDataset(images, tensors[1]), batch_size)
        return blindside.evaluate("noise", victims=toys.Tint(), data=data, **QUIET)["images_hash"][0]

    edited = tensors[0].clone()
    edited[-1, 0, 0, 0] = 1
    assert images_hash(tensors[0], 5) == images_hash(tensors[0], 24) != images_hash(edited, 5)


def test_a_datasets_class_names_are_matched_to_the_victims(images):
    data = DataLoader(ImageFolder(images / "test", ToTensor()), batch_size=8)
    backwards = toys.Tint()
    backwards.weight.data = backwards.weight.data.flip(1)
    victim = blindside.models.Classifier(backwards, classes=toys.CLASSES[::-1])
    table = blindside.evaluate("pgd", victims=victim, data=data, targets="red", **QUIET)
    assert table.loc[0, ["clean_accuracy", "target", "targeted_success"]].tolist() == [100, 2, 100]
    assert victim.classes == toys.CLASSES[::-1]


def test_attacks_keep_their_own_surrogate_budget_and_settings(loader):
    short, long = (blindside.load_attack("mim", toys.Tint(), "12/255", steps=steps) for steps in (1, 10))
    table = blindside.evaluate([short, long], victims=toys.Tint(40), data=loader, **QUIET)
    assert table[["eps", "surrogate_passes"]].to_numpy().tolist() == [[12, 1], [12, 10], [12, 0]]
    assert table["attack_settings"].nunique() == 3
    with pytest.raises(InputError, match="different budgets"):
        blindside.evaluate([short, blindside.load_attack("noise")], victims=toys.Tint(), data=loader)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x, y: [((x - 0.45) / 0.02, y)], r"range \[0, 1\]"),
        (lambda x, y: [(x, y), (x * 255, y)], r"range \[0, 1\]"),
        (lambda x, y: [(x, y)] * 12 + [(x, y + 1)], "from 0 to 2"),
        (lambda x, y: [(x, y.float())], "whole numbers"),
        (lambda x, y: [{"image": x, "label": y}], r"\(images, labels\)"),
        (lambda x, y: [], "no images"),
    ],
)
def test_a_loader_that_cannot_be_scored_is_named(tensors, change, words):
    with pytest.raises(InputError, match=words):
        blindside.evaluate(
            "noise", victims=toys.Tint(), data=DataLoader(change(*tensors), batch_size=None), **QUIET
        )


class Hoards(Noise):
    def __init__(self, last):
        self.table, self.text, self.itself = [*range(20_000), last], "a" * 200_000, self


def test_attacks_that_hold_much_are_still_told_apart(loader, tmp_path):
    blindside.evaluate([Hoards(0), Hoards(1)], victims=toys.Tint(), data=loader, run_dir=tmp_path, **QUIET)
    assert blindside.read_results(tmp_path)["attack_settings"].nunique() == 3


def test_labels_without_names_take_those_of_the_attackers_models(loader, victim, cgnc):
    aimed = AttackSetup(blindside.load_attack("mim", victim), targets=("red",))
    for attack in (aimed, cgnc):
        table = blindside.evaluate(attack, victims=toys.Tint(), data=loader, eps=("8/255",), **QUIET)
        assert set(table["clean_accuracy"]) == {100}
        assert "red" in set(table["target_name"])


def test_the_callers_datamodule_is_left_as_it_was(images, victim):
    data = FolderDataModule(images)
    assert blindside.evaluate("noise", victims=victim, data=data, **QUIET)["image_size"][0] == 32
    assert (data.trainer, data.image_size) == (None, 224)


def test_a_converted_generator_is_white_box_beside_another_attack_too(loader):
    tint = toys.Tint()
    table = blindside.evaluate([UNet(4, 1), "mim"], surrogate=tint, victims=tint, data=loader, **QUIET)
    assert table["white_box"].all()


def test_only_one_loader_that_can_be_read_again_is_taken(loader):
    for data, words in ((iter(loader), "only once"), ([loader, loader], "one DataLoader")):
        with pytest.raises(InputError, match=words):
            blindside.evaluate("noise", victims=toys.Tint(), data=data, **QUIET)


def test_looking_at_a_loader_with_persistent_workers_takes_no_batch_from_the_test(tensors):
    data = DataLoader(TensorDataset(*tensors), 8, shuffle=True, num_workers=1, persistent_workers=True)
    assert blindside.evaluate("noise", victims=toys.Tint(), data=data, **QUIET)["images"][0] == 24


def test_a_stock_trainer_returns_every_rate(images, victim):
    evaluation = Evaluation(
        [victim, toys.Tint()],
        attacks=["mim", Iterative("mim", steps=1), AttackSetup("dim", targets=["red", "blue"])],
        surrogate=toys.Tint(),
        defenses=[Jpeg()],
    )
    trainer = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    (logged,) = trainer.test(evaluation, FolderDataModule(images), verbose=False)

    rows = evaluation.results.assign(name=evaluation.attack_names)
    assert list(dict.fromkeys(rows["name"])) == ["mim", "mim #2", "dim", "noise"]
    for row in rows.itertuples():
        parts = [part for part in (row.name, row.victim, row.defense, row.target_name) if pd.notna(part)]
        assert logged[f"test/{'/'.join(parts)}/accuracy_drop"] == pytest.approx(row.accuracy_drop)
    black_box = rows[~rows["white_box"] & rows["defense"].isna()]
    by_attack = black_box.groupby("name")["accuracy_drop"].mean()
    assert logged["test/mim/accuracy_drop"] == pytest.approx(by_attack["mim"])
    assert by_attack["mim"] > by_attack["mim #2"]
    attacks = black_box[black_box["attack"] != "noise"]
    assert logged["test/targeted_success"] == pytest.approx(attacks["targeted_success"].mean())
    assert rows.loc[rows["attack"] == "noise", "target_name"].fillna("").unique().tolist() == [
        "",
        "red",
        "blue",
    ]

    # The same module scores other images afresh.
    trainer.test(evaluation, FolderDataModule(images, test_split="val"), verbose=False)
    assert set(evaluation.results["images"]) == {12}
