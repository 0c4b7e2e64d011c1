"""What a run writes: its configuration, checkpoint, weights, results and previews."""

from blindside.callbacks.checkpoints import LastCheckpoint, ScoreCheckpoint
from blindside.callbacks.features import FeatureSnapshots
from blindside.callbacks.finish import ExpectedFinish
from blindside.callbacks.outputs import ExportWeights, Previews, WholeSplit, WriteResults
from blindside.callbacks.run_card import RunCard
from blindside.callbacks.run_folder import RunFolder
from blindside.callbacks.wandb_run import WandbMirror, finishing

__all__ = [
    "ExpectedFinish",
    "ExportWeights",
    "FeatureSnapshots",
    "LastCheckpoint",
    "Previews",
    "RunCard",
    "RunFolder",
    "ScoreCheckpoint",
    "WandbMirror",
    "WholeSplit",
    "WriteResults",
    "finishing",
]
