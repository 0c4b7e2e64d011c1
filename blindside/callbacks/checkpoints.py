"""`last.ckpt`, which exists only to resume its own run."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from blindside.errors import InputError, first_line
from blindside.files import replacing


class LastCheckpoint(ModelCheckpoint):
    """Saves at the end of every epoch. Lightning's `save_last` lags behind, and numbers its files."""

    def __init__(self, run_dir: Path) -> None:
        super().__init__(run_dir, "last", enable_version_counter=False, save_on_train_epoch_end=True)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning moves a checkpoint in from the temp folder, so a failed copy destroys the previous one."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        try:
            with replacing(Path(path)) as scratch:
                torch.save(checkpoint, scratch)
        except (OSError, RuntimeError) as error:
            raise InputError(f"cannot write {path}; is the disk full? ({first_line(error)})") from error

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            return torch.load(path, "cpu", weights_only=True)
        except Exception as error:
            raise InputError(
                f"cannot resume from {path}: it is missing, damaged or not a checkpoint"
            ) from error
