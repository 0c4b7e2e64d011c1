"""`blindside fit` and `blindside test`: LightningCLI, with defaults that keep results right and work safe."""

import logging
import warnings
from pathlib import Path
from typing import Any, get_args

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.callbacks.progress import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from blindside import callbacks
from blindside.callbacks.wandb_run import finish_run, wandb_defaults
from blindside.datamodules import ImageDataModule
from blindside.errors import InputError, first_line
from blindside.lightning_modules import Evaluation, Training
from blindside.memory import reuse_freed_memory
from blindside.precision import Precision, device_type, fastest_precision
from blindside.runner.image_size import default_image_size
from blindside.runner.imports import import_modules
from blindside.runner.parsing import Parser, resolve_configs

TRAINER_DEFAULTS = {
    "devices": 1,
    "inference_mode": False,  # attacks take gradients during `test`
    "use_distributed_sampler": False,  # the datamodule shards, without counting an image twice
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 10,
}
# Warnings about choices that are made on purpose.
EXPECTED = (
    "args parameter is intended",
    "does not have many workers",
    "in eval mode at the start",
    "exists and is not empty",
    "smaller than the logging interval",
    "instantiate_classes",  # Lightning's own call into jsonargparse
    "LeafSpec",  # and into torch
)


class BlindsideCLI(LightningCLI):
    @staticmethod
    def subcommands() -> dict[str, set[str]]:
        """Each subcommand, with the arguments that it hides. `test` takes weight files, never checkpoints."""
        hidden = {"model", "datamodule", "weights_only"}
        return {
            "fit": hidden | {"train_dataloaders", "val_dataloaders"},
            "test": hidden | {"dataloaders", "ckpt_path", "verbose"},
        }

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--run_dir", type=str, required=True, help="The folder for everything this run writes."
        )
        parser.add_argument(
            "--import", type=list[str] | str, default=[], help="Modules that define generators."
        )
        parser.set_defaults({"data.image_size": None})

    def _parse_ckpt_path(self) -> None:
        """Lightning would let a checkpoint override the command line, and build the classes that it names."""

    def _set_seed(self) -> None:
        try:
            super()._set_seed()
        except ValueError as error:
            raise InputError(f"seed_everything: {error}") from error

    def before_instantiate_classes(self) -> None:
        settings = self.config[str(self.subcommand)]
        self.run_dir = Path(settings.run_dir).expanduser()
        import_modules([settings["import"]] if isinstance(settings["import"], str) else settings["import"])
        if (
            settings.get("ckpt_path")
            and Path(settings.ckpt_path).resolve() != (self.run_dir / "last.ckpt").resolve()
        ):
            raise InputError(
                "a checkpoint only resumes its own run: repeat that run's command, without --ckpt_path"
            )
        unset = () if settings.trainer.precision else ("trainer.precision",)
        settings.trainer.precision = _precision(settings.trainer)
        if settings.data.image_size is None:
            settings.data.image_size = default_image_size(settings.model)
        config = self._parser(self.subcommand).dump(settings, skip_unset=False)
        self.folder = callbacks.RunFolder(self.run_dir, config, unset)
        loggers = settings.trainer.logger
        for logger in loggers if isinstance(loggers, list) else [loggers]:
            if getattr(logger, "class_path", "").endswith(".WandbLogger"):
                for name, value in wandb_defaults(self.run_dir).items():
                    if logger.init_args[name] in (None, "."):
                        logger.init_args[name] = value

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except ValueError as error:  # jsonargparse buries a constructor's error under a dump of its arguments
            cause: BaseException = error
            while cause.__cause__ and not isinstance(cause, InputError):
                cause = cause.__cause__
            raise InputError(first_line(cause)) from error

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self._get(self.config_init, "trainer")
        ours: list[Callback] = [self.folder, callbacks.Previews(self.run_dir)]
        if self.subcommand == "test":
            ours.append(callbacks.WriteResults(self.run_dir))
        else:
            ours.append(callbacks.ExportWeights(self.run_dir))
            ours += (
                [callbacks.LastCheckpoint(self.run_dir)] if given.enable_checkpointing is not False else []
            )
        theirs = _as_list(given.callbacks)
        if given.enable_progress_bar is not False and not any(isinstance(one, ProgressBar) for one in theirs):
            ours.append(TQDMProgressBar())  # Rich's shows nothing in a job's log until the end
        csv = [CSVLogger(self.run_dir, "logs")] if self.subcommand == "fit" else []
        return super().instantiate_trainer(
            callbacks=theirs + ours,
            logger=given.logger is not False and (csv + _as_list(given.logger) or False),
            plugins=[*_as_list(given.plugins), callbacks.AtomicCheckpointIO()],
            default_root_dir=given.default_root_dir or self.run_dir,
        )

    def fit(self, ckpt_path: str | None, **kwargs: Any) -> None:
        last = self.run_dir / "last.ckpt"
        if not last.is_file() and (self.run_dir / "weights.safetensors").is_file():
            print(f"{self.run_dir} is already finished")
            return
        self.trainer.fit(ckpt_path=last if last.is_file() else None, weights_only=True, **kwargs)

    def test(self, **kwargs: Any) -> None:
        self.trainer.test(verbose=False, **kwargs)


def run(argv: list[str]) -> BlindsideCLI:
    """Run `fit ...` or `test ...`."""
    import_modules([])
    reuse_freed_memory()
    for name in ("pytorch.utilities.rank_zero", "fabric.utilities.seed", "fabric.utilities.distributed"):
        logging.getLogger(f"lightning.{name}").setLevel(logging.WARNING)  # device lists and advertisements
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", f"(?s).*({'|'.join(EXPECTED)})")
            cli = BlindsideCLI(
                Training if argv[0] == "fit" else Evaluation,
                ImageDataModule,
                save_config_callback=None,
                trainer_defaults=TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_kwargs={"prog": "blindside"},
                parser_class=Parser,
                subclass_mode_model=argv[0] == "fit",
                args=resolve_configs(argv),
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
    except SIGTERMException:
        raise SystemExit(143) from None  # Lightning would exit with 0, and a scheduler would see success
    except MisconfigurationException as error:
        raise InputError(first_line(error)) from error
    if any(isinstance(logger, WandbLogger) for logger in cli.trainer.loggers):
        finish_run()
    return cli


def _precision(trainer: Any) -> str:
    given = str(trainer.precision or fastest_precision(device_type(trainer.accelerator)))
    for precision in get_args(Precision):
        if given in (precision, precision.partition("-")[0]):
            return precision
    raise InputError(f"precision {given} is not supported: use bf16-mixed, 16-mixed or 32-true")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, True, False) else [value]
