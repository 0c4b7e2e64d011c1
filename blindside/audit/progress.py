"""A stage's progress, as one bar."""

import sys
from collections.abc import Iterable
from typing import Any

from lightning import Callback, Trainer
from tqdm import tqdm


def progress_bar(title: str, steps: Iterable[Any] | None = None, total: int | None = None) -> "tqdm[Any]":
    return tqdm(
        steps,
        f"{title:<36}",
        total,
        bar_format="{desc} {percentage:3.0f}% |{bar:20}| {elapsed}<{remaining}",
        mininterval=0.5 if sys.stdout.isatty() else 30,  # a CI log keeps every update
        maxinterval=60,
        file=sys.stdout,
    )


class Progress(Callback):
    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self.bar = progress_bar(self.title, total=trainer.max_steps - trainer.global_step)

    def on_test_start(self, trainer: Trainer, *_: Any) -> None:
        self.bar = progress_bar(self.title, total=int(trainer.num_test_batches[0]))

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def on_test_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_test_end(self, *_: Any) -> None:
        self.bar.close()
