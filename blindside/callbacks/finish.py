"""Saying when a training is expected to finish."""

import math
import sys
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.utilities import rank_zero_only

SLOW_STEPS = 3  # a launch's first, which compile, tune kernels and start the loader
LAP = 5.0  # seconds at least. The host runs ahead of a GPU, so one step's time says nothing
AGREEMENT = 1.25  # between the rates of two laps
MOST_LAPS = 8  # to wait for that
FIRST_PAUSE, LONGEST_PAUSE = 300.0, 3600.0  # seconds between two announcements; it doubles


class Mark(NamedTuple):
    time: float
    step: int


class ExpectedFinish(Callback):
    """Prints the time left once the rate has settled, and now and then after that.

    Args:
        clock: Seconds since 1970.
    """

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.step, self.first_step = trainer.global_step, trainer.global_step + SLOW_STEPS
        self.laps: list[Mark] = []
        self.steady_since: Mark | None = None
        self.due, self.pause = 0.0, FIRST_PAUSE

    @rank_zero_only
    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        stepped, self.step = trainer.global_step > self.step, trainer.global_step
        if not stepped or self.step < self.first_step:
            return
        now = Mark(self.clock(), self.step)
        self.steady_since = self.steady_since or self._settled(now)
        if self.steady_since and now.time >= self.due:
            self.due, self.pause = now.time + self.pause, min(2 * self.pause, LONGEST_PAUSE)
            rate = _rate(self.steady_since, now)
            if 0 < (left := _seconds_left(trainer, rate)) < math.inf:
                finish = datetime.fromtimestamp(now.time + left).astimezone()
                pl_module.print(
                    f"\nExpected to finish in {_duration(left)}, at {finish:%H:%M %Z on %a %d %b} "
                    f"({rate:.3g} steps a second)"
                )
                sys.stdout.flush()

    def _settled(self, now: Mark) -> Mark | None:
        """The point since which the rate has been steady, if there is one yet."""
        if self.laps and now.time - self.laps[-1].time < LAP:
            return None
        self.laps.append(now)
        if len(self.laps) > MOST_LAPS:
            return self.laps[MOST_LAPS // 2]
        if len(self.laps) < 3:
            return None
        start, middle = self.laps[-3:-1]
        return start if 1 / AGREEMENT <= _rate(start, middle) / _rate(middle, now) <= AGREEMENT else None


def _rate(start: Mark, end: Mark) -> float:
    return (end.step - start.step) / (end.time - start.time)


def _seconds_left(trainer: Trainer, rate: float) -> float:
    """Until the first of the trainer's limits."""
    steps = trainer.estimated_stepping_batches
    limits = [(steps - trainer.global_step) / rate if steps > 0 else math.inf]
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Timer) and (left := callback.time_remaining()) is not None:
            limits.append(left)
    return min(limits)


def _duration(seconds: float) -> str:
    if seconds < 600:
        minutes, seconds = divmod(round(seconds), 60)
        return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
