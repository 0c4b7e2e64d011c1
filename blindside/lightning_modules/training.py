"""What every training stage shares: building once, the optimiser, random draws and scoring."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, get_args

import numpy as np
import torch
from lightning.pytorch.cli import OptimizerCallable
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from numpy.typing import NDArray
from torch import Tensor, nn

from blindside.core.precision import Precision
from blindside.core.seeds import seed_for, seeded, settle_seed
from blindside.datamodules import Batch, StageData
from blindside.datamodules.stage_data import images_and_labels, stage_data
from blindside.errors import InputError
from blindside.evaluation.ledger import Ledger
from blindside.models.provenance import Provenance
from blindside.training.restorable import Restorable
from blindside.training.schedule import BudgetCosine, prefer_fused
from blindside.training.stepping import Stepper, are_known


class Training(Restorable):
    """The base of every stage. Only the network in training is a submodule; docs/extending.md has the rest.

    Attributes:
        data: The images of the current `fit`.
        held_out: The images of the current validation or test.
        shares_batch_norm: On several devices, BatchNorm takes its statistics over the whole batch. Every rank
            must then make the same passes in a step.
    """

    shares_batch_norm: ClassVar[bool] = True
    data: StageData
    held_out: StageData

    def __init__(
        self,
        optimizer: OptimizerCallable | None = None,
        cosine_cycles: int = 0,
        compile: bool = False,
        seed: int | None = None,
    ) -> None:
        """Set up the optimisation.

        Args:
            optimizer: Any torch optimiser: a class path, or a function of the parameters. Adam by default.
            cosine_cycles: Equal cosine cycles down to zero, stepped once an epoch. 0 keeps the rate constant.
                With `max_epochs: -1` they follow `max_steps` or `max_time`, whichever is further along.
            compile: Compile the networks' blocks, and on one GPU replay each step as a CUDA graph.
            seed: Decides each step's random draws; by default `seed_everything` does.
        """
        super().__init__()
        if cosine_cycles < 0:
            raise InputError(f"cosine_cycles must be 0 or more, not {cosine_cycles}")
        self.save_hyperparameters(self.plain_arguments)
        # Not a default in the signature: jsonargparse would carry its settings over to a recipe's optimiser.
        self.make_optimizer: OptimizerCallable = optimizer or torch.optim.Adam
        self.cosine_cycles, self.compiled, self.seed = cosine_cycles, compile, settle_seed(seed)
        self.inherited: list[Provenance] = []
        self.ledger = Ledger()
        self.schedule: BudgetCosine | None = None
        self._stepper: Stepper | None = None
        self._position = (0, 0)  # the current step's epoch and batch

    # What a stage writes.

    @abstractmethod
    def build(self, data: StageData) -> None:
        """Make the network for this data. It is called once in a module's life."""

    @abstractmethod
    def prepare(self, data: StageData) -> list[nn.Module]:
        """Check the data of a fit, validation or test, and return the networks that its steps run."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The scalar to minimise."""

    @abstractmethod
    def score(self, batch: Batch) -> None:
        """Add a held-out batch's outcomes to `self.ledger`."""

    @abstractmethod
    def metrics(self, outcomes: dict[str, NDArray[Any]]) -> dict[str, float]:
        """What to log, from the ledger's values for all held-out images."""

    # Setting up.

    @property
    def image_size(self) -> int | None:
        """The size for a datamodule that was given none."""
        return self.provenance.image_size if self.is_built else None

    @property
    def world_size(self) -> int:
        """The processes that share each batch."""
        return self._trainer.world_size if self._trainer else 1

    def setup(self, stage: str) -> None:
        if self.trainer.precision not in get_args(Precision):
            raise InputError(
                f"precision {self.trainer.precision} is not supported: use a mixed one, or 32-true"
            )
        if stage == "fit":
            if 0 in (self.trainer.max_epochs, self.trainer.max_steps, self.trainer.limit_train_batches):
                raise InputError("the trainer's limits allow no training step")
            self.seed = self.trainer.strategy.broadcast(self.seed)
            self.get_ready(stage_data(self.trainer, stage))
        elif stage == "validate" and not self.is_built:
            self.build_once(stage_data(self.trainer, stage))

    def get_ready(self, data: StageData) -> None:
        """Load and check all that training on `data` needs, and note it in `provenance`."""
        self.require_arguments(*self.lost_arguments)
        self.build_once(data)
        self._networks, self._stepper = self.prepare(data), None
        self.data = data
        self.model.provenance = self.provenance_after(data)

    def build_once(self, data: StageData) -> None:
        if not self.is_built:
            self.build(data)
            self.is_built = True

    def provenance_after(self, data: StageData) -> Provenance:
        """The provenance once `data` is learnt. A user's loader has no files, so its split stays unknown."""
        files = data.selection
        origins = [self.provenance, *self.inherited]
        seen = [origin.images for origin in origins]
        is_known = not any(origin.has_unknown_images for origin in origins)
        return Provenance(
            split=files.name if files and is_known else None,
            split_fingerprint=files.fingerprint if files else None,
            images_hash=files.content_hash if files else None,
            image_size=data.image_size,
            seed=self.seed,
            parents=dict(self.parents),
            images=np.unique(np.concatenate([*seen, files.image_ids] if files else seen)),
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        try:
            optimizer = self.make_optimizer(self.learning_weights())
        except ValueError as error:
            raise InputError(f"model.optimizer: {error}") from error
        prefer_fused(optimizer)
        self.schedule = None
        if not self.cosine_cycles:
            return optimizer
        if (self.trainer.max_epochs or 0) < 1:
            self.schedule = BudgetCosine(self.trainer, optimizer, self.cosine_cycles)
            return optimizer
        period = math.ceil((self.trainer.max_epochs or 1) / self.cosine_cycles)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, period)]

    # Training.

    def on_train_start(self) -> None:
        if self.trainer.is_global_zero:
            print(f"\nTraining on {self.data}", flush=True)
            if self.trainer.ckpt_path:
                print(f"Resuming from step {self.global_step}", flush=True)
        self.train()  # Lightning keeps whatever mode it was handed

    def teardown(self, stage: str) -> None:
        super().teardown(stage)
        self._stepper = None

    def can_be_recorded(self) -> bool:
        """Whether `loss` does the same work on the GPU at every step, apart from its draws there."""
        return are_known([self]) and self.data.selection is not None  # a user's batches may vary in shape

    def on_train_epoch_start(self) -> None:
        self.train()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        if self.schedule:
            self.schedule.update()

    def _on_before_batch_transfer(self, batch: Any, dataloader_idx: int = 0) -> Any:
        """Not the public hook, which Lightning warns about whenever there is a datamodule."""
        batch = super()._on_before_batch_transfer(batch, dataloader_idx)
        if self._trainer and self.trainer.training:
            self.data.check_on_host(batch)
        return batch

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        if self._stepper is None:
            self._stepper = Stepper(
                self.trainer, self._networks, self.compiled, self.can_be_recorded(), self.shares_batch_norm
            )
        batch, self._position = self.data.read(batch, batch_idx), (self.current_epoch, batch_idx)
        # Ranks draw different masks and views, and a resumed run draws what the whole run would have.
        with seeded(self.step_seed(self.global_rank), self.device):
            loss = self._stepper(self.loss, batch, self.learning_weights(), lambda: self.loss_scale(batch))
        if self._is_logged():
            self._log_step(loss.detach().cpu(), len(batch.images))
        return loss * self.data.weight(batch)

    def step_seed(self, rank: int = 0) -> int:
        """The seed of the current step on that rank."""
        return seed_for(self.seed, *self._position, rank)

    def learning_weights(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if weight.requires_grad]

    def loss_scale(self, batch: Batch) -> Tensor:
        """The factor on this batch's loss in `backward`: this rank's share, times float16's loss scale."""
        share = torch.full((), self.data.weight(batch), dtype=torch.float32, device=self.device)
        scaler = getattr(self._trainer and self.trainer.precision_plugin, "scaler", None)
        return scaler.scale(share) if scaler else share

    def _is_logged(self) -> bool:
        """Reading the loss makes the host wait for a GPU, so only the loggers' steps and the last ones do."""
        trainer = self.trainer
        is_last = trainer.is_last_batch or trainer.global_step + 1 == trainer.max_steps
        return is_last or trainer._logger_connector.should_update_logs

    def _log_step(self, loss: Tensor, images: int) -> None:
        """On the CPU, since Lightning reads what the progress bar shows again after every step."""
        if not loss.isfinite():
            raise InputError(f"the loss is not finite at step {self.global_step}: lower the learning rate")
        rate = torch.tensor(float(self.trainer.optimizers[0].param_groups[0]["lr"]))
        self.log("train/loss", loss, prog_bar=True, batch_size=images)
        self.log("train/lr", rate, batch_size=images)

    # Validating, testing and predicting.

    def on_validation_start(self) -> None:
        self._begin_scoring("validate")

    def on_test_start(self) -> None:
        self._begin_scoring("test")

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        self.score(self.held_out.read(batch, batch_idx))

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.score(self.held_out.read(batch, batch_idx))

    def on_validation_epoch_end(self) -> None:
        self._log_metrics("val")

    def on_test_epoch_end(self) -> None:
        self._log_metrics("test")

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self(images_and_labels(batch)[0])

    @torch.inference_mode(False)  # a model that is loaded here may be trained against later
    def _begin_scoring(self, stage: str) -> None:
        """Not in `setup`, which comes before the Trainer restores its `ckpt_path`."""
        self.require_built()
        self.held_out, self.ledger = stage_data(self.trainer, stage), Ledger()
        if (
            self.trainer.state.fn == "fit"
            and self.data.classes
            and self.held_out.classes not in ((), self.data.classes)
        ):
            raise InputError(
                "the validation images have other classes than the training ones, or another order"
            )
        self.held_out.follow(
            self.trainer.test_dataloaders if stage == "test" else self.trainer.val_dataloaders
        )
        for network in self.prepare(self.held_out):
            network.to(self.device)

    def _log_metrics(self, prefix: str) -> None:
        outcomes = self.ledger.collect()
        if not outcomes:
            return
        for position, (name, value) in enumerate(self.metrics(outcomes).items()):
            self.log(f"{prefix}/{name}", float(value), prog_bar=position == 0, sync_dist=True)
