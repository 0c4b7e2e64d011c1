"""Saving a run's progress on time and on a signal, at a point on which all ranks agree."""

import signal
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from types import FrameType

from lightning import Callback, Trainer

from blindside.callbacks.chores import Chore
from blindside.callbacks.hosts import Hosts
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
        self.is_listening = False

    @abstractmethod
    def save(self, trainer: Trainer) -> None:
        """Write `path`. Every rank calls it, and only the first may fail."""

    def listen(self, trainer: Trainer) -> None:
        """Call it once the loop has begun. Lightning restores the earlier handlers when it ends."""
        self.is_listening, self.saving = True, Chore()
        self.hosts = Hosts(trainer) if trainer.world_size > 1 else None
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._note)
            # Before each step, Lightning would ask on the device about the handler that this one replaces.
            trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number

    def checkpoint(self, trainer: Trainer, wanted: bool = False) -> None:
        """Save if any rank wants to, is due or was signalled; then stop if one was signalled."""
        votes = int(wanted or self.saving.age >= self.interval), self.received
        due, received = self.hosts.largest(*votes) if self.hosts else votes
        if not (due or received):
            return
        failure = None
        try:
            with self.saving.timed():
                self.save(trainer)
        except InputError as error:
            failure = str(error)
        if failure := trainer.strategy.broadcast(failure):  # or the others would wait for the first
            raise InputError(failure)
        if received:
            if trainer.is_global_zero:
                name = signal.Signals(received).name
                print(f"\nStopped by {name}, and saved {self.path}: the same command continues", flush=True)
            raise Stopped(128 + received)
