"""MF-CLIP's first stage: fine-tuning CLIP's image tower under an angular margin."""

from typing import Any, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.datamodules import Batch
from blindside.lightning_modules.supervised import SupervisedTraining
from blindside.models import Classifier
from blindside.models.clip import with_margin_head
from blindside.models.margin import MarginNetwork
from blindside.models.weights import Card


class MarginFineTuning(SupervisedTraining):
    """Turns CLIP's image tower into MF-CLIP's surrogate (Eq. 7)."""

    def __init__(
        self,
        surrogate: str = "clip:RN50",
        margin: float = 0.15,
        scale: float = 16.0,
        head: Literal["random", "class-means"] = "random",
        freeze_batch_norm: bool = False,
        **training: Any,
    ) -> None:
        """Turn CLIP into a surrogate for the data's classes, at the data's image size.

        Args:
            surrogate: The open_clip model whose image tower is tuned.
            margin: The angle m, in radians, added to the true class. 0 is plain fine-tuning.
            scale: The factor s on every cosine.
            head: Start the class directions at random, as the paper does, or at the centred class means.
            freeze_batch_norm: Keep CLIP's BatchNorm statistics. Input gradients are then much less noisy.
        """
        super().__init__(**training)
        self.surrogate, self.margin, self.scale = surrogate, margin, scale
        self.head, self.freeze_batch_norm = head, freeze_batch_norm
        self._head_is_new = False

    def new_classifier(self, classes: tuple[str, ...], image_size: int) -> tuple[Classifier, Card]:
        classifier, card = with_margin_head(self.surrogate, classes, image_size, self.scale, self.margin)
        self.parents |= classifier.provenance.parents
        self._head_is_new = True
        return classifier.train(), card

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.freeze_batch_norm:
            for module in self.modules():
                if isinstance(module, nn.BatchNorm2d | nn.SyncBatchNorm):
                    module.eval()
        return self

    def on_fit_start(self) -> None:
        super().on_fit_start()
        if self.head == "class-means" and self._head_is_new and not self.trainer.ckpt_path:
            self._start_at_class_means()
        self._head_is_new = False

    @torch.no_grad()
    def _start_at_class_means(self) -> None:
        network = self.classifier.network
        assert isinstance(network, MarginNetwork)
        self.eval()
        sums = torch.zeros_like(network.head.weight)
        for images, labels in self.data.batches():
            with self.trainer.precision_plugin.forward_context():
                features = network.embed(self.classifier.prepare(images.to(self.device)))
            sums.index_add_(0, labels.to(self.device), F.normalize(features.float()))
        sums = self.trainer.strategy.reduce(sums, reduce_op="sum")
        seen = sums.any(1)
        # CLIP's features lie in a narrow cone. Uncentred, every class would get nearly the same logit.
        means = F.normalize(sums[seen])
        network.head.weight[seen] = F.normalize(means - means.mean(0))
        self.train()

    def loss(self, batch: Batch) -> Tensor:
        logits = self.classifier.with_margin(self.classifier(batch.images), batch.labels)
        return F.cross_entropy(logits, batch.labels)
