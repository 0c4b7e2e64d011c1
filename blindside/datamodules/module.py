"""The one LightningDataModule, shared by every training stage and by `test`."""

import copy
import os
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import torch
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.utilities import rank_zero_warn
from torch.utils.data import DataLoader

from blindside.core.seeds import settle_seed
from blindside.core.signals import leave_stopping_to_parent
from blindside.core.spawning import workers_would_rerun_script
from blindside.datamodules import splitting
from blindside.datamodules.batches import Batches
from blindside.datamodules.catalog import UNLABELLED, Catalog, Samples
from blindside.datamodules.crops import RandomCrop, view_crop
from blindside.datamodules.datasets import find_dataset
from blindside.datamodules.framing import CentreCrop
from blindside.datamodules.layouts.labels_table import TableOptions
from blindside.datamodules.loading import InOrder, Loader, Orders, Shuffled
from blindside.datamodules.resources import Limits, memory_limits, own_cores
from blindside.datamodules.selection import Selection
from blindside.datamodules.split_file import read_split_file
from blindside.errors import InputError
from blindside.models.image_size import USUAL_SIZE


class ImageDataModule(LightningDataModule):
    """Reads a dataset as it lies on disk, and gives batches of images in [0, 1] with their labels.

    Args:
        dataset: A packaged name such as `flowers102` or `folder`, or the import path of a function from the
            root to samples and class names.
        root: The dataset's folder or its parent.
        image_size: The short side of the images, in pixels. By default it is the size that the run's
            generator, surrogate or smallest victim was trained at, or else 224. The images are square,
            unless a test's victims are not.
        batch_size: Images in a training step over all devices together, and in a test batch on each.
        workers: Loading processes for each device. By default they follow the free cores, up to 8. A split
            that is held on a GPU needs none.
        train_split: The split to train on: train, val, test or all.
        val_split: The split to validate on.
        test_split: The split to score.
        augment: Train on random resized crops, as MF-CLIP does. Otherwise use the evaluation framing.
        min_crop_area: The smallest share of a picture that a random crop keeps.
        flip: Mirror half of the random crops.
        framing: `mfclip` resizes the short side to the image size (bicubic) and `cgnc` to 256/224 of it
            (bilinear), before the centre crop. By default nips2017, coco and comics use `cgnc`.
        fraction: The share of each class of the training split to keep, rounded down to at least one image.
        val_limit: Validate on at most this many images.
        test_limit: Score at most this many images.
        split_scheme: `auto` uses CoOp's split file where there is one, `coop` insists on it, and `official`
            ignores it.
        split_seed: Decides the seeded splits, the fraction and the limits. The run's seed never does.
        split_file: An audit's `split.json`, whose classes and splits replace the dataset's own.
        download: Fetch the dataset into the root if it is not there and has a working download.
        seed: Decides the order and the augmentation of training batches; by default `seed_everything` does.
        table: For `folder`, the table of labels: a path in the root or the working folder, a pattern such as
            `*/index.csv`, or `none` to ignore all tables.
        image_column: The heading of the table's column of images, where that is not clear.
        label_column: The heading of its column of classes.
    """

    def __init__(
        self,
        dataset: str,
        root: str | os.PathLike[str],
        image_size: int | None = None,
        batch_size: int = 64,
        workers: int | None = None,
        train_split: str = "train",
        val_split: str = "val",
        test_split: str = "test",
        augment: bool = True,
        min_crop_area: float = 0.08,
        flip: bool = True,
        framing: Literal["mfclip", "cgnc"] | None = None,
        fraction: float = 1.0,
        val_limit: int | None = 512,
        test_limit: int | None = None,
        split_scheme: Literal["auto", "coop", "official"] = "auto",
        split_seed: int = 0,
        download: bool = False,
        split_file: str | None = None,
        seed: int | None = None,
        table: str | None = None,
        image_column: str | None = None,
        label_column: str | None = None,
    ) -> None:
        super().__init__()
        _at_least(1, image_size=image_size, batch_size=batch_size, test_limit=test_limit)
        _at_least(0, workers=workers, val_limit=val_limit)
        for option, share in {"fraction": fraction, "min_crop_area": min_crop_area}.items():
            if not 0 < share <= 1:
                raise InputError(f"`data.{option}` must be above 0 and at most 1, not {share}")
        for split in (train_split, val_split, test_split):
            if split not in (*splitting.SPLITS, "all"):
                raise InputError(f"unknown split {split!r}: choose train, val, test or all")
        self.dataset = dataset
        self.root = Path(root).expanduser()
        self.batch_size = batch_size
        self.workers = workers
        self.train_split, self.val_split, self.test_split = train_split, val_split, test_split
        self.fraction, self.val_limit, self.test_limit = fraction, val_limit, test_limit
        self.split_scheme, self.split_seed = split_scheme, split_seed
        self.download, self.split_file = download, split_file
        self.seed = settle_seed(seed)
        self.table_options = TableOptions(table and os.fspath(table), image_column, label_column)
        self._source = find_dataset(dataset, self.table_options)
        self._framing = framing or self._source.framing
        self._crop = (min_crop_area, flip) if augment else None
        self._size_is_given = image_size is not None
        self.image_size, self.aspect = image_size or USUAL_SIZE, Fraction(1)
        self._trained_before = (0, 0)  # an epoch, and how many of its batches an earlier launch trained on
        self._scored_before = 0
        self._checked: set[str] = set()

    def at_size(self, image_size: int, aspect: Fraction = Fraction(1)) -> Self:
        """The same dataset at another image size, without reading its folder again."""
        resized = copy.copy(self)
        resized._resize(image_size, aspect)
        resized._size_is_given = True
        return resized

    @cached_property
    def catalog(self) -> Catalog:
        catalog = self._source.open(self.root, self.split_scheme, self.download)
        return read_split_file(Path(self.split_file).expanduser(), catalog) if self.split_file else catalog

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The class names in label order; empty for unlabelled images."""
        return self.catalog.classes

    @cached_property
    def training(self) -> Selection:
        return self._usable(self.select(self.train_split, fraction=self.fraction))

    @cached_property
    def validation(self) -> Selection:
        """May be empty, which means no validation."""
        return self._usable(self.select(self.val_split, limit=self.val_limit), needed=False)

    @cached_property
    def scored(self) -> Selection:
        return self._usable(self.select(self.test_split, limit=self.test_limit))

    def select(self, split: str, *, fraction: float = 1.0, limit: int | None = None) -> Selection:
        """A split, cut down to a `fraction` of each class and then to `limit` images."""
        samples, name = splitting.split(self.catalog, split, self.split_seed)
        seed = f",seed={self.split_seed}" if self.split_seed else ""
        if fraction < 1:
            samples = splitting.per_class_fraction(samples, fraction, self.split_seed)
            name += f"/fraction={fraction:g}{seed}"
        if limit is not None and limit < len(samples):
            samples = splitting.subset(samples, limit, self.split_seed)
            name += f"/limit={limit}{seed}"
        return self.selection(name, samples)

    def selection(self, name: str, samples: Samples) -> Selection:
        """Any of the catalog's samples, framed as this module frames them."""
        frame = CentreCrop(self.image_size, self._framing, self.aspect)
        return Selection(f"{self.dataset}/{name}", self.catalog, samples, frame, self._source.exif)

    def prepare_data(self) -> None:
        if self.download:
            _ = self.catalog

    def setup(self, stage: str) -> None:
        """Check every file that the stage will read, so that a bad one costs no training time."""
        self._release_images()  # any that were held before this stage are on another device
        if self.trainer:
            module = self.trainer.lightning_module
            size = self.image_size if self._size_is_given else getattr(module, "image_size", None)
            self._resize(size or USUAL_SIZE, getattr(module, "aspect", Fraction(1)))
        if self.trainer and self.trainer.overfit_batches:  # type: ignore[attr-defined]
            raise InputError("`trainer.overfit_batches` cannot reorder these batches: use `data.fraction`")
        if stage == "fit":
            if self.trainer:  # unseeded processes would each shuffle in their own way
                self.seed = self.trainer.strategy.broadcast(self.seed)
            if self.batch_size < self._world:
                raise InputError(
                    f"`data.batch_size` is shared by all devices, and {self.batch_size} images cannot occupy "
                    f"{self._world}: use fewer devices"
                )
            self._check(self.training)
        self._check(self.validation if stage in ("fit", "validate") else self.scored)

    def teardown(self, stage: str) -> None:
        self._trained_before, self._scored_before = (0, 0), 0
        self._forget_selections()  # the files may change before the next stage

    def on_exception(self, exception: BaseException) -> None:
        self._release_images()

    def train_dataloader(self) -> Loader:
        orders = Shuffled(
            len(self.training), self.batch_size, self._rank, self._world, self.seed, self._trained_before
        )
        return self._loader(self._training_batches, orders)

    def val_dataloader(self) -> Loader | list[Loader]:
        if not len(self.validation):
            return []
        orders = InOrder(range(len(self.validation)), self.batch_size, self._rank, self._world)
        return self._loader(self._validation_batches, orders)

    def test_dataloader(self) -> Loader:
        return self.in_order(self.scored, self._scored_before)

    def predict_dataloader(self) -> DataLoader[Any]:
        """The test split. A plain loader, so that Lightning can say which images a prediction is of."""
        return DataLoader(self.scored, batch_size=self.batch_size, num_workers=self._count_workers())

    def resume_test(self, scored: int) -> None:
        """Leave the first `scored` images out of the next test, since an earlier launch has scored them."""
        self._scored_before = scored

    def state_dict(self) -> dict[str, Any]:
        """Lightning resumes its counters in the middle of an epoch, but the loader from its beginning."""
        assert self.trainer
        progress: Any = self.trainer.fit_loop.epoch_loop.batch_progress
        batches = 0 if self.trainer.state.finished else progress.current.processed
        return {"epoch": self.trainer.current_epoch, "batches": batches, "seed": self.seed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._trained_before = state_dict["epoch"], state_dict["batches"]
        self.seed = state_dict.get("seed", self.seed)

    def _resize(self, image_size: int, aspect: Fraction) -> None:
        if (image_size, aspect) != (self.image_size, self.aspect):
            self.image_size, self.aspect = image_size, aspect
            self._forget_selections()

    def _forget_selections(self) -> None:
        for name in ("training", "validation", "scored"):
            vars(self).pop(name, None)
        self._release_images()

    @cached_property
    def _training_batches(self) -> Batches:
        """Kept, so that all of a stage's loaders share the images that it holds."""
        square = self.image_size, self.image_size
        cuts = [RandomCrop(square, *self._crop, "bicubic") if self._crop else None]
        module = self._running and self._running.lightning_module
        if "augmented" in getattr(module, "views", ()):
            cuts.append(view_crop(square if self._crop else self.training.frame.shape))
        if getattr(module, "takes_one_step", False):
            return Batches(self.training, tuple(cuts))
        return Batches(self.training, tuple(cuts), memory_limits(self._on_node, self._device))

    @cached_property
    def _validation_batches(self) -> Batches:
        host, device = memory_limits(self._on_node, self._device)
        return Batches(self.validation, limits=Limits(host // 4, device // 4))

    def _release_images(self) -> None:
        for name in ("_training_batches", "_validation_batches"):
            if batches := vars(self).pop(name, None):
                batches.held = None  # the Trainer keeps its loaders after a stage

    @property
    def _running(self) -> Trainer | None:
        """The Trainer, while it runs a stage. It stays attached afterwards."""
        return self.trainer if self.trainer and not self.trainer.state.stopped else None

    @property
    def _device(self) -> torch.device:
        """Where batches are delivered: on the GPU of a running Trainer, and otherwise on the CPU."""
        device = self._running and self._running.strategy.root_device
        return device if device and device.type == "cuda" else torch.device("cpu")

    @property
    def _on_node(self) -> int:
        """The run's processes on this machine."""
        return self.trainer.num_devices if self.trainer else 1

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    @property
    def _world(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    def _usable(self, selection: Selection, *, needed: bool = True) -> Selection:
        if needed and not len(selection):
            raise InputError(
                f"{selection.name} has no images in {self.root}; add some, or use the split `all`"
            )
        if self.classes and (selection.labels == UNLABELLED).any():
            raise InputError(
                f"{selection.name} has images without labels (layout: {self.catalog.layout}); choose another "
                "split, or read their folder alone as the dataset `folder`"
            )
        return selection

    def _check(self, selection: Selection) -> None:
        if selection.name in self._checked:
            return
        if faults := selection.inspect(self._rank, self._world):
            more = f" (and {len(faults) - 1:,} more; `blindside data` lists them)" if len(faults) > 1 else ""
            raise InputError(faults[0] + more)
        if conflicts := selection.conflicts():  # public datasets have some, so they stop nothing
            count, example = sum(map(len, conflicts)), selection.name_copies(conflicts[0])
            rank_zero_warn(
                f"{count:,} of the {len(selection):,} images of {selection.name} are copies with different "
                f"labels, such as {example}; remove or relabel them (`blindside data` lists them)"
            )
        self._checked.add(selection.name)

    def _count_workers(self) -> int:
        if self.workers is not None:
            return self.workers
        if workers_would_rerun_script():
            return 0
        cluster = self.trainer and getattr(self.trainer.strategy, "cluster_environment", None)
        cores = own_cores(self._on_node, srun=isinstance(cluster, SLURMEnvironment))
        return min(8, cores - 1) if cores > 2 else 0

    def in_order(self, selection: Selection, done: int = 0) -> Loader:
        """The batches of any selection, without augmentation and without its first `done` images."""
        orders = InOrder(range(len(selection)), self.batch_size, self._rank, self._world, done)
        return self._loader(Batches(selection), orders)

    def _loader(self, batches: Batches, orders: Orders) -> Loader:
        workers = self._count_workers()
        loader = Loader(
            batches,
            batch_size=None,
            sampler=orders,
            num_workers=workers,
            worker_init_fn=leave_stopping_to_parent,
            persistent_workers=workers > 0,
            pin_memory=self._device.type == "cuda",
            generator=torch.Generator(),  # or starting an epoch would draw from the global one
        )
        loader.device = self._device
        return loader


def _at_least(minimum: int, **options: int | None) -> None:
    for option, value in options.items():
        if value is not None and value < minimum:
            raise InputError(f"`data.{option}` must be at least {minimum}, not {value}")
