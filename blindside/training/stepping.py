"""How a fit takes its steps: plainly, with compiled blocks, or from a recording as well."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext

from lightning import Trainer
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor, nn

from blindside.datamodules.batches import Batch, CroppedBatch, Parcel
from blindside.training.backward import Differentiated, differentiate
from blindside.training.compiling import CompiledBlocks
from blindside.training.replay import Replay
from blindside.training.shared_batch import SharedBatchNorm

# Their code takes the same step every time. Anyone else's may not, and a recording would hide that.
KNOWN_PACKAGES = ("blindside", "lightning", "open_clip", "timm", "torch", "torchvision")


class Stepper:
    """Computes the losses of one fit.

    Args:
        trainer: The Trainer, whose fit is starting.
        networks: All that a step runs.
        compile: The stage's setting.
        can_be_recorded: The stage says so of its own code.
        shares_batch_norm: The stage's attribute.
    """

    def __init__(
        self,
        trainer: Trainer,
        networks: Sequence[nn.Module],
        compile: bool,
        can_be_recorded: bool,
        shares_batch_norm: bool,
    ) -> None:
        device = trainer.strategy.root_device
        layers = [layer for network in networks for layer in network.modules()]
        is_alone = device.type == "cuda" and isinstance(trainer.strategy, SingleDeviceStrategy)
        can_replay = is_alone and can_be_recorded and are_known(layers)
        self.is_shared = shares_batch_norm and trainer.world_size > 1
        self.blocks = CompiledBlocks(networks) if compile else None
        self.replay = Replay(networks) if compile and can_replay else None

    def __call__(
        self,
        loss: Callable[[Batch], Tensor],
        batch: Batch,
        weights: Sequence[Tensor],
        scale: Callable[[], Tensor],
    ) -> Tensor:
        """`loss(batch)`, ready for `backward`, which will be given `scale()`."""

        def compute(batch: Batch) -> Tensor:
            with (
                self.blocks.running() if self.blocks else nullcontext(),
                SharedBatchNorm() if self.is_shared else nullcontext(),
            ):
                return loss(batch)

        def record(tensors: Batch | Parcel) -> Differentiated:
            batch = tensors.unpack() if isinstance(tensors, Parcel) else tensors
            return differentiate(compute(batch), weights, scale())

        if self.replay:
            if done := self.replay(record, batch.pack() if isinstance(batch, CroppedBatch) else batch):
                return done.attach(weights)
            self.replay = None
        return compute(batch)


def are_known(parts: Iterable[object]) -> bool:
    """Whether all come from packages whose code a recording is known to follow."""
    return all(type(part).__module__.partition(".")[0] in KNOWN_PACKAGES for part in parts)
