"""Where a training step's time goes. Give it the arguments of `blindside fit`, with a new `--run_dir`."""

import sys
import time
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from blindside.runner import lightning_cli

WARM_UP, TIMED = 3, 3  # steps


class Profile(Callback):
    """Times the first steps, which compile, and a few more. Then it profiles one, and stops the fit."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.profiler = torch.profiler.profile()

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        step, on_gpu = trainer.global_step, pl_module.device.type == "cuda"
        if step not in (0, WARM_UP, WARM_UP + TIMED, WARM_UP + TIMED + 1):
            return
        if on_gpu:
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())
        if step == WARM_UP + TIMED:
            self.profiler.start()
        elif step > WARM_UP + TIMED:
            self.profiler.stop()
            order = "self_device_time_total" if on_gpu else "self_cpu_time_total"
            print(self.profiler.key_averages().table(order, row_limit=40, max_name_column_width=90))
            start, warm, timed, _ = self.times
            print(f"The first {WARM_UP} steps took {warm - start:.1f} s.")
            print(f"The next {TIMED} took {1000 * (timed - warm) / TIMED:.1f} ms each.")
            raise SystemExit


if __name__ == "__main__":
    lightning_cli.run(["fit", *sys.argv[1:]], Profile())
