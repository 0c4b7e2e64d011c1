"""Tuning the optimiser: its fastest form, and a rate that follows a budget of steps or of time."""

import math

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Timer
from torch.optim import Optimizer

from blindside.errors import InputError

WARM_UP = 0.04  # of the budget


class BudgetCosine:
    """A short warm-up, then cosine cycles that reach zero as the budget ends. It has no state to resume."""

    def __init__(self, trainer: Trainer, optimizer: Optimizer, cycles: int) -> None:
        self.trainer, self.optimizer, self.cycles = trainer, optimizer, cycles
        self.rates = [group["lr"] for group in optimizer.param_groups]
        self.timer = next((one for one in trainer.callbacks if isinstance(one, Timer)), None)  # type: ignore[attr-defined]
        if self.timer is None and trainer.max_steps < 1:
            raise InputError(
                "a cosine schedule needs `trainer.max_epochs`, max_steps or max_time; "
                "or set `model.cosine_cycles 0`"
            )

    def update(self) -> None:
        spent = max((self.trainer.global_step + 0.5) / self.trainer.max_steps, 0)
        if self.timer and (left := self.timer.time_remaining()) is not None:
            elapsed = self.timer.time_elapsed()
            # From one clock, or the ranks would take different steps.
            spent = max(spent, self.trainer.strategy.broadcast(elapsed / max(elapsed + left, elapsed, 1e-9)))
        factor = min(spent / WARM_UP, 1) * (1 + math.cos(math.pi * (min(spent, 0.999) * self.cycles % 1))) / 2
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor


def prefer_fused(optimizer: Optimizer) -> None:
    """Update each weight in one pass over memory, unless the recipe has chosen an implementation."""
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW):
        return
    for group in optimizer.param_groups:
        chosen = group["fused"] is not None or group["foreach"] is not None or group["differentiable"]
        if not chosen and all(one.dtype == torch.float32 and not one.is_mps for one in group["params"]):
            group["fused"] = True
