"""Callbacks neither wait for the device at a step, nor spend much of a short epoch."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from lightning import Callback
from PIL import Image

from blindside.callbacks import chores, outputs
from tests import toys
from tests.commands.test_resuming import TINY_VICTIM, on_two_nodes


class Collectives(Callback):
    """Lists the calls outside DDP that use the default group, which on GPUs is the devices'."""

    def on_train_start(self, trainer, pl_module):
        self.calls = []
        sys.setprofile(self.note)

    def note(self, frame, event, _):
        name = frame.f_code.co_name
        if event == "call" and name in ("all_reduce", "broadcast") and "c10d.py" in frame.f_code.co_filename:
            on_devices = frame.f_locals["group"] in (None, torch.distributed.group.WORLD)
            self.calls.append("devices" if on_devices else "hosts")

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        if batch_idx == 4:
            sys.setprofile(None)
            Path(trainer.default_root_dir, f"{trainer.global_rank}.json").write_text(json.dumps(self.calls))


def test_ranks_agree_on_signals_and_the_time_without_their_devices(images, tmp_path):
    options = {"model.architecture": "timm:test_vit", "trainer.max_epochs": 1, "model.cosine_cycles": 0}
    options |= {"trainer.max_time": "00:01:00:00", "trainer.callbacks": [f"{__name__}.Collectives"]}
    statuses, printed = on_two_nodes(toys.arguments("fit", "recipes/victim", images, tmp_path, options))
    assert statuses == [0, 0], printed
    for rank in range(2):
        assert set(json.loads((tmp_path / f"{rank}.json").read_text())) == {"hosts"}


def slowed(monkeypatch, owner, name):
    """Make a function take one second, on a clock that nothing else moves. Returns what it returned."""
    function, results = getattr(owner, name), []
    monkeypatch.setattr(chores, "time", SimpleNamespace(monotonic=lambda: len(results)))
    monkeypatch.setattr(owner, name, lambda *given: results.append(function(*given)) or results[-1])
    return results


def test_short_epochs_save_only_the_first_and_the_last(images, tmp_path, monkeypatch):
    saves = slowed(monkeypatch, torch, "save")
    toys.fit("victim", images, tmp_path, TINY_VICTIM | {"trainer.max_epochs": 4})
    assert len(saves) == 2
    assert torch.load(tmp_path / "last.ckpt")["global_step"] == 24


def test_short_epochs_draw_only_the_first_preview_and_the_last(images, victim, tmp_path, monkeypatch):
    pictures = slowed(monkeypatch, outputs, "draw_examples")
    options = toys.TINY_UNET | {"model.surrogate": victim, "data.train_split": "train"}
    toys.fit("mfclip-generator", images, tmp_path, options | {"trainer.max_epochs": 4})
    first, last = (picture.tobytes() for picture in pictures)
    assert first != last == Image.open(tmp_path / "examples.png").tobytes()
