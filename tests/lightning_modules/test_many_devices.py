"""Several processes learn what one does."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import open_clip
import pytest
import torch
from lightning import Callback
from safetensors.torch import load_file
from torch import nn

from blindside.attacks.gradients import Probe
from blindside.datamodules import FolderDataModule
from blindside.lightning_modules import GeneratorTraining, MarginFineTuning, TargetMatching, VictimTraining
from blindside.models.generators import CGNC, UNet
from tests import toys
from tests.lightning_modules.test_stock_trainer import stock

STAGES = ("cgnc", "unet", "ttp", "margin", "frozen statistics", "victim")
SCRIPT = (
    f"import sys; sys.path[:0] = {sys.path!r}; import {__name__} as tests; tests.train_all(*sys.argv[1:])"
)


def train_all(devices, images, victim, clip, out):
    """One step on a batch of three, so that one of two processes has a single image."""
    open_clip.add_model_config(Path(clip.partition("@")[2]).parent)
    options = {"optimizer": partial(torch.optim.SGD, lr=0.003), "seed": 0}
    network = partial(CGNC, width=4, depth=1, embedding_dim=4, condition="one-hot", dropout=0)
    stages = [
        lambda: GeneratorTraining(network(), victim, targets=[0, 1, 2], views=["plain", "plain"], **options),
        lambda: GeneratorTraining(UNet(4, 1, gain=0.05), victim, **options),
        lambda: TargetMatching(
            network=UNet(4, 1, gain=0.05), surrogate=victim, targets="red", views=["plain"] * 2, **options
        ),
        lambda: MarginFineTuning(clip, **options),
        lambda: MarginFineTuning(clip, freeze_batch_norm=True, **options),
        lambda: VictimTraining("timm:test_efficientnet", **options),  # its BatchNorm includes the activation
    ]
    for name, make in zip(STAGES, stages, strict=True):
        torch.manual_seed(0)
        module, data = make(), FolderDataModule(images, image_size=64, batch_size=3, workers=0, seed=0)
        trainer = stock(devices=int(devices), max_steps=1, limit_val_batches=0, callbacks=[Start(out, name)])
        trainer.fit(module, data)
        if trainer.is_global_zero:
            module.export(f"{out}/{name}-{devices}.safetensors")
    if int(devices) > 1:
        differentiate_in_float16()


def differentiate_in_float16():
    """One rank's gradient is in range at once, and it must still join the other's further attempts."""
    rank, network = torch.distributed.get_rank(), nn.Sequential(nn.Conv2d(3, 1, 1), nn.BatchNorm2d(1))
    images = toys.random_images(size=4, seed=rank)

    def loss(images):
        return network(images).float()[:, 0, 0, 0] * (1 if rank else 1e-9) * 1e-2

    passes = []
    network[0].register_full_backward_hook(lambda *_: passes.append(rank))
    with torch.autocast("cpu", torch.float16):
        Probe(loss, images, in_step=True)(images)
    assert len(passes) > 1


class Start(Callback):
    def __init__(self, out, name):
        self.path = f"{out}/{name}-start.safetensors"

    def on_train_start(self, trainer, pl_module):
        if trainer.world_size == 1:
            pl_module.export(self.path)


@pytest.fixture(scope="module")
def trained(images, victim, clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("devices")
    (out / "script.py").write_text(SCRIPT)
    arguments = [str(images), str(victim), clips["resnet"], str(out)]
    train_all(1, *arguments)
    command, environment = (
        [sys.executable, "script.py", "2", *arguments],
        os.environ | {"OMP_NUM_THREADS": "1"},
    )
    subprocess.run(command, check=True, timeout=300, cwd=out, env=environment)
    return out


@pytest.mark.parametrize("stage", STAGES)
def test_two_processes_with_uneven_shares_learn_what_one_does(stage, trained):
    start, one, two = (load_file(trained / f"{stage}-{run}.safetensors") for run in ("start", 1, 2))
    for is_statistic in (False, True):
        names = [name for name in start if ("running_" in name or "num_batches" in name) == is_statistic]
        before, alone, shared = (
            torch.cat([file[name].flatten().double() for name in names]) for file in (start, one, two)
        )
        change = (alone - before).norm()
        assert (change == 0) == (is_statistic and stage == "frozen statistics")
        assert (shared - alone).norm() <= 0.03 * change  # rounding may flip a ReLU of these tiny networks


def test_frozen_statistics_stay_frozen_under_lightnings_own_synchronisation(images, clips):
    module = MarginFineTuning(clips["resnet"], freeze_batch_norm=True)
    stock(max_steps=1, limit_val_batches=0).fit(module, FolderDataModule(images, image_size=32, batch_size=8))
    module = nn.SyncBatchNorm.convert_sync_batchnorm(module).train()
    assert {layer.training for layer in module.modules() if isinstance(layer, nn.SyncBatchNorm)} == {False}
