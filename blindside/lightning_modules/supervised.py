"""Training a classifier on labelled images: the part that victims and surrogates share."""

from abc import abstractmethod
from pathlib import Path

import torch
from torch import nn

from blindside.datamodules import Batch, ImageDataModule
from blindside.errors import InputError
from blindside.lightning_modules.training import Training
from blindside.models import Classifier
from blindside.models.weights import Card, save_classifier


class SupervisedTraining(Training):
    classifier: Classifier
    card: Card

    @abstractmethod
    def new_classifier(self, classes: tuple[str, ...], image_size: int) -> tuple[Classifier, Card]:
        """The classifier to train, and its architecture as the weight file will record it."""

    @property
    def trained(self) -> nn.Module:
        return self.classifier.network

    def build(self, data: ImageDataModule) -> list[nn.Module]:
        if len(data.classes) < 2:
            raise InputError(
                f"training a classifier needs two or more classes; the data has {len(data.classes)}"
            )
        if min(data.batch_size // self.trainer.world_size, len(data.training)) < 2:
            raise InputError("training a classifier needs two or more images in each process's batch")
        self.classifier, self.card = self.new_classifier(data.classes, data.image_size)
        self.to(memory_format=torch.channels_last)
        return [self.classifier]

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.ledger.add("correct", batch.indices, self.classifier(batch.images).argmax(1) == batch.labels)

    def on_validation_epoch_end(self) -> None:
        if collected := self.ledger.collect():
            self.report({"accuracy": 100 * collected["correct"].mean()}, prog_bar=True)

    def export(self, path: Path) -> None:
        save_classifier(path, self.classifier, self.card, self.provenance)
