"""Writing a checkpoint so that a failure loses nothing, and reading one without unpickling code."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from blindside.core.files import replacing
from blindside.errors import InputError, first_line


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning moves a checkpoint in from the temp folder, so a failed copy destroys the previous one."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        weights = checkpoint.get("state_dict", {}).values()
        if not all(weight.isfinite().all() for weight in weights):
            raise InputError(
                f"the weights are no longer finite, so {path} stays as it is: lower the learning rate"
            )
        try:
            with replacing(Path(path)) as scratch:
                torch.save(checkpoint, scratch)
        except (OSError, RuntimeError) as error:
            raise InputError(f"cannot write {path}; is the disk full? ({first_line(error)})") from error

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            return dict(torch.load(path, "cpu", weights_only=True))
        except Exception as error:
            raise InputError(f"cannot load {path}: it is missing, damaged or not a checkpoint") from error
