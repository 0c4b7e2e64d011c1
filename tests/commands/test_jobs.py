"""A job runs from a dict, which means what its command line means."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from blindside import configs
from blindside.cli import main
from blindside.core.settings import differences, read_yaml
from blindside.errors import InputError
from blindside.runner.jobs import run_job
from blindside.runner.lightning_cli import command_parsers
from blindside.runner.parsing import resolve_configs
from blindside.runs.folder import RunDir
from blindside.runs.job import Job
from tests import toys

JPEG = {"class_path": "blindside.defenses.Jpeg"}


def job_of(command, config, settings, **more):
    stack = tuple(map(configs.locate, [*config.split(), "data/folder"]))
    return Job(command, stack, {"data.root": Path("/data")} | settings, **more)


@pytest.fixture(scope="module")
def parsers():
    return command_parsers()


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("recipes/victim", {"model.optimizer.lr": "1e-3", "data.augment": "false", "data.val_limit": None}),
        ("recipes/victim", {"model.optimizer": "torch.optim.Adam", "model.optimizer.eps": 1e-7}),
        ("recipes/victim", {"model.optimizer": {"class_path": "torch.optim.Adam", "init_args": {"lr": 1}}}),
        ("recipes/victim", {"model.init_args.architecture": "timm:a", "trainer.max_time": {"seconds": 9}}),
        ("recipes/victim trainer/wandb", {"trainer.logger.offline": False, "trainer.logger.name": 2024}),
        (
            "recipes/victim",
            {"trainer.callbacks+": {"class_path": "lightning.pytorch.callbacks.ModelSummary"}},
        ),
        ("recipes/cgnc", {"model.surrogate": "a", "model.network": "blindside.models.generators.UNet"}),
        ("recipes/cgnc", {"model.surrogate": "a", "model.targets": [3, "007", "sea lion"]}),
        ("attacks/mim", {"model.victims": ["a"], "model.method": "1.10", "model.attack.update.decay": 0}),
        ("attacks/mim", {"model.victims": ["a"], "model.method": "a: [b] #c", "model.eps": 0.05}),
        ("attacks/mim", {"model.victims": ["a"], "model.attack": "blindside.attacks.Noise"}),
        ("attacks/mim defenses/median", {"model.victims": ["a"], "model.defenses+": JPEG}),
    ],
)
@pytest.mark.filterwarnings("ignore:(?s).*(Changing class_path|only one Jsonargparse)")
def test_a_dict_parses_as_the_command_line_does(parsers, config, settings, tmp_path):
    job = job_of("fit" if config.startswith("recipes") else "test", config, settings)
    parser, words = parsers[job.command], shlex.split(job.command_line(tmp_path))
    typed = parser.parse_args(resolve_configs(words[2:]))
    parsed = parser.parse_settings(job.config(tmp_path))
    assert differences(yaml.safe_load(parser.dump(typed)), yaml.safe_load(parser.dump(parsed))) == ""


def test_later_layers_win_and_a_missing_or_unknown_setting_is_named(parsers):
    job = job_of("fit", "recipes/victim", {"data.workers": 5}).config(Path("out"))
    defaults = {"data.workers": 1, "trainer": {"devices": 2, "max_epochs": 12345}}
    parsed = parsers["fit"].parse_settings({"config": [defaults, job]})
    assert (parsed.data.workers, parsed.trainer.devices) == (5, 2)
    assert parsed.trainer.max_epochs != 12345
    with pytest.raises(InputError, match="run_dir"):
        parsers["fit"].parse_settings({"config": ["recipes/victim", "data/folder"], "data.root": "a"})
    with pytest.raises(InputError, match="wrokers"):
        parsers["fit"].parse_settings(job | {"data.wrokers": 1})


def test_a_job_and_its_command_line_are_one_run(images, tmp_path, capsys):
    settings = {"data.root": images, "data.image_size": toys.SIZE, "data.workers": 0} | toys.TRAINER
    settings |= {"model.architecture": "timm:test_resnet", "trainer.max_epochs": 1}
    job, out = job_of("fit", "recipes/victim", settings, stage="one"), tmp_path / "it's here"
    run = RunDir(job.folder(out))
    run_job(job, out)
    config, weights = run.config.read_text(), toys.weights_hash(run.weights)
    run.path.rename(out / "first")
    assert job.command_line(out).startswith("blindside fit -c recipes/victim -c data/folder ")
    main(shlex.split(job.command_line(out))[1:])
    assert (run.config.read_text(), toys.weights_hash(run.weights)) == (config, weights)


def test_a_jobs_process_can_start_its_own_ddp_ranks(images, tmp_path):
    """As under `--gpus-per-job 2`, where Lightning repeats the process's command line."""
    settings = {"data.root": images, "data.image_size": toys.SIZE, "data.workers": 0}
    settings |= {"model.architecture": "timm:test_resnet", "trainer.max_epochs": 1}
    job, out = job_of("fit", "recipes/victim", settings), tmp_path / "it's here"
    config = {"config": [{"trainer.accelerator": "cpu", "trainer.devices": 2}, job.config(out)]}
    command = [sys.executable, "-m", "blindside", "job", "fit", json.dumps(config)]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    assert job.finished(out)
    assert read_yaml(RunDir(job.folder(out)).config)["trainer"]["devices"] == "2"
