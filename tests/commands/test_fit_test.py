import subprocess
import sys

import pytest
import torch
import yaml

from blindside import __version__, configs
from blindside.cli import main
from blindside.core.precision import device_type, fastest_precision
from tests import toys
from tests.toys import fit

TINY_VICTIM = {"model.architecture": "timm:test_resnet"}


def printed_config(recipe, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["fit", "-c", recipe, "--config=data/eurosat", "--data.root=x", "--run_dir=y", "--print_config"])
    return yaml.safe_load(capsys.readouterr().out)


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
    config = printed_config(recipe, capsys)
    written = yaml.safe_load(configs.locate(recipe).read_text())
    assert config["data"]["batch_size"] == written["data"]["batch_size"]
    if recipe != "recipes/frozen-surrogate":  # it has no optimiser
        optimizer, given = (one["model"]["init_args"]["optimizer"]["init_args"] for one in (config, written))
        assert optimizer.get("weight_decay", 0) == given.get(
            "weight_decay", 0.01 if "gentle" in recipe else 0
        )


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


def test_a_checkpoint_resumes_only_its_own_run_and_overrides_nothing(images, tmp_path, refused):
    fit("victim", images, tmp_path / "first", TINY_VICTIM)
    last = tmp_path / "first" / "last.ckpt"
    torch.save(torch.load(last) | {"hyper_parameters": {"architecture": "timm:unknown"}}, last)
    fit("victim", images, tmp_path / "first", TINY_VICTIM | {"ckpt_path": last})
    with refused("only resumes its own run"):
        fit("victim", images, tmp_path / "second", TINY_VICTIM | {"ckpt_path": last})


def test_results_of_other_weights_are_not_overwritten(images, victim, surrogate, tmp_path, refused):
    file, options = tmp_path / "victim.safetensors", {"model.allow_overlap": True}
    file.write_bytes(victim.read_bytes())
    assert toys.score("noise", images, tmp_path / "run", file, options)[0]["images"] == "24"
    assert toys.score("noise", images, tmp_path / "run", file, options)[0]["images"] == "24"
    file.write_bytes(surrogate.read_bytes())
    with refused("results of other weights"):
        toys.score("noise", images, tmp_path / "run", file, options)


def test_default_settings_follow_the_weights_and_the_hardware(images, unet, victim, tmp_path):
    def run(name, *options):
        common = ["-c", "data/folder", f"--data.root={images}", f"--run_dir={tmp_path / name}"]
        main(["test", *common, *options])
        row = toys.read_csv(tmp_path / name / "results.csv")[0]
        config = yaml.safe_load((tmp_path / name / "config.yaml").read_text())
        assert row["precision"] == config["trainer"]["precision"] == fastest_precision(device_type())
        return row

    row = run("generator", f"--model.generator={unet}", "--model.victims=tests.toys.Tint")
    assert (row["image_size"], row["framing"]) == ("32", "mfclip")
    row = run("pgd", "-c", "attacks/pgd", f"--model.victims=[{victim}]", "--seed_everything=5")
    assert (row["image_size"], row["seed"], row["adversarial_accuracy"]) == ("32", "5", "0.0")
    assert run("usual", "-c", "attacks/noise", "--model.victims=[tests.toys.Tint]")["image_size"] == "224"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("trainer:\n\tmax_epochs: 1", "line 2"),
        ("data: {batch_size: 2}\ndata: {workers: 0}", "key data twice"),
    ],
)
def test_a_faulty_config_is_named(tmp_path, refused, text, words):
    (tmp_path / "mine.yaml").write_text(text)
    with refused("mine.yaml", words):
        main(["fit", "-c", "recipes/victim", "-c", str(tmp_path / "mine.yaml")])


@pytest.mark.parametrize(
    ("recipe", "optimizer", "rate", "decay", "batch", "epochs", "cycles", "split"),
    [
        ("victim", "SGD", 0.1, 5e-4, 128, 300, 2, "train"),
        ("mfclip-margin", "SGD", 0.01, 5e-4, 128, 300, 2, "test"),
        ("mfclip-generator", "AdamW", 1e-4, 0.01, 64, 90, 2, "test"),
        ("cgnc", "Adam", 2e-4, 0, 20, 10, 0, "train"),
        ("cgnc-masked", "Adam", 2e-4, 0, 20, 5, 0, "train"),
    ],
)
def test_the_paper_recipes_resolve_to_the_papers_settings(
    recipe, optimizer, rate, decay, batch, epochs, cycles, split, capsys
):
    config = printed_config(f"recipes/{recipe}", capsys)
    model, data = config["model"]["init_args"], config["data"]
    settings = model["optimizer"]["init_args"]
    assert model["optimizer"]["class_path"] == f"torch.optim.{optimizer}"
    assert (settings["lr"], settings["weight_decay"], model["cosine_cycles"]) == (rate, decay, cycles)
    assert (data["batch_size"], config["trainer"]["max_epochs"], data["train_split"]) == (
        batch,
        epochs,
        split,
    )
    if recipe.startswith("cgnc"):
        assert (settings["betas"], model["views"]) == ([0.5, 0.999], ["plain", "rotated", "augmented"])
