"""How a training stage is saved and built again: checkpoints, weight files and spawned processes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from torch import nn

from blindside.core.seeds import settle_seed
from blindside.errors import InputError, first_line
from blindside.models import Classifier, Generator
from blindside.models.checkpoints import load_strictly
from blindside.models.provenance import Parent, Provenance
from blindside.models.weights import Card, make_header, parse_header, write_weights
from blindside.training.arguments import RecordsArguments, separate
from blindside.training.checkpoint_io import AtomicCheckpointIO
from blindside.training.inputs import inputs_of, require_same_inputs


class Restorable(LightningModule, RecordsArguments, ABC):
    """A module whose network is built late, so that what it saves has to describe that network."""

    seed: int

    def __init__(self) -> None:
        super().__init__()
        self.parents: dict[str, Parent] = {}
        self.is_built = self._returns_to_parent = False
        self.lost_arguments: set[str] = set()  # objects that `load_from_checkpoint` was not given again

    @property
    @abstractmethod
    def model(self) -> Classifier | Generator:
        """What is being trained."""

    @abstractmethod
    def card(self) -> Card:
        """All that it takes to build the network again."""

    @abstractmethod
    def restore(self, card: Card) -> None:
        """Take the place of `build`, for a network whose weights are about to be loaded."""

    @classmethod
    def restored_arguments(cls, card: Card, saved: dict[str, Any], objects: set[str]) -> dict[str, Any]:
        """The constructor's arguments, from those that a checkpoint `saved` and the names of the rest."""
        return saved

    @property
    def trained(self) -> nn.Module:
        """The network whose weights a weight file holds."""
        return self.model.network if isinstance(self.model, Classifier) else self.model

    @property
    def provenance(self) -> Provenance:
        """What the network has been fitted to, and from which models."""
        return self.model.provenance

    def require_arguments(self, *names: str) -> None:
        """Stop unless these constructor arguments survived a checkpoint, or were given again."""
        if lost := sorted(self.lost_arguments.intersection(names)):
            listed = ", ".join(f"{name}=..." for name in lost)
            raise InputError(f"a checkpoint holds no objects: call load_from_checkpoint(path, {listed})")

    def require_built(self) -> None:
        if not self.is_built:
            raise InputError(f"this {type(self).__name__} is untrained: fit it, or use load_from_checkpoint")

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the trained network as a weight file, which any later stage or test takes as a SPEC."""
        self.require_built()
        write_weights(Path(path).expanduser(), self.trained, self.card(), self.provenance)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["inputs"] = inputs_of(self.provenance)
        checkpoint["header"] = make_header(self.card(), self.provenance)
        checkpoint["object_arguments"] = sorted(self.object_arguments | self.lost_arguments)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        is_resuming = self._trainer is not None and self.trainer.state.fn == "fit"
        if is_resuming:
            require_same_inputs(checkpoint.get("inputs", {}), self.provenance)
        if "header" in checkpoint:  # format 1 began without it
            self._read_header(checkpoint["header"], is_resuming)

    def _read_header(self, header: dict[str, str], is_resuming: bool = False) -> None:
        card, provenance = parse_header(header)
        if is_resuming:
            self.seed = settle_seed(provenance.seed)
        else:
            self.restore(card)
            self.is_built = True
        self.model.provenance, self.parents = provenance, dict(provenance.parents)

    def teardown(self, stage: str) -> None:
        launcher = self.trainer.strategy.launcher
        self._returns_to_parent = stage == "fit" and isinstance(launcher, _MultiProcessingLauncher)

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        """After ddp_spawn or ddp_fork, this is all that Lightning hands to the parent's unbuilt module."""
        state = super().state_dict(*args, **kwargs)
        if self._returns_to_parent:
            state["header"] = make_header(self.card(), self.provenance)
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        if "header" in state_dict:
            self._read_header(state_dict["header"])
            state_dict = {name: value for name, value in state_dict.items() if name != "header"}
        return super().load_state_dict(state_dict, *args, **kwargs)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: Any,
        map_location: str | torch.device | None = None,
        *,
        strict: bool | None = None,
        weights_only: bool | None = None,
        **arguments: Any,
    ) -> Self:
        """The stage that a checkpoint holds, in evaluation mode. Nothing that the file names is imported.

        Args:
            checkpoint_path: A checkpoint of this stage, from any Trainer.
            map_location: The device to put it on; the CPU by default.
            strict: Ignored: the network is built as the checkpoint describes it, so every tensor must fit.
            weights_only: Ignored: a checkpoint is never unpickled in full.
            arguments: Constructor arguments that replace the saved ones. To go on training, give again any
                that was an object, such as the optimiser, the objective or a surrogate module.
        """
        checkpoint = AtomicCheckpointIO().load_checkpoint(checkpoint_path)
        if "header" not in checkpoint:
            raise InputError(
                f"{checkpoint_path} does not describe its network: it can resume its own run, and that run's "
                "weight file opens with load_classifier or load_generator"
            )
        try:
            saved, unsafe = separate(checkpoint.get("hyper_parameters", {}))
            objects = unsafe.union(checkpoint["object_arguments"])
            arguments = (
                cls.restored_arguments(parse_header(checkpoint["header"])[0], saved, objects) | arguments
            )
            stage = cls(**arguments)
            stage.on_load_checkpoint(checkpoint)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"cannot load {checkpoint_path} as a {cls.__name__}: {first_line(error)}"
            ) from error
        stage.lost_arguments = objects - arguments.keys()
        load_strictly(stage, checkpoint["state_dict"], str(checkpoint_path))
        return stage.to(map_location or "cpu").eval()
