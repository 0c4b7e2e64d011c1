"""The layouts that every one of MF-CLIP's seven datasets comes in. A subclass adds what is its own."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from blindside.core.class_lists import read_class_list
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.datasets.source import NotFoundError, Source
from blindside.datamodules.images import SUFFIXES
from blindside.datamodules.layouts.class_folders import read_class_folders
from blindside.datamodules.layouts.coop import apply_split, read_split_file
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.naming import class_numbers, find_class_list, from_names, from_numbers
from blindside.datamodules.tables import letters
from blindside.errors import InputError


class Benchmark:
    """Reads any layout to the same class names in the same order.

    Attributes:
        title: The name in CoOp's split file.
        folders: The names that its folder goes by; see `DatasetFolder`.
        images: Where the images are inside that folder, if not directly there.
        count: The number of classes.
        first_number: What numbered class folders count from, where there is a convention.
        nested: Whether a class's folder can be a path of several parts.
    """

    title: str
    folders: str
    images: tuple[str, ...] = ("images",)
    count: int
    first_number: int | None = None
    nested = False
    suffixes: tuple[str, ...] = SUFFIXES

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        """The authors' own layout, if this copy has it."""
        return None

    def listed(self, dataset: DatasetFolder) -> Sequence[str] | None:
        """All the class names, in the order of their numbers, if they are known or this copy lists them."""
        if (path := find_class_list(*dataset.homes[::-1])) is None:
            return None
        if len(names := read_class_list(path)) != self.count:
            raise InputError(f"{path} lists {len(names)} classes, but {self.title} has {self.count}")
        return names

    def spell(self, name: str) -> str:
        """The readable name for any layout's spelling."""
        return name.replace("_", " ").lower()

    def order(self, names: Sequence[str]) -> Sequence[str]:
        """Readable names in label order."""
        return sorted(names)

    def coop_row(self, images: Path, path: str, name: str) -> tuple[str, str]:
        """The path and the class that a row of CoOp's split file stands for in this copy."""
        return path, name

    def image_folder(self, dataset: DatasetFolder) -> Path:
        return next(
            (dataset.folder / name for name in self.images if (dataset.folder / name).is_dir()),
            dataset.folder,
        )

    def source(
        self, name: str, tree: str, origin: str, download: Callable[..., object] | None = None
    ) -> Source:
        """`download` is torchvision's class for the dataset."""
        fetch = partial(download, download=True) if download else None
        return Source(name, self.read, tree, origin, read_coop=self.read_coop, fetch=fetch)

    def read(self, root: Path) -> Catalog | None:
        dataset = DatasetFolder(root, self.folders)
        if catalog := self.official(dataset):
            return self._named(catalog, self.listed(dataset))
        shards = read_parquet(dataset.folder)
        try:
            images = self.image_folder(dataset)
            catalog = shards or read_class_folders(images, nested=self.nested, suffixes=self.suffixes)
            return self._completed(catalog, dataset) if catalog else None
        except InputError as error:  # any folder looks like class folders, such as a shelf of other datasets
            raise NotFoundError(f"cannot read {root} as {self.title} ({error.message})") from error

    def read_coop(self, root: Path) -> Catalog | None:
        dataset = DatasetFolder(root, self.folders)
        if (split := self._split_file(dataset)) is None:
            return None
        split = self._named(split, None)
        if any((split.folder / key).exists() for samples in split.splits.values() for key, _ in samples):
            return split
        elsewhere = self.read(root)
        source = "CoOp's split, which data.split_scheme=official would ignore,"
        return apply_split(split, elsewhere, source) if elsewhere else None

    def _completed(self, catalog: Catalog, dataset: DatasetFolder) -> Catalog:
        """Give a copy with no index of its own the labels of the whole dataset."""
        listed = self.listed(dataset)
        if listed is None and (split := self._split_file(dataset)):
            listed = split.classes
        if listed is None and len(catalog.classes) != self.count:
            raise InputError(
                f"{len(catalog.classes)} classes, not {self.count}, and no classes.txt with them all"
            )
        return self._named(catalog, listed)

    def _split_file(self, dataset: DatasetFolder) -> Catalog | None:
        path = dataset.find(f"split_zhou_{self.title}.json")
        return read_split_file(path, self.image_folder(dataset), self.coop_row) if path else None

    def _named(self, catalog: Catalog, listed: Sequence[str] | None) -> Catalog:
        names = catalog.classes
        if numbers := class_numbers(names):
            if listed is None:
                raise InputError(
                    f"the classes in {catalog.folder} are numbers; list their names in classes.txt"
                )
            places = from_numbers(catalog, numbers, listed, self.first_number).relabel or ()
            names = tuple(listed[place] for place in places)
        classes = self.order(list(dict.fromkeys(map(self.spell, listed or names))))
        if len(classes) > self.count:
            raise InputError(
                f"{catalog.folder} lists {len(classes)} classes, but {self.title} has {self.count}"
            )
        known = {letters(name): label for label, name in enumerate(classes)}
        return from_names(catalog, [letters(self.spell(name)) for name in names], known, classes, self.title)
