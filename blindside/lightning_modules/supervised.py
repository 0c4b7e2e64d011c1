"""Training a classifier on labelled images: the part that victims and surrogates share."""

from abc import abstractmethod
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blindside.core.classes import name_key
from blindside.core.pixels import require_pixels
from blindside.datamodules import Batch, StageData
from blindside.datamodules.stage_data import stage_data
from blindside.errors import InputError
from blindside.lightning_modules.training import Training
from blindside.models import Classifier
from blindside.models.probe import probe
from blindside.models.weights import Card, build_classifier, describe_classifier


class SupervisedTraining(Training):
    """A stage that trains `classifier`. Subclasses write `new_classifier` and `loss`."""

    classifier: Classifier
    _architecture: Card

    @abstractmethod
    def new_classifier(self, classes: tuple[str, ...], image_size: int) -> tuple[Classifier, Card]:
        """The classifier to train, and its architecture as the weight file will record it."""

    def forward(self, images: Tensor) -> Tensor:
        """N x 3 x H x W images in [0, 1] to N x classes logits."""
        self.require_built()
        require_pixels(images)
        return self.classifier(images)

    def as_classifier(self) -> Classifier:
        """The trained model with its class names and provenance, so that the stage can stand for a SPEC."""
        self.require_built()
        return self.classifier

    @property
    def model(self) -> Classifier:
        return self.classifier

    def configure_model(self) -> None:
        """Callbacks that copy the network, such as WeightAveraging, ask for it before `setup`."""
        if not self.is_built and self._trainer and self.trainer.state.fn == "fit":
            self.build_once(stage_data(self.trainer, "fit"))

    def build(self, data: StageData) -> None:
        classes = data.classes or _number_classes(data)
        if len(classes) < 2:
            raise InputError(f"training a classifier needs two or more classes; the data has {len(classes)}")
        classifier, architecture = self.new_classifier(classes, data.image_size)
        classifier.classes = data.classes  # numbers are not names, and would match nobody else's
        probe(classifier, data.image_size)
        self._adopt(classifier, architecture)

    def prepare(self, data: StageData) -> list[nn.Module]:
        if not data.labelled:
            raise InputError(f"a classifier needs labels, and {data.name} has none")
        own = self.classifier.classes
        if own and data.classes and list(map(name_key, own)) != list(map(name_key, data.classes)):
            raise InputError(
                f"{data.name} has other classes than this classifier, or another order: "
                "to score it there, use blindside.evaluate, which matches classes by name"
            )
        data.name_classes(self.classifier)
        return [self.classifier]

    def on_fit_start(self) -> None:
        batch = self.data.batch_size * (1 if self.data.selection else self.trainer.world_size)
        if min(batch, self.data.count or batch) < 2:
            raise InputError("training a classifier needs two or more images in a batch")

    def score(self, batch: Batch) -> None:
        self.ledger.add("correct", batch.indices, self.classifier(batch.images).argmax(1) == batch.labels)

    def metrics(self, outcomes: dict[str, NDArray[Any]]) -> dict[str, float]:
        return {"accuracy": 100 * outcomes["correct"].mean()}

    def card(self) -> Card:
        return describe_classifier(self.classifier, self._architecture)

    def restore(self, card: Card) -> None:
        self._adopt(build_classifier(card), card["architecture"])

    def _adopt(self, classifier: Classifier, architecture: Card) -> None:
        # Under the SPEC that it started from, results would pass it off as that public model.
        classifier.spec = f"{type(self).__name__}({architecture.get('name', 'CLIP')})"
        self.classifier, self._architecture = classifier, architecture
        self.to(memory_format=torch.channels_last)


def _number_classes(data: StageData) -> tuple[str, ...]:
    """For labels without names, one pass finds the largest."""
    if not data.labelled:
        return ()
    largest = max(int(labels.max()) for _, labels in data.batches())
    return tuple(map(str, range(largest + 1)))
