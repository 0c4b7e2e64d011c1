"""A progress bar that does not make the host wait for the device."""

from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar

LOSS = "train/loss"


class LoggedLossBar(TQDMProgressBar):
    """Shows the loss as of the latest logging step.

    A module should log it without `prog_bar`, under which Lightning reads it at every step, bar or no bar.
    """

    def __init__(self, refresh_rate: int = 1) -> None:
        super().__init__(refresh_rate)
        self.loss: dict[str, float] = {}

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        logs = trainer._logger_connector.should_update_logs and not trainer.fit_loop._should_accumulate()
        if self.is_enabled and logs and LOSS in trainer.callback_metrics:
            self.loss = {LOSS: float(trainer.callback_metrics[LOSS])}
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        return {**self.loss, **trainer.progress_bar_metrics}
