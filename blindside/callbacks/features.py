"""`features.npz`: a few images' embeddings before and after margin fine-tuning, for the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only
from numpy.typing import NDArray

from blindside.core.files import replacing
from blindside.datamodules import ImageDataModule, Selection
from blindside.lightning_modules import MarginFineTuning
from blindside.models.margin import MarginNetwork
from blindside.runs.folder import RunDir

CLASSES, PER_CLASS = 10, 15
ENOUGH = 40  # validation images; with fewer, training images are used if there are more of those


@dataclass(frozen=True)
class EmbeddedImages:
    source: str
    selection: Selection
    indices: list[int]


class FeatureSnapshots(Callback):
    """Only the first rank works, in evaluation mode and without a random draw, so training is unchanged."""

    def __init__(self, run: RunDir) -> None:
        self.path = run.features

    @rank_zero_only
    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A resumed run's weights are no longer the initial ones, and its first launch has saved those.
        if not isinstance(pl_module, MarginFineTuning) or trainer.ckpt_path or trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        if sample := _choose(pl_module):
            classes, labels = np.unique(sample.selection.labels[sample.indices], return_inverse=True)
            self._write(
                source=sample.source,
                fingerprint=sample.selection.fingerprint,
                classes=[pl_module.data.classes[label] for label in classes],
                labels=labels,
                before=_embed(pl_module, sample),
            )

    @rank_zero_only
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not isinstance(pl_module, MarginFineTuning) or not self.path.is_file() or trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        with np.load(self.path) as file:
            saved = dict(file)
        sample = _choose(pl_module)
        if "after" not in saved and sample and sample.selection.fingerprint == saved["fingerprint"]:
            self._write(**saved, after=_embed(pl_module, sample))

    # A run resumed after its last step skips `on_train_end`. By `on_fit_end`, the model has left the GPU.
    on_fit_end = on_train_end

    def _write(self, **arrays: Any) -> None:
        with replacing(self.path) as scratch, scratch.open("wb") as stream:
            np.savez(stream, **arrays)


def _choose(module: MarginFineTuning) -> EmbeddedImages | None:
    data: ImageDataModule = module.trainer.datamodule  # type: ignore[attr-defined]
    held_out, fitted = (
        EmbeddedImages(source, selection, _largest_classes(selection.labels))
        for source, selection in (
            ("validation images", data.validation),
            ("training images", data.training),
        )
    )
    sample = held_out if len(held_out.indices) >= min(ENOUGH, max(len(fitted.indices), 1)) else fitted
    return sample if sample.indices else None


def _largest_classes(labels: NDArray[Any]) -> list[int]:
    """Positions of a few images of each. A margin needs two classes, and two images in a class."""
    classes, sizes = np.unique(labels, return_counts=True)
    kept = [classes[at] for at in np.argsort(-sizes, kind="stable")[:CLASSES] if sizes[at] > 1]
    members = [np.flatnonzero(labels == label) for label in sorted(kept)] if len(kept) > 1 else []
    # Spread out, because neighbouring files are often frames of one scene.
    return [int(part[0]) for own in members for part in np.array_split(own, min(PER_CLASS, len(own)))]


@torch.no_grad()
def _embed(module: MarginFineTuning, sample: EmbeddedImages) -> NDArray[np.float32]:
    classifier, network = module.classifier, module.classifier.network
    assert isinstance(network, MarginNetwork)
    modes = {part: part.training for part in network.modules()}
    network.eval()
    features = []
    size = max(1, module.data.batch_size // module.trainer.world_size)
    for batch in torch.tensor(sample.indices).split(size):
        images = torch.stack([sample.selection[index][0] for index in batch.tolist()])
        features.append(network.embed(classifier.prepare(images.to(module.device))).float().cpu())
    for part, training in modes.items():
        part.training = training
    return torch.cat(features).numpy()
