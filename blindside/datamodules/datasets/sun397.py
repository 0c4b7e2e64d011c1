"""SUN397 (Xiao et al., 2010), in its first official partition."""

import re
from collections.abc import Sequence
from pathlib import Path

from blindside.core.class_lists import read_class_list
from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import read_listed


class SUN397(Benchmark):
    title = "SUN397"
    folders = r"sun397(5050)?"
    count = 397
    nested = True

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        splits = {}
        for split, file in dataset.split_lists(
            "Training_01.txt", "Testing_01.txt", ".", "Partitions"
        ).items():
            listed = read_listed(file, r"/?\w(/\w+)+\.jpg", "/a/abbey/sun_a.jpg")
            splits[split] = [(path.lstrip("/"), path.rpartition("/")[0]) for path in listed]
        return catalog_of(self.image_folder(dataset), splits, "official") if splits else None

    def listed(self, dataset: DatasetFolder) -> Sequence[str] | None:
        path = dataset.find("ClassName.txt", "Partitions/ClassName.txt")
        return read_class_list(path) if path else super().listed(dataset)

    def spell(self, name: str) -> str:
        """`/c/church/outdoor` is `church outdoor`."""
        return super().spell(re.sub(r"^/?\w/", "", name).replace("/", " "))

    def order(self, names: Sequence[str]) -> Sequence[str]:
        """As the paths sort, which puts `jail/indoor` before `jail_cell`."""
        return sorted(names, key=lambda name: re.sub(r"_(?=(in|out)door)", "/", name.replace(" ", "_")))

    def coop_row(self, images: Path, path: str, name: str) -> tuple[str, str]:
        """CoOp reverses the parts of a name, so the class comes from the path."""
        return path.lstrip("/"), path.rpartition("/")[0]


SOURCE = SUN397().source(
    "sun397",
    tree="sun397/{SUN397/a/abbey/sun_*.jpg, Training_01.txt, Testing_01.txt} or data/train-*.parquet",
    origin="Hugging Face, tanganke/sun397 (the authors' download is gone)",
)
