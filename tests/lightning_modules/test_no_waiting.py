"""No training step makes the host wait for the device, except when it logs."""

from contextlib import ExitStack, contextmanager

import pytest
import torch
from lightning import Callback

from blindside.runner.lightning_cli import run
from tests import toys
from tests.waits import no_waiting

ONE_HOT = toys.TINY_CGNC | {"model.network.condition": "one-hot"}
NARROW = {"model.network.width": 4, "model.network.depth": 1}


@contextmanager
def cuda_never_waits():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


class Watch(Callback):
    """Watches from the start of the third step to the start of the fourth."""

    def __init__(self, guard):
        self.guard = guard
        self.stack, self.watched = ExitStack(), False

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.stack.close()
        if trainer.global_step == 2:
            self.stack.enter_context(self.guard)
            self.watched = True

    def on_exception(self, *_):
        self.stack.close()


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("victim", {"model.architecture": "timm:test_resnet", "model.pgd_steps": 1}),
        ("mfclip-margin", {}),
        ("mfclip-generator", NARROW),
        ("cgnc", ONE_HOT),
        ("cgnc-masked", {}),
        ("blindside-targeted", NARROW),
        ("blindside-untargeted", NARROW),
        ("gap", NARROW),
        ("cd-ap", NARROW),
        ("bia-rn", NARROW),
        ("ttp", NARROW),
    ],
)
def test_a_step_that_does_not_log_never_waits(recipe, options, images, victim, clips, cgnc, tmp_path):
    models = {
        "victim": {},
        "mfclip-margin": {"model.surrogate": clips["resnet"]},
        "cgnc-masked": {"model.generator": cgnc},
        "blindside-untargeted": {"model.surrogate": [victim, victim]},
    }.get(recipe, {"model.surrogate": victim})
    # Only CUDA can tell that the loss which the second step logs is read again from the CPU.
    on_gpu = toys.TRAINER["trainer.accelerator"] == "cuda"
    watch = Watch(cuda_never_waits() if on_gpu else no_waiting(host_reads=True))
    limits = {
        "trainer.max_steps": 4,
        "trainer.log_every_n_steps": 2 if on_gpu else 10,
        "data.train_split": "train",
    }
    limits |= {"trainer.enable_progress_bar": True, "trainer.max_epochs": 1, "data.val_limit": 0}
    run(toys.arguments("fit", f"recipes/{recipe}", images, tmp_path, models | options | limits), watch)
    assert watch.watched
