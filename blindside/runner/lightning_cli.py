"""`blindside fit` and `blindside test`: LightningCLI, with defaults that keep results right and work safe."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast, get_args

from jsonargparse import Namespace
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.callbacks.progress import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.plugins.environments import ClusterEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from blindside import callbacks
from blindside.callbacks.checkpoints import MINUTES
from blindside.callbacks.wandb_run import wandb_defaults
from blindside.core.memory import reuse_freed_memory
from blindside.core.precision import Precision, device_type, fastest_precision
from blindside.datamodules import ImageDataModule
from blindside.errors import InputError, first_line
from blindside.lightning_modules import Evaluation, Training
from blindside.reporting.results import read_inputs
from blindside.runner.cluster import slurm_plugins
from blindside.runner.image_size import default_image_size
from blindside.runner.imports import import_modules
from blindside.runner.parsing import Parser, resolve_configs

TRAINER_DEFAULTS: dict[str, Any] = {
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
    "only one JsonargparseDeprecationWarning",
    "dataloader is not resumable",  # the datamodule resumes it
    "Total length of `list`",  # no validation images
    "`srun` command is available",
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
        parser.add_argument(
            "--checkpoint_minutes", type=float, default=MINUTES, help="The longest time between two saves."
        )
        parser.set_defaults({"data.image_size": None})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        if isinstance(args, dict):
            command = args["subcommand"]
            settings = cast(Parser, self._parser(command)).parse_settings(args[command])
            self.config = Namespace(subcommand=command, **{command: settings})
        else:
            super().parse_arguments(parser, args)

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
        if not settings.checkpoint_minutes >= 0:
            raise InputError(f"checkpoint_minutes must be 0 or more, not {settings.checkpoint_minutes}")
        self.checkpoint_minutes = settings.checkpoint_minutes
        unset = () if settings.trainer.precision else ("trainer.precision",)
        settings.trainer.precision = _precision(settings.trainer)
        if settings.data.image_size is None:
            settings.data.image_size = default_image_size(settings.model)
        config = self._parser(self.subcommand).dump(settings, skip_unset=False)
        self.folder = callbacks.RunFolder(self.run_dir, config, unset)
        self.plugins = [callbacks.AtomicCheckpointIO(), *slurm_plugins(settings.trainer)]
        for logger in _as_list(settings.trainer.logger):
            if getattr(logger, "class_path", "").endswith(".WandbLogger"):
                job = settings.model.get("class_path", "Evaluation").rpartition(".")[2]
                for name, value in wandb_defaults(self.run_dir, job).items():
                    if logger.init_args.get(name) in (None, "."):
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
        given, run_dir, fit = self._get(self.config_init, "trainer"), self.run_dir, self.subcommand == "fit"
        loggers: list[Any] = [CSVLogger(run_dir, "logs")] if fit else []
        loggers = [] if given.logger is False else loggers + _as_list(given.logger)
        self.mirrors = [
            callbacks.WandbMirror(logger, run_dir, self.folder.config)
            for logger in loggers
            if isinstance(logger, WandbLogger)
        ]
        ours: list[Callback] = [self.folder, callbacks.Previews(run_dir), callbacks.RunCard(run_dir)]
        if fit:
            ours += [callbacks.FeatureSnapshots(run_dir), callbacks.ExportWeights(run_dir), *self.mirrors]
        else:
            ours += [callbacks.WriteResults(run_dir), *self.mirrors]
        theirs = _as_list(given.callbacks)
        if given.enable_checkpointing is not False:
            checkpoint = callbacks.LastCheckpoint if fit else callbacks.ScoreCheckpoint
            ours.append(checkpoint(run_dir, self.checkpoint_minutes))
        if given.enable_progress_bar is not False and not any(isinstance(one, ProgressBar) for one in theirs):
            # Rich's shows nothing in a job's log until the end, and a line for every step would flood it.
            ours.append(TQDMProgressBar(refresh_rate=10 if fit and not sys.stdout.isatty() else 1))
        return super().instantiate_trainer(
            callbacks=theirs + ours,
            logger=loggers or False,
            plugins=_merged(_as_list(given.plugins), self.plugins),
            benchmark=fit and not given.deterministic if given.benchmark is None else given.benchmark,
            default_root_dir=given.default_root_dir or run_dir,
        )

    def fit(self, ckpt_path: str | None, **kwargs: Any) -> None:
        last, weights = self.run_dir / "last.ckpt", self.run_dir / "weights.safetensors"
        if weights.is_file():
            self._attach()
            self.model.confirm_finished(weights)
            print(f"{self.run_dir} is already finished")
            return
        with callbacks.finishing(self.mirrors):
            self.trainer.fit(ckpt_path=last if last.is_file() else None, weights_only=True, **kwargs)

    def test(self, **kwargs: Any) -> None:
        if (self.run_dir / "results.csv").is_file():
            self._attach()
            self.model.setup("test")
            if not read_inputs(self.run_dir) <= self.model.inputs:
                raise InputError(
                    f"{self.run_dir} holds results of other weights or images: choose a new --run_dir"
                )
            print(f"{self.run_dir} is already finished: see {self.run_dir / 'results.csv'}")
            return
        with callbacks.finishing(self.mirrors):
            self.trainer.test(verbose=False, **kwargs)

    def _attach(self) -> None:
        """Let the module load its inputs with no loop started, no process launched and no image checked."""
        self.model.trainer, self.trainer.datamodule = self.trainer, self.datamodule  # type: ignore[attr-defined]


class _ParsersOnly(BlindsideCLI):
    """Builds the parsers. It is given no subcommand, so it builds and runs nothing else."""

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = Namespace(subcommand=None)

    def _set_seed(self) -> None: ...

    def before_instantiate_classes(self) -> None: ...

    def instantiate_classes(self) -> None: ...


def command_parsers() -> dict[str, Parser]:
    """The parser of each command, for checking settings without running them."""
    return {name: cast(Parser, _launch(name, [], [], _ParsersOnly)._parser(name)) for name in ("fit", "test")}


def run(argv: list[str], *observers: Callback) -> None:
    """Run the command line `fit ...` or `test ...`."""
    _launch(argv[0], resolve_configs(argv), list(observers))


def run_config(command: str, config: dict[str, Any], *observers: Callback) -> None:
    """Run `fit` or `test` from its settings. `observers` join the callbacks, but not the configuration."""
    _launch(command, {"subcommand": command, command: config}, list(observers))


def _launch(
    command: str,
    args: list[str] | dict[str, Any],
    observers: list[Callback],
    cli: type[BlindsideCLI] = BlindsideCLI,
) -> BlindsideCLI:
    with running():
        return cli(
            Training if command == "fit" else Evaluation,
            ImageDataModule,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS | {"callbacks": observers},
            seed_everything_default=0,
            parser_kwargs={"prog": "blindside"},
            parser_class=Parser,
            subclass_mode_model=command == "fit",
            args=args,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )


@contextmanager
def running() -> Iterator[None]:
    """The process's set-up for a Trainer, and Lightning's failures as ours."""
    import_modules([])
    reuse_freed_memory()
    for name in ("pytorch.utilities.rank_zero", "fabric.utilities.seed", "fabric.utilities.distributed"):
        logging.getLogger(f"lightning.{name}").setLevel(logging.WARNING)  # device lists and advertisements
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", f"(?s).*({'|'.join(EXPECTED)})")
            yield
    except SIGTERMException:
        raise SystemExit(143) from None  # Lightning would exit with 0, and a scheduler would see success
    except MisconfigurationException as error:
        raise InputError(first_line(error)) from error


def _merged(theirs: list[Any], ours: list[Any]) -> list[Any]:
    """The user's own cluster environment replaces ours."""
    if any(isinstance(plugin, ClusterEnvironment) for plugin in theirs):
        ours = [plugin for plugin in ours if not isinstance(plugin, ClusterEnvironment)]
    return theirs + ours


def _precision(trainer: Any) -> str:
    given = str(trainer.precision or fastest_precision(device_type(trainer.accelerator)))
    for precision in get_args(Precision):
        if given in (precision, precision.partition("-")[0]):
            return precision
    raise InputError(f"precision {given} is not supported: use bf16-mixed, 16-mixed or 32-true")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, True, False) else [value]
