"""Training a victim, plainly or adversarially."""

from dataclasses import asdict
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from blindside.attacks.gradients import Probe
from blindside.attacks.iterative import descend, random_start_point
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.datamodules import Batch
from blindside.errors import InputError
from blindside.lightning_modules.supervised import SupervisedTraining
from blindside.models import Classifier
from blindside.models.weights import Card
from blindside.models.zoo import new_classifier
from blindside.objectives import CrossEntropy, Goal


class VictimTraining(SupervisedTraining):
    """Trains a classifier to attack, or a surrogate that needs no margin."""

    def __init__(
        self,
        architecture: str = "torchvision:resnet18",
        pgd_steps: int = 0,
        eps: str | float | None = None,
        **training: Any,
    ) -> None:
        """Train a classifier to attack later.

        Args:
            architecture: A timm or torchvision SPEC. With a tag or a file, training starts from those
                weights; without, from scratch.
            pgd_steps: Train only on PGD images made in this many steps. MF-CLIP's Table II uses 10.
            eps: PGD's radius; 16/255 by default.
        """
        super().__init__(**training)
        if not isinstance(architecture, str):
            raise InputError(
                "the architecture is a SPEC such as timm:resnet18, so that a weight file can name it"
            )
        if pgd_steps < 0 or (eps is not None and not pgd_steps):
            raise InputError("adversarial training needs a positive `model.pgd_steps`, such as 10")
        self.architecture, self.pgd_steps = architecture, pgd_steps
        self.eps = parse_eps(DEFAULT_EPS if eps is None else eps)

    def new_classifier(self, classes: tuple[str, ...], image_size: int) -> tuple[Classifier, Card]:
        classifier, architecture = new_classifier(self.architecture, classes, image_size)
        self.parents |= classifier.provenance.parents
        return classifier, asdict(architecture)

    def loss(self, batch: Batch) -> Tensor:
        images = self.perturb(batch.images, batch.labels) if self.pgd_steps else batch.images
        return F.cross_entropy(self.classifier(images), batch.labels)

    def perturb(self, images: Tensor, labels: Tensor) -> Tensor:
        """PGD as in MF-CLIP: a uniform start, steps of eps / steps, and the model in training mode."""
        loss = CrossEntropy().bind(self.classifier, images, Goal(labels))
        probe = Probe(loss, images, in_step=self.world_size > 1)
        adversarial = random_start_point(images, self.eps)
        for _ in range(self.pgd_steps):
            adversarial = descend(adversarial, probe(adversarial)[1], 1 / self.pgd_steps, images, self.eps)
        return adversarial
