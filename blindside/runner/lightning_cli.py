"""`blindside fit` and `blindside test`: LightningCLI, with defaults that keep results right and work safe."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd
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
from blindside.callbacks.wandb_run import sweep_trial, wandb_defaults
from blindside.core.memory import reuse_freed_memory
from blindside.core.precision import Precision, device_type, fastest_precision
from blindside.core.settings import as_list
from blindside.datamodules import ImageDataModule
from blindside.datamodules.stage_data import describe_loader
from blindside.errors import InputError, first_line, root_cause
from blindside.evaluation.rows import same_inputs
from blindside.lightning_modules import Evaluation, Training
from blindside.models.image_size import USUAL_SIZE
from blindside.runner.cluster import slurm_plugins
from blindside.runner.imports import import_modules
from blindside.runner.parsing import Parser, resolve_configs
from blindside.runner.quiet import quiet_lightning
from blindside.runner.several_attacks import list_attacks
from blindside.runs.folder import RunDir
from blindside.runs.reader import DamagedRun, read_results
from blindside.runs.results import as_rows
from blindside.training.checkpoint_io import AtomicCheckpointIO
from blindside.training.inputs import require_made_from

TRAINER_DEFAULTS: dict[str, Any] = {
    "devices": 1,
    "inference_mode": False,  # attacks take gradients during `test`
    "use_distributed_sampler": False,  # the datamodule shards for itself
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 10,
}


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
        if trial := sweep_trial():
            settings.run_dir = str(Path(settings.run_dir, trial))
        self.run = RunDir(settings.run_dir)
        import_modules([settings["import"]] if isinstance(settings["import"], str) else settings["import"])
        if settings.get("ckpt_path") and Path(settings.ckpt_path).resolve() != self.run.checkpoint.resolve():
            raise InputError(
                "a checkpoint only resumes its own run: repeat that run's command, without --ckpt_path"
            )
        if not settings.checkpoint_minutes >= 0:
            raise InputError(f"checkpoint_minutes must be 0 or more, not {settings.checkpoint_minutes}")
        self.checkpoint_minutes = settings.checkpoint_minutes
        self.unset = () if settings.trainer.precision else ("trainer.precision",)
        settings.trainer.precision = _precision(settings.trainer)
        self.settings = settings.clone()  # as the user gave them: what follows differs from launch to launch
        self.plugins = [AtomicCheckpointIO(), *slurm_plugins(settings.trainer)]
        for logger in _listed_objects(settings.trainer.logger):
            if getattr(logger, "class_path", "").endswith(".WandbLogger"):
                job = settings.model.get("class_path", "Evaluation").rpartition(".")[2]
                for name, value in wandb_defaults(self.run, job).items():
                    if logger.init_args.get(name) in (None, "."):
                        logger.init_args[name] = value

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except ValueError as error:
            raise InputError(root_cause(error)) from error

    def _with_defaults(self, config: Path) -> str:
        parser = cast(Parser, self._parser(self.subcommand))
        return parser.dump(parser.parse_settings({"config": [str(config)]}), skip_unset=False)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        if self.settings.data.image_size is None:
            self.settings.data.image_size = self.model.image_size or USUAL_SIZE
            self.datamodule = self.datamodule.at_size(self.settings.data.image_size)
        config = self._parser(self.subcommand).dump(self.settings, skip_unset=False)
        self.folder = callbacks.RunFolder(self.run, config, self.unset, self._with_defaults)
        given, run, fit = self._get(self.config_init, "trainer"), self.run, self.subcommand == "fit"
        loggers: list[Any] = [CSVLogger(run.path, "logs")] if fit else []
        loggers = [] if given.logger is False else loggers + _listed_objects(given.logger)
        self.mirrors = [
            callbacks.WandbMirror(logger, run, config)
            for logger in loggers
            if isinstance(logger, WandbLogger)
        ]
        ours: list[Callback] = [self.folder, callbacks.Previews(run), callbacks.RunCard(run)]
        if fit:
            ours += [callbacks.FeatureSnapshots(run), callbacks.ExportWeights(run), *self.mirrors]
            if not self.trainer_defaults["callbacks"]:  # observers show the progress in their own way
                ours.append(callbacks.ExpectedFinish())
        else:
            ours += [callbacks.WholeSplit(), callbacks.WriteResults(run), *self.mirrors]
        theirs = _listed_objects(given.callbacks)
        if given.enable_checkpointing is not False:
            checkpoint = callbacks.LastCheckpoint if fit else callbacks.ScoreCheckpoint
            ours.append(checkpoint(run, self.checkpoint_minutes))
        if given.enable_progress_bar is not False and not any(isinstance(one, ProgressBar) for one in theirs):
            # Rich's shows nothing in a job's log until the end, and a line for every step would flood it.
            ours.append(TQDMProgressBar(refresh_rate=10 if fit and not sys.stdout.isatty() else 1))
        return super().instantiate_trainer(
            callbacks=theirs + ours,
            logger=loggers or False,
            plugins=_merged(_listed_objects(given.plugins), self.plugins),
            benchmark=fit and not given.deterministic if given.benchmark is None else given.benchmark,
            default_root_dir=given.default_root_dir or run.path,
        )

    def fit(self, ckpt_path: str | None, **kwargs: Any) -> None:
        if self.run.weights.is_file():
            self.model.get_ready(describe_loader(self.datamodule.train_dataloader))
            require_made_from(self.run.weights, self.model.provenance)
            print(f"{self.run} is already finished")
            return
        with self._holding_folder(), callbacks.finishing(self.mirrors):
            last = self.run.checkpoint if self.run.checkpoint.is_file() else None
            self.trainer.fit(ckpt_path=last, weights_only=True, **kwargs)

    def test(self, **kwargs: Any) -> None:
        if (results := self._finished_results()) is not None:
            self.model.get_ready(describe_loader(self.datamodule.test_dataloader))
            if not same_inputs(as_rows(results), self.model.inputs):
                raise InputError(
                    f"{self.run} holds results of other weights or images, or of an attack file, class list "
                    "or image processor that has changed: start this test in another folder"
                )
            print(f"{self.run} is already finished: see {self.run.results}")
            return
        with self._holding_folder(), callbacks.finishing(self.mirrors):
            self.trainer.test(verbose=False, **kwargs)

    def _finished_results(self) -> pd.DataFrame | None:
        try:
            return read_results(self.run.path) if self.run.results.is_file() else None
        except DamagedRun:
            print(f"The results in {self.run} are damaged, so they are scored again")
            return None

    def _holding_folder(self) -> AbstractContextManager[None]:
        return self.run.locked() if self.trainer.is_global_zero else nullcontext()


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
    _launch(argv[0], list_attacks(resolve_configs(argv)), list(observers))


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
    try:
        with quiet_lightning():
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


def _listed_objects(value: Any) -> list[Any]:
    """A Trainer option's objects. None, True and False name none."""
    return [] if value in (None, True, False) else as_list(value)
