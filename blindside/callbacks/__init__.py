"""What a run writes: its configuration, checkpoint, weights, results and previews."""

from blindside.callbacks.checkpoints import AtomicCheckpointIO, LastCheckpoint
from blindside.callbacks.outputs import ExportWeights, Previews, WriteResults
from blindside.callbacks.run_folder import RunFolder

__all__ = ["AtomicCheckpointIO", "ExportWeights", "LastCheckpoint", "Previews", "RunFolder", "WriteResults"]
