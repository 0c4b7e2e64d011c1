"""`load_attack` and `evaluate`, which the package's root exports."""

import copy
import os
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import torch
from lightning import Callback, LightningDataModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from blindside import callbacks
from blindside.attacks import Attack, BoundAttack, GeneratorAttack
from blindside.attacks.presets import resolve_attack
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.core.precision import Precision, device_type, fastest_precision
from blindside.core.settings import as_list
from blindside.errors import InputError
from blindside.evaluation.attackers import require_suitable
from blindside.evaluation.setups import AttackSetup
from blindside.lightning_modules import Evaluation
from blindside.models import Generator, ModelSource, load_classifier
from blindside.models.weights import own_generator
from blindside.runner.quiet import quiet_lightning
from blindside.runs.folder import RunDir

AttackSource = str | os.PathLike[str] | Attack | Generator


def load_attack(
    attack: AttackSource,
    surrogate: ModelSource | list[ModelSource] | None = None,
    eps: str | float | None = None,
    *,
    generator: str | os.PathLike[str] | None = None,
    classes: Sequence[str] = (),
    **settings: Any,
) -> BoundAttack:
    """Get an attack to call as `attack(images, labels)` or `attack(images, targets=targets)`.

    Args:
        attack: A packaged name such as `bsr`, a YAML file, an `Attack`, or a trained generator or its file.
        surrogate: The model to craft on, or a list for an ensemble. A module is copied.
        eps: The budget, such as "8/255". By default 16/255, or the one that a generator was trained for.
        generator: The weight file for the packaged attack `generator`.
        classes: The class names for the head of a zero-shot CLIP surrogate.
        settings: Changes to a name's or a file's settings, such as `steps=5` or `transform={"copies": 4}`.
    """
    resolved = resolve_attack(attack, generator, settings)
    if not isinstance(resolved, Attack):
        resolved = GeneratorAttack(own_generator(resolved)[0])
    elif generator is not None:
        raise InputError(f"attack {resolved.name} does not use `model.generator`")
    if eps is None:
        eps = resolved.generator.eps if isinstance(resolved, GeneratorAttack) else DEFAULT_EPS
    model = None if surrogate is None else load_classifier(surrogate, classes, fold=True)
    if resolved.needs_surrogate:
        require_suitable(resolved, model)
    return BoundAttack(resolved, model, parse_eps(eps))


@torch.inference_mode(False)  # attacks differentiate, whatever the caller does
def evaluate(
    attacks: AttackSource | BoundAttack | Sequence[AttackSource | BoundAttack | AttackSetup],
    *,
    victims: ModelSource | Sequence[ModelSource],
    data: LightningDataModule | Iterable[Any],
    surrogate: ModelSource | list[ModelSource] | None = None,
    eps: str | float | list[str | float] | None = None,
    seed: int = 0,
    run_dir: str | os.PathLike[str] | None = None,
    accelerator: str = "auto",
    precision: Precision | None = None,
    progress_bar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Score attacks on victims, beside the noise control. The models are copied, and left as they were.

    Args:
        attacks: One or more of what `load_attack` takes or returns.
        victims: The models to score. Each is a SPEC, a `ModelSpec` or a module.
        data: A datamodule, whose test split is scored, or a DataLoader of `(images, labels)` in [0, 1].
        surrogate: The model to craft on, or a list for an ensemble, for attacks that bring none.
        eps: The budget, or a list of them. By default 16/255, or that of the attacks from `load_attack`.
        seed: Decides the attacks' random draws.
        run_dir: A new folder to write the results to as well, for `blindside report`.
        accelerator: The Trainer's. One device is used; run `Evaluation` yourself for more.
        precision: For crafting; by default the fastest that the device has. Victims run in float32.
        progress_bar: Whether to show one.
        options: Other arguments of `Evaluation`, such as `targets`, `defenses` and `labels`.

    Returns:
        A row for each attack, victim, defence, budget and target, with the columns of `results.csv`.
    """
    evaluation = Evaluation(
        as_list(victims),
        attacks=as_list(attacks),
        surrogate=surrogate,
        eps=_shared_budget(as_list(attacks)) if eps is None else eps,
        seed=seed,
        **options,
    )
    if evaluation.save_images and run_dir is None:
        raise InputError("`model.save_images` needs a run_dir to save them in")
    with quiet_lightning():
        trainer = Trainer(
            accelerator=accelerator,
            devices=1,
            precision=precision or fastest_precision(device_type(accelerator)),
            callbacks=[] if run_dir is None else _writers(RunDir(run_dir)),
            plugins=[LightningEnvironment()],  # inside a SLURM job too, this is one process
            default_root_dir=None if run_dir is None else RunDir(run_dir).path,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=progress_bar,
        )
        # A Trainer attaches itself to a datamodule, and the caller's may be in the middle of a fit.
        trainer.test(
            evaluation, copy.copy(data) if isinstance(data, LightningDataModule) else data, verbose=False
        )
    return evaluation.results


def _shared_budget(attacks: Sequence[object]) -> str | float:
    budgets = {one.eps for one in attacks if isinstance(one, BoundAttack)}
    if len(budgets) > 1:
        raise InputError("the attacks have different budgets: give `model.eps`, which all of them will use")
    return budgets.pop() if budgets else DEFAULT_EPS


def _writers(run: RunDir) -> list[Callback]:
    run.require_writable()
    if run.work() or run.config.exists():
        raise InputError(f"{run} already holds a run: choose a new run_dir")
    return [callbacks.Previews(run), callbacks.RunCard(run), callbacks.WriteResults(run, quiet=True)]
