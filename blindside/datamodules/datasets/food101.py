"""Food-101 (Bossard et al., 2014)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchvision import datasets

from blindside.core.class_lists import read_class_list
from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import read_listed


class Food101(Benchmark):
    title = "Food101"
    folders = r"food(101|41)"
    count = 101

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        splits = {}
        for split, path in dataset.split_lists("train.txt", "test.txt", "meta", "meta/meta").items():
            listed = read_listed(path, r"\w+/\w+", "apple_pie/134")
            splits[split] = [(f"{name}.jpg", name.partition("/")[0]) for name in listed]
        return catalog_of(self.image_folder(dataset), splits, "official") if splits else None

    def read(self, root: Path) -> Catalog | None:
        catalog = super().read(root)
        if catalog is None or "test" in catalog.splits:
            return catalog
        # The hub calls the official test set `validation`.
        splits = {"test" if split == "val" else split: samples for split, samples in catalog.splits.items()}
        return replace(catalog, splits=splits)

    def listed(self, dataset: DatasetFolder) -> Sequence[str] | None:
        path = dataset.find("meta/classes.txt", "meta/meta/classes.txt")
        return read_class_list(path) if path else super().listed(dataset)


SOURCE = Food101().source(
    "food101",
    tree="food-101/{images/apple_pie/134.jpg, meta/train.txt, meta/test.txt}",
    origin="https://data.vision.ee.ethz.ch/cvl/food-101.tar.gz",
    download=datasets.Food101,
)
