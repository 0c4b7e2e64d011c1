"""A surrogate that takes no training: a frozen public network under a head in closed form."""

import sys
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.core.classes import imagenet_classes, name_key, prompt
from blindside.core.spec import ModelSpec
from blindside.datamodules import Batch
from blindside.datamodules.naming import class_numbers
from blindside.errors import InputError
from blindside.lightning_modules.supervised import SupervisedTraining
from blindside.models import Classifier
from blindside.models.class_means import ClassMeans, without
from blindside.models.clip import load_clip, with_margin_head
from blindside.models.margin import MarginHead, MarginNetwork
from blindside.models.weights import Card
from blindside.models.zoo import head_names, load_published, new_classifier

FEW_IMAGES = 3  # of one class; with fewer, CLIP's embedding of its name counts as two more
SCALE = 16.0  # of the logits, as under MF-CLIP's head


class HeadFitting(SupervisedTraining):
    """Gives a public network the data's classes, in one pass over the images and with no weight changed."""

    takes_one_step = True  # so the datamodule need not hold the images in memory

    def __init__(
        self, surrogate: str = "timm:resnet18.tv_in1k", shrinkage: float = 30.0, seed: int | None = None
    ) -> None:
        """Make a frozen surrogate for the data's classes, at the data's image size.

        Each class's row of the head comes from the mean of its images' features. CLIP also uses the name of
        a class that has few images. A network that knows every class by name keeps its own rows.

        Args:
            surrogate: A pretrained timm, torchvision or CLIP SPEC.
            shrinkage: Large values give plain class means, which transfer best. Small ones tell similar
                classes apart, and need more images.
            seed: Is only recorded, since nothing is drawn at random.
        """
        super().__init__(seed=seed)
        if not shrinkage > 0:
            raise InputError(f"shrinkage must be above 0, not {shrinkage}")
        self.surrogate, self.shrinkage = surrogate, shrinkage

    def new_classifier(self, classes: tuple[str, ...], image_size: int) -> tuple[Classifier, Card]:
        classifier, architecture = with_new_head(self.surrogate, classes, image_size)
        self.parents |= classifier.provenance.parents
        return classifier, architecture

    def train(self, mode: bool = True) -> Self:
        """BatchNorm keeps its published statistics."""
        super().train(mode)
        for network in self.children():
            network.eval()
        return self

    def on_fit_start(self) -> None:
        if not self.trainer.ckpt_path and not self._keep_published_rows():
            self._fit_heads()

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.classifier(batch.images), batch.labels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Lightning saves and validates only after a step, so the fit takes one that changes nothing."""
        self.requires_grad_(False)
        return torch.optim.SGD([head.weight.requires_grad_() for head in _heads(self.classifier)], lr=0)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.trainer.should_stop = True

    @torch.no_grad()
    def _keep_published_rows(self) -> bool:
        classes = self.classifier.classes
        if (published := published_for(self.surrogate, classes)) is None:
            return False
        position = {name_key(name): row for row, name in enumerate(published.classes)}
        rows = [position[name_key(name)] for name in classes]
        for head, original in zip(_heads(self.classifier), _heads(published), strict=True):
            head.load_state_dict({name: value[rows] for name, value in original.state_dict().items()})
        return True

    @torch.no_grad()
    def _fit_heads(self) -> None:
        """Every process sees every image, so all of them reach the same head."""
        heads = _heads(self.classifier)
        means = {head: ClassMeans(*head.weight.shape) for head in heads}
        inputs: dict[nn.Module, Tensor] = {}
        hooks = [
            head.register_forward_pre_hook(lambda of, given: inputs.update({of: given[0]})) for head in heads
        ]
        self.classifier.eval()
        for images, labels in self.data.sample(self.data.count or sys.maxsize):
            with self.trainer.precision_plugin.forward_context():
                self.classifier(images.to(self.device))
            for head in heads:
                means[head].add(inputs[head], labels)
        for head, hook in zip(heads, hooks, strict=True):
            hook.remove()
            rows = means[head].directions(self.shrinkage)
            if isinstance(head, MarginHead):
                head.weight.copy_(self._with_names(rows, means[head].counts.float()))
            else:
                head.weight.copy_(rows * SCALE / (means[head].length or 1))
                if head.bias is not None:
                    head.bias.zero_()

    def _with_names(self, rows: Tensor, counts: Tensor) -> Tensor:
        classes, has_few = self.classifier.classes, counts < FEW_IMAGES
        if not classes or class_numbers(classes) is not None or not has_few.any():
            return rows
        names = load_clip(self.surrogate).encode([prompt(classes, label) for label in range(len(classes))])
        return F.normalize(counts[:, None] * rows + 2 * has_few[:, None] * without(names, names.mean(0)))


def with_new_head(spec: str, classes: tuple[str, ...], image_size: int) -> tuple[Classifier, Card]:
    """A public network for this image size, under a head that is yet to be fitted; and its architecture."""
    model = ModelSpec(spec)
    if model.library == "clip":
        return with_margin_head(spec, classes, image_size, SCALE, margin=0)
    classifier, architecture = new_classifier(spec, classes, image_size)
    if not model.tag and not model.file:
        raise InputError(f"{spec} names no pretrained weights: add a tag, as in timm:resnet18.tv_in1k")
    if not all(isinstance(head, nn.Linear) for head in _heads(classifier)):
        raise InputError(f"{spec} does not end in a linear layer, so it cannot be given a head")
    return classifier, asdict(architecture)


def published_for(spec: str, classes: tuple[str, ...]) -> Classifier | None:
    """The network as it was published, if these are all ImageNet's classes and its head is for those."""
    model = ModelSpec(spec)
    if not classes or model.library == "clip":
        return None
    if set(map(name_key, classes)) - set(map(name_key, imagenet_classes())):
        return None
    published = load_published(model)
    return published if published.classes else None


def _heads(classifier: Classifier) -> list[Any]:
    network = classifier.network
    if isinstance(network, MarginNetwork):
        return [network.head]
    return [network.get_submodule(name) for name in head_names(network)]
