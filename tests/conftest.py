import json
from contextlib import contextmanager

import pytest
import torch
from hypothesis import settings

from tests import toys

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # the networks are too small to share out


def pytest_addoption(parser):
    parser.addoption("--accelerator", choices=("cpu", "cuda"), default="cpu", help="for `fit` and `test`")


def pytest_configure(config):
    if config.getoption("accelerator") == "cuda":  # many tests compare two runs bit for bit
        toys.TRAINER |= {"trainer.accelerator": "cuda", "trainer.deterministic": "warn"}


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLINDSIDE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """A `folder` dataset of 48 train, 12 val and 24 test images."""
    root = tmp_path_factory.mktemp("images")
    for seed, (split, per_class) in enumerate({"train": 16, "val": 4, "test": 8}.items()):
        toys.write_images(root / split, per_class, seed)
    return root


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """SPECs of two tiny CLIP models with random weights, by kind of tower."""
    import open_clip

    folder, specs = tmp_path_factory.mktemp("clip"), {}
    for name, config in {"resnet": toys.TINY_CLIP, "vit": toys.TINY_CLIP_VIT}.items():
        (folder / f"tiny-{name}.json").write_text(json.dumps(config))
        open_clip.add_model_config(folder / f"tiny-{name}.json")
        torch.manual_seed(0)
        torch.save(open_clip.create_model(f"tiny-{name}").state_dict(), folder / f"{name}.pt")
        specs[name] = f"clip:tiny-{name}@{folder / f'{name}.pt'}"
    return specs


@pytest.fixture(scope="session")
def victim(images, tmp_path_factory):
    """The weight file of a tiny ResNet that has learnt the train split."""
    options = {"model.architecture": "timm:test_resnet", "trainer.max_epochs": 8, "model.optimizer.lr": 0.03}
    return toys.fit("victim", images, tmp_path_factory.mktemp("victim"), options | {"data.augment": False})


@pytest.fixture(scope="session")
def surrogate(images, clips, tmp_path_factory):
    """The weight file of a tiny CLIP, margin-fine-tuned on the test split."""
    options = {"model.surrogate": clips["vit"], "trainer.max_epochs": 10, "data.augment": False}
    # Under the recipe's SGD, three seeds in eight leave this tiny network confusing two classes.
    options["model.optimizer"] = {"class_path": "torch.optim.AdamW", "init_args": {"lr": 0.003}}
    return toys.fit("mfclip-margin", images, tmp_path_factory.mktemp("surrogate"), options)


@pytest.fixture(scope="session")
def unet(images, surrogate, tmp_path_factory):
    """The weight file of an untargeted generator, trained against `surrogate` on the test split."""
    options = toys.TINY_UNET | {
        "model.surrogate": surrogate,
        "model.optimizer.lr": 0.003,
        "trainer.max_epochs": 8,
    }
    return toys.fit("mfclip-generator", images, tmp_path_factory.mktemp("unet"), options)


@pytest.fixture(scope="session")
def cgnc(images, surrogate, clips, tmp_path_factory):
    """The file of a generator for all three classes, trained against `surrogate` on the train split."""
    options = toys.TINY_CGNC | {"model.surrogate": surrogate, "model.text_encoder": clips["vit"]}
    options |= {"model.network.width": 8, "model.optimizer.lr": 0.02, "trainer.max_epochs": 15}
    options |= {"data.train_split": "train", "data.augment": False}
    # The small recipe, because under the paper's Adam a run this short often ignores its target.
    return toys.fit("small/cgnc", images, tmp_path_factory.mktemp("cgnc"), options)


@pytest.fixture
def refused(capsys):
    """`with refused("words"):` expects a non-zero exit, and one line of error with those words."""

    @contextmanager
    def expect(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            yield
        assert stopped.value.code == 2
        (line,) = capsys.readouterr().err.strip().splitlines()
        assert line.startswith("blindside: error: ")
        assert all(word in line for word in words), line

    return expect
