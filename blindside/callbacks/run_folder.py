"""A run folder belongs to one configuration."""

import os
from pathlib import Path

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from blindside.core.files import replacing
from blindside.core.settings import OPERATIONAL, differences, read_yaml
from blindside.errors import InputError

PRODUCTS = ("last.ckpt", "weights.safetensors", "results.csv", "predictions.csv")


class RunFolder(Callback):
    """Refuses a folder that holds another run. It writes `config.yaml` once the run's checks have passed."""

    def __init__(self, run_dir: Path, config: str, unset: tuple[str, ...] = ()) -> None:
        """`unset` names the settings that were chosen for this machine, and may differ on the next."""
        self.ignored = OPERATIONAL + unset
        self.run_dir, self.config, self.file = run_dir, config, run_dir / "config.yaml"
        self.claimed = False
        require_writable(run_dir)
        self._require_own()

    def _require_own(self) -> None:
        if self.file.is_file():
            try:
                there = read_yaml(self.file)
            except InputError:
                raise InputError(
                    f"{self.file} is not a run's configuration: choose a new --run_dir"
                ) from None
            if shown := differences(there, yaml.safe_load(self.config), self.ignored):
                raise InputError(
                    f"{self.run_dir} holds another configuration ({shown}): choose a new --run_dir"
                )
        elif products := self._products():
            raise InputError(f"{self.run_dir} already holds a {products[0]}: choose a new --run_dir")

    def _products(self) -> list[str]:
        return [name for name in PRODUCTS if (self.run_dir / name).exists()]

    @rank_zero_only
    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._require_own()  # again: loading the models took long enough for another run to have begun
        if not self.file.exists() and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            with replacing(self.file) as scratch:
                scratch.write_text(self.config, encoding="utf-8")
            self.claimed = True

    on_test_start = on_fit_start

    @rank_zero_only
    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        # A run that failed with nothing to keep must not block its own corrected command.
        if self.claimed and not self._products():
            self.file.unlink(missing_ok=True)


def require_writable(run_dir: Path) -> None:
    nearest = next(folder for folder in (run_dir.resolve(), *run_dir.resolve().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {run_dir}: {nearest} is not a writable folder")
