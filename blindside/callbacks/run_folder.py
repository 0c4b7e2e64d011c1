"""A run folder belongs to one configuration."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from blindside.core.files import replacing
from blindside.core.settings import OPERATIONAL, differences, read_yaml
from blindside.errors import InputError
from blindside.runs.folder import RunDir


class RunFolder(Callback):
    """Refuses a folder that holds another run. It writes `config.yaml` once the run's checks have passed.

    Args:
        run: The folder.
        config: This launch's configuration, as YAML.
        unset: The settings that were chosen for this machine, and may differ on the next.
        complete: Reads a config file and fills in today's defaults, which an earlier release did not write.
    """

    def __init__(
        self, run: RunDir, config: str, unset: tuple[str, ...], complete: Callable[[Path], str]
    ) -> None:
        self.run, self.config, self.ignored, self.complete = run, config, OPERATIONAL + unset, complete
        self.claimed = False
        run.require_writable()
        self._require_own()

    def _require_own(self) -> None:
        advice = "start this one in another folder"
        if not self.run.config.is_file():
            if work := self.run.work():
                raise InputError(f"{self.run} already holds a {work[0].name} of another run: {advice}")
            return
        try:
            there = read_yaml(self.run.config)
        except InputError:
            raise InputError(f"{self.run.config} is not a run's configuration: {advice}") from None
        here = yaml.safe_load(self.config)
        if differences(there, here, self.ignored):
            with suppress(InputError):  # it may be another command's
                there = yaml.safe_load(self.complete(self.run.config))
        if shown := differences(there, here, self.ignored):
            raise InputError(f"{self.run} holds another configuration ({shown}): {advice}")

    @rank_zero_only
    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._require_own()  # again, now that this launch holds the folder's lock
        if not self.run.config.exists() and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            with replacing(self.run.config) as scratch:
                scratch.write_text(self.config, encoding="utf-8")
            self.claimed = True

    on_test_start = on_fit_start

    @rank_zero_only
    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        # A run that failed with nothing to keep must not block its own corrected command.
        if self.claimed and not self.run.work():
            self.run.config.unlink(missing_ok=True)
