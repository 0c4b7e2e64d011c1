"""The expected finish, against a clock that only training steps move."""

import re
import sys
from datetime import datetime
from functools import partial
from types import SimpleNamespace

import pytest
from lightning import Callback
from lightning.pytorch.callbacks import Timer

from blindside import callbacks
from tests.commands.test_resuming import TINY_VICTIM, Signals, stopped
from tests.toys import fit

START = 1_800_000_000
STEP, COMPILING = 10, 60
clock = SimpleNamespace(now=START, slow=())


class Ticks(Callback):
    """A batch takes `STEP` seconds, but for those of this launch that are in `clock.slow`."""

    batches = 0

    def on_train_batch_start(self, *_):
        self.batches += 1
        clock.now += COMPILING if self.batches in clock.slow else STEP


@pytest.fixture
def run(images, tmp_path, monkeypatch, capsys):
    """Trains at six batches an epoch, and returns the durations and times that were announced."""
    clock.now, clock.slow = START, (1, 2)
    monkeypatch.setattr(callbacks, "ExpectedFinish", partial(callbacks.ExpectedFinish, lambda: clock.now))
    monkeypatch.setattr(sys.modules[Timer.__module__], "time", SimpleNamespace(monotonic=lambda: clock.now))
    watchers = [f"{__name__}.Ticks", f"{Signals.__module__}.Signals"]

    def run(**limits):
        options = {f"trainer.{name}": value for name, value in limits.items()}
        capsys.readouterr()
        fit("victim", images, tmp_path, TINY_VICTIM | options | {"trainer.callbacks": watchers})
        return re.findall(r"Expected to finish in (.*), at (\d\d:\d\d)", capsys.readouterr().out)

    return run


def time_now():
    return f"{datetime.fromtimestamp(clock.now):%H:%M}"


@pytest.mark.parametrize(
    ("limits", "left"),
    [
        ({"max_epochs": 3}, "2 min 10 s"),
        ({"max_epochs": 3, "max_steps": 9}, "40 s"),
        ({"max_epochs": -1, "max_steps": 14, "enable_progress_bar": True}, "1 min 30 s"),
        ({"max_epochs": -1, "max_time": "00:00:04:00"}, "1 min 30 s"),
        ({"max_epochs": 2, "max_time": "00:01:00:00"}, "1 min 10 s"),
        ({"max_epochs": 3, "accumulate_grad_batches": 2}, "1 min 20 s"),
    ],
)
def test_the_finish_is_announced_after_five_steps_and_kept(limits, left, run):
    assert run(**limits) == [(left, time_now())]


def test_a_late_compilation_is_left_out(run):
    clock.slow = (1, 4)
    assert run(max_epochs=2) == [("1 min 0 s", time_now())]


def test_a_resumed_run_counts_only_what_is_left(run, monkeypatch):
    stopped(monkeypatch, lambda: run(max_epochs=3), "TERM 0 8")
    assert run(max_epochs=3) == [("50 s", time_now())]


def test_a_long_run_says_it_again_ever_more_rarely(run):
    assert run(max_epochs=17) == [(left, time_now()) for left in ("16 min", "11 min", "1 min 10 s")]
