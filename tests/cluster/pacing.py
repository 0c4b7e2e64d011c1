import os
import time
from pathlib import Path

from lightning import Callback


class Paced(Callback):
    """While the folder $PACING holds `slow`, each step takes a second, and leaves `training` there."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        folder = Path(os.environ["PACING"])
        if (folder / "slow").exists():
            (folder / "training").touch()
            time.sleep(1)
