"""A stage's progress, as one bar that fills as its time or its work runs out."""

import sys
import time
from typing import Any

from lightning import Callback, Trainer
from tqdm import tqdm


class Progress(Callback):
    def __init__(self, title: str, seconds: float) -> None:
        self.title, self.seconds = title, max(seconds, 1)

    def on_train_start(self, *_: Any) -> None:
        self.start = time.monotonic()
        self.bar = tqdm(
            desc=f"{self.title:<34}",
            total=100,
            bar_format="{desc} {percentage:3.0f}% |{bar:20}| {elapsed}{postfix}",
            mininterval=0.5 if sys.stdout.isatty() else 30,  # a CI log keeps every update
            maxinterval=60,
            miniters=0,
            file=sys.stdout,
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._show(trainer.global_step / trainer.max_steps, f"{trainer.global_step} steps")

    def on_test_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        self._show(module.scored_images / module.data.count, f"{module.scored_images} images")

    def _show(self, share: float, count: str) -> None:
        share = min(max(share, (time.monotonic() - self.start) / self.seconds), 1)
        self.bar.set_postfix_str(count, refresh=False)
        self.bar.update(int(100 * share) - self.bar.n)

    def on_train_end(self, *_: Any) -> None:
        self.bar.n = 100
        self.bar.close()

    def on_test_start(self, *_: Any) -> None:
        self.on_train_start()

    def on_test_end(self, *_: Any) -> None:
        self.on_train_end()
