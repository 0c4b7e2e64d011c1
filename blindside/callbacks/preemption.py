"""Saving a run's progress on time and on a signal, at a point on which all ranks agree."""

import signal
import threading
import time
from abc import ABC, abstractmethod
from pathlib import Path
from types import FrameType

import torch
from lightning import Callback, Trainer

from blindside.core.signals import STOP_SIGNALS
from blindside.errors import InputError, Stopped


class Preemptible(Callback, ABC):
    """Subclasses write `save`, and call `checkpoint` wherever the run could be resumed from.

    Lightning's own handlers communicate from inside the signal, which deadlocks unless every rank is at the
    same point, and its SIGTERM saves nothing and exits with 0.
    """

    def __init__(self, path: Path, minutes: float) -> None:
        self.path, self.interval = path, 60 * minutes
        self.received = 0
        self.saved_at = self.save_seconds = 0.0

    @abstractmethod
    def save(self, trainer: Trainer) -> None:
        """Write `path`. Every rank calls it, and only the first may fail."""

    def listen(self, trainer: Trainer) -> None:
        """Call it once the loop has begun. Lightning restores the earlier handlers when it ends."""
        self.saved_at = time.monotonic()
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number

    def checkpoint(self, trainer: Trainer, wanted: bool = False) -> None:
        """Save if any rank wants to, is due or was signalled; then stop if one was signalled."""
        due = wanted or time.monotonic() - self.saved_at >= self.interval
        received = self.received
        if trainer.world_size > 1:
            votes = torch.tensor([due, received], device=trainer.strategy.root_device)
            torch.distributed.all_reduce(votes, torch.distributed.ReduceOp.MAX)
            due, received = votes.tolist()
        if not (due or received):
            return
        start, failure = time.monotonic(), None
        try:
            self.save(trainer)
        except InputError as error:
            failure = str(error)
        if failure := trainer.strategy.broadcast(failure):  # or the others would wait for the first
            raise InputError(failure)
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - start
        if received:
            if trainer.is_global_zero:
                name = signal.Signals(received).name
                print(f"\nStopped by {name}, and saved {self.path}: the same command continues", flush=True)
            raise Stopped(128 + received)
