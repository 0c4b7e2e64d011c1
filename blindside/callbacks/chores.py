"""Rationing work that only keeps a file current, so that short epochs are not slowed by it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SHARE = 0.01  # of a run's time


class Chore:
    """Work that is worth repeating once a hundred times its own duration has passed."""

    def __init__(self) -> None:
        self.done_at, self.seconds = time.monotonic(), 0.0

    @property
    def age(self) -> float:
        return time.monotonic() - self.done_at

    @property
    def is_cheap(self) -> bool:
        return self.seconds <= SHARE * self.age

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.done_at = time.monotonic()
        self.seconds = self.done_at - start
