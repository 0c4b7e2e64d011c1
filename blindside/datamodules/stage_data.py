"""What a LightningModule knows about its images, whether the loader is Blindside's or the user's own."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sized
from functools import partial
from typing import Any

import torch
from lightning import Trainer
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler, Subset

from blindside.core.classes import imagenet_classes, imagenet_wnids
from blindside.core.pixels import require_pixels, to_bytes
from blindside.core.seeds import seeded
from blindside.core.transfer import from_levels
from blindside.datamodules.batches import Batch, Parcel
from blindside.datamodules.catalog import UNLABELLED
from blindside.datamodules.loading import SHOWN_IMAGES, Loader, Shuffled, spread
from blindside.datamodules.selection import Selection
from blindside.errors import InputError
from blindside.models import Classifier


def stage_data(trainer: Trainer, stage: str) -> "StageData":
    """The images that the Trainer was given for `fit`, `validate` or `test`."""
    loops: dict[str, Any] = {
        "fit": trainer.fit_loop,
        "validate": trainer.validate_loop,
        "test": trainer.test_loop,
    }
    # Lightning shows its loaders only after the optimiser is made, and the network depends on them.
    return describe_loader(loops[stage]._data_source.dataloader, trainer.global_rank, trainer.world_size)


def describe_loader(make_loader: Callable[[], Any], rank: int = 0, world: int = 1) -> "StageData":
    """`make_loader` is called again for each pass, so that no loader's workers outlive their pass."""
    loader = make_loader()
    if isinstance(loader, Loader):
        return SelectionData(make_loader)
    if isinstance(loader, Iterator):
        raise InputError("these images can be read only once: give a DataLoader")
    if isinstance(loader, list | tuple | Mapping):
        raise InputError(f"a stage takes one DataLoader, not a {type(loader).__name__}")
    return UserData(partial(_own_pass, loader), rank, world)


class StageData(ABC):
    """The images of one stage.

    Attributes:
        name: The split's name, such as `flowers102/coop/test`, or `DataLoader`.
        count: The number of images; None if the loader does not say.
        image_size: Their short side, in pixels.
        shape: Their height and width.
        batch_size: Images in a batch.
        classes: The class names in label order. Empty if the labels are missing, or have no names.
        labelled: Whether the images have labels.
        shown: The positions of the few images that are kept as examples.
        selection: The files behind the images; None for the user's own loader.
    """

    name: str
    count: int | None
    image_size: int
    shape: tuple[int, int]
    batch_size: int
    classes: tuple[str, ...]
    labelled: bool
    shown: Tensor
    selection: Selection | None = None

    def __init__(self, make_loader: Callable[[], Any]) -> None:
        self.make_loader = make_loader

    def __str__(self) -> str:
        return (
            f"the images of a {self.name}" if self.count is None else f"{self.count:,} images of {self.name}"
        )

    @abstractmethod
    def read(self, batch: Any, batch_idx: int) -> Batch:
        """What the Trainer gave a step, as a `Batch`."""

    @abstractmethod
    def sample(self, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of images and labels, about `count` in all, from all over the split where possible."""

    def check_on_host(self, batch: Any) -> None:  # noqa: B027 (Blindside's own batches need no check)
        """Refuse a bad batch before the Trainer moves it to a GPU, where a look at it would mean a wait."""

    def of_class(self, label: int) -> Any:
        """The images that have this label, as a sequence of tuples that each begin with an image."""
        return [(image,) for images, labels in self.batches() for image in images[labels == label]]

    def follow(self, running: Any) -> bool:
        """Note the loader that the Trainer runs, and return whether an image can be told from its repeats."""
        return True

    def name_classes(self, model: Classifier) -> None:
        """Take labels that have no names to be this model's outputs."""
        if self.labelled and not self.classes:
            self.classes = model.output_names(self.image_size)

    def weight(self, batch: Batch) -> float:
        """What makes DDP's mean over the ranks a mean over the images, where their shares are uneven."""
        return 1

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """One pass over the images and their labels, outside the Trainer's loop."""
        return map(images_and_labels, self.make_loader())


class SelectionData(StageData):
    """From one of Blindside's datamodules, which knows every file."""

    selection: Selection

    def __init__(self, make_loader: Callable[[], Loader]) -> None:
        super().__init__(make_loader)
        loader = make_loader()
        self.selection, self._orders = loader.selection, loader.orders
        self.name, self.count, self.classes = self.selection.name, loader.orders.count, self.selection.classes
        self.image_size, self.batch_size = self.selection.frame.size, loader.orders.batch_size
        self.shape = self.selection.frame.shape
        self.labelled, self.shown = bool(self.classes), torch.tensor(loader.orders.shown())

    def read(self, batch: Batch | Parcel, batch_idx: int) -> Batch:
        return batch.unpack() if isinstance(batch, Parcel) else batch

    def sample(self, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        positions = spread(len(self.selection), count)
        return map(images_and_labels, _plain_loader(Subset(self.selection, positions), self.batch_size))

    def of_class(self, label: int) -> Selection:
        return self.selection.of_class(label)

    def weight(self, batch: Batch) -> float:
        return self._orders.weight(len(batch.images)) if isinstance(self._orders, Shuffled) else 1


class UserData(StageData):
    """From any loader of `(images, labels)`, or of images alone. Images are numbered as they arrive."""

    def __init__(self, make_loader: Callable[[], Any], rank: int, world: int) -> None:
        super().__init__(make_loader)
        loader = make_loader()
        with seeded(0, torch.device("cpu")):  # a look at the first batch must not move a shuffle on
            first = next(iter(loader), None)
        if first is None:
            raise InputError("the loader has no images")
        images, labels = images_and_labels(first)
        require_pixels(images)
        self.name, self.count = "DataLoader", _count_images(loader)
        self.image_size, self.batch_size = min(images.shape[2:]), len(images)
        self.shape = images.shape[2], images.shape[3]
        self.labelled = bool((labels != UNLABELLED).any())
        self.classes = _class_names(getattr(loader, "dataset", None)) if self.labelled else ()
        self.shown = torch.arange(SHOWN_IMAGES)
        self._rank, self._world, self._arrived = rank, world, 0
        self._dealt: int | None = None
        self._checked_on_host = False

    def follow(self, running: Any) -> bool:
        sampler = getattr(running, "sampler", None)
        self._dealt = len(sampler.dataset) if isinstance(sampler, DistributedSampler) else None  # type: ignore[arg-type]
        return self._world == 1 or self._dealt is not None

    def check_on_host(self, batch: Any) -> None:
        images, labels = images_and_labels(batch)
        self._checked_on_host = images.is_cpu and labels.is_cpu
        if self._checked_on_host:
            self._check(images, labels)

    def _check(self, images: Tensor, labels: Tensor) -> None:
        require_pixels(images)
        if self.labelled and self.classes and not 0 <= labels.min() <= labels.max() < len(self.classes):
            raise InputError(
                f"labels must be from 0 to {len(self.classes) - 1}, one for each class, and a batch has "
                f"{labels.min()} to {labels.max()}"
            )

    def read(self, batch: Any, batch_idx: int) -> Batch:
        images, labels = images_and_labels(batch)
        if not self._checked_on_host:
            self._check(images, labels)
        before = self._arrived if batch_idx else 0
        self._arrived = before + len(images)
        # A DistributedSampler deals the images to the ranks in turn, and evens them up with the first ones.
        positions = torch.arange(before, self._arrived, device=images.device) * self._world + self._rank
        if self._dealt:
            positions %= self._dealt
        return Batch(from_levels(to_bytes(images)), labels, positions)

    def sample(self, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        loader = self.make_loader()
        in_order = isinstance(loader, DataLoader) and isinstance(loader.sampler, SequentialSampler)
        if in_order and self.count and loader.batch_size:  # its first images may all be of one class
            part = Subset(loader.dataset, spread(self.count, count))
            loader = _plain_loader(part, self.batch_size, loader.collate_fn)
        for images, labels in map(images_and_labels, loader):
            yield images, labels
            count -= len(images)
            if count <= 0:
                return


def images_and_labels(batch: Any) -> tuple[Tensor, Tensor]:
    """A loader's batch as N x 3 x H x W images and N labels, which are -1 if it has none."""
    parts = batch if isinstance(batch, list | tuple) else [batch]
    if not isinstance(parts[0], Tensor):
        raise InputError(
            f"a loader's batches must be tensors (images, labels), not {type(parts[0]).__name__}"
        )
    images = parts[0]
    if len(parts) == 1:
        return images, torch.full((len(images),), UNLABELLED, device=images.device)
    labels = parts[1]
    if not isinstance(labels, Tensor) or labels.is_floating_point() or labels.shape != (len(images),):
        raise InputError("a batch's labels must be a tensor of whole numbers, one class index for each image")
    return images, labels.long()


def _own_pass(loader: Any) -> Any:
    """Persistent workers serve one pass at a time, so another would take batches from the Trainer's."""
    if isinstance(loader, DataLoader):
        loader = copy.copy(loader)
        loader._iterator = None
    return loader


def _plain_loader(dataset: Any, batch_size: int, collate: Any = None) -> DataLoader[Any]:
    return DataLoader(dataset, batch_size, collate_fn=collate, generator=torch.Generator())


def _count_images(loader: Any) -> int | None:
    if not isinstance(loader, DataLoader) or not loader.batch_size:
        return None
    images = loader.sampler.dataset if isinstance(loader.sampler, DistributedSampler) else loader.sampler
    return len(images) if isinstance(images, Sized) else None


def _class_names(dataset: Any) -> tuple[str, ...]:
    """The dataset's `classes`, as torchvision's have them. WordNet ids become ImageNet's names."""
    while isinstance(dataset, Subset) and not hasattr(dataset, "classes"):
        dataset = dataset.dataset
    names = tuple(getattr(dataset, "classes", ()))
    if not all(isinstance(name, str) for name in names):
        return ()
    known = dict(zip(imagenet_wnids(), imagenet_classes(), strict=True))
    return tuple(known[name] for name in names) if known.keys() >= set(names) else names
