import os
import signal
import subprocess
import sys

import pytest
import torch
import yaml
from lightning import Callback
from PIL import Image

from blindside import __version__, configs
from blindside.cli import main
from tests import toys
from tests.toys import fit

TINY_VICTIM = {"model.architecture": "timm:test_resnet"}


class Preempt(Callback):
    """Sends this process a SIGTERM in the middle of the second epoch, while PREEMPT is set."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if os.environ.get("PREEMPT") and (trainer.current_epoch, batch_idx) == (1, 2):
            os.kill(os.getpid(), signal.SIGTERM)


def test_help_version_and_configs_import_no_torch():
    script = (
        "import sys; from blindside.cli import main; main(['configs']); assert 'torch' not in sys.modules\n"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script + "main(['--version'])"], capture_output=True, check=True
    )
    *names, version = printed.stdout.decode().splitlines()
    assert {"recipes/cgnc", "data/flowers102", "attacks/generator", "trainer/wandb"} <= set(names)
    assert version == f"blindside {__version__}"


@pytest.mark.parametrize("recipe", [name for name in configs.names() if name.startswith("recipes/")])
def test_every_recipe_parses(recipe, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["fit", "-c", recipe, "--config=data/eurosat", "--data.root=x", "--run_dir=y", "--print_config"])
    config = yaml.safe_load(capsys.readouterr().out)
    written = yaml.safe_load(configs.locate(recipe).read_text())
    optimizer, given = (one["model"]["init_args"]["optimizer"]["init_args"] for one in (config, written))
    assert optimizer["weight_decay"] == given.get("weight_decay", 0.01 if "gentle" in recipe else 0)
    assert config["data"]["batch_size"] == written["data"]["batch_size"]


def test_an_unknown_config_lists_the_near_ones(refused):
    with refused("did you mean recipes/cgnc"):
        main(["fit", "-c", "recipes/cngc"])


def test_a_users_config_stacks_on_a_recipe(images, tmp_path, refused):
    mine = tmp_path / "mine.yaml"
    text = "model:\r\n  init_args:\r\n    architecture: timm:test_resnet\r\ntrainer:\r\n  max_epochs: 1\r\n"
    argv = toys.arguments("fit", f"recipes/victim {mine}", images, tmp_path / "run")
    mine.write_bytes(text.encode("utf-16"))
    with refused("save it as UTF-8"):
        main(argv)
    mine.write_bytes(text.encode("utf-8-sig"))
    main(argv)
    saved = yaml.safe_load((tmp_path / "run" / "config.yaml").read_text())
    assert (saved["model"]["init_args"]["architecture"], saved["trainer"]["max_epochs"]) == (
        "timm:test_resnet",
        1,
    )


def test_a_folder_holding_another_run_is_refused(images, tmp_path, refused):
    weights = fit("victim", images, tmp_path, TINY_VICTIM)
    before = weights.read_bytes()
    with refused("another configuration", "lr is 0.1 there, 0.5 here"):
        fit("victim", images, tmp_path, TINY_VICTIM | {"model.optimizer.lr": 0.5})
    with refused("another configuration"):
        toys.score("noise", images, tmp_path, ["tests.toys.Tint"])
    (tmp_path / "config.yaml").unlink()
    with refused("already holds"):
        fit("victim", images, tmp_path, TINY_VICTIM)
    with refused("not a writable folder"):
        fit("victim", images, weights / "below", TINY_VICTIM)
    assert weights.read_bytes() == before


def test_the_saved_config_runs_again_to_the_same_weights(unet, tmp_path):
    main(["fit", "-c", str(unet.with_name("config.yaml")), "--run_dir", str(tmp_path)])
    assert toys.weights_hash(tmp_path / "weights.safetensors") == toys.weights_hash(unet)


def test_the_same_command_continues_the_same_run(images, victim, tmp_path, monkeypatch, capsys):
    options = toys.TINY_CGNC | {"model.surrogate": victim, "model.network.condition": "one-hot"}
    options |= {
        "trainer.max_epochs": 3,
        "trainer.callbacks": [f"{__name__}.Preempt"],
        "model.cosine_cycles": 1,
    }
    whole = fit("cgnc", images, tmp_path / "whole", options)

    monkeypatch.setenv("PREEMPT", "1")
    with pytest.raises(SystemExit, match="143"):
        fit("cgnc trainer/wandb", images, tmp_path / "run", options)
    assert not (tmp_path / "run" / "weights.safetensors").exists()
    monkeypatch.delenv("PREEMPT")
    resumed = fit("cgnc trainer/wandb", images, tmp_path / "run", options)

    assert "Resuming from step 6" in capsys.readouterr().out
    assert toys.weights_hash(resumed) == toys.weights_hash(whole)
    assert len({file.name for file in (tmp_path / "run" / "wandb").glob("offline-run-*/*.wandb")}) == 1
    previews = list((tmp_path / "run" / "wandb").glob("offline-run-*/files/media/images/*.png"))
    assert len(previews) == 3
    assert Image.open(previews[0]).size == Image.open(tmp_path / "run" / "examples.png").size


def test_a_run_does_not_continue_against_another_surrogate(images, victim, surrogate, tmp_path, refused):
    file = tmp_path / "surrogate.safetensors"
    file.write_bytes(victim.read_bytes())
    weights = fit("mfclip-generator", images, tmp_path / "run", toys.TINY_UNET | {"model.surrogate": file})
    before = toys.weights_hash(weights)
    fit("mfclip-generator", images, tmp_path / "run", toys.TINY_UNET | {"model.surrogate": file})
    assert toys.weights_hash(weights) == before
    file.write_bytes(surrogate.read_bytes())
    with refused("the surrogate changed"):
        fit("mfclip-generator", images, tmp_path / "run", toys.TINY_UNET | {"model.surrogate": file})


def test_a_checkpoint_cannot_override_the_command_line(images, tmp_path):
    fit("victim", images, tmp_path / "first", TINY_VICTIM)
    checkpoint = torch.load(tmp_path / "first" / "last.ckpt") | {
        "hyper_parameters": {"architecture": "timm:x"}
    }
    torch.save(checkpoint, tmp_path / "other.ckpt")
    options = TINY_VICTIM | {"ckpt_path": tmp_path / "other.ckpt", "trainer.max_epochs": 2}
    fit("victim", images, tmp_path / "second", options)
    assert torch.load(tmp_path / "second" / "last.ckpt")["global_step"] == 12


def test_a_failed_save_leaves_the_last_checkpoint_whole(images, tmp_path, monkeypatch, refused):
    save = torch.save

    def save_once(checkpoint, path):
        if checkpoint["epoch"]:
            path.write_bytes(b"half")
            raise OSError("No space left on device")
        save(checkpoint, path)

    monkeypatch.setattr(torch, "save", save_once)
    with refused("last.ckpt", "No space left"):
        fit("victim", images, tmp_path, TINY_VICTIM | {"trainer.max_epochs": 2})
    assert torch.load(tmp_path / "last.ckpt")["global_step"] == 6
    assert not list(tmp_path.glob(".*"))
