"""SUN397 (Xiao et al., 2010), in its first official partition."""

import re
from collections.abc import Sequence
from pathlib import Path

from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.layouts.copy import Copy
from blindside.datamodules.naming import read_class_list
from blindside.datamodules.tables import read_listed

_LISTS = {"train": "Training_01.txt", "test": "Testing_01.txt"}


class Sun(Benchmark):
    title = "SUN397"
    folders = r"sun397(5050)?"
    count = 397
    nested = True

    def official(self, copy: Copy) -> Catalog | None:
        if not copy.find("Training_01.txt", "Partitions/Training_01.txt"):
            return None
        splits = {}
        for split, name in _LISTS.items():
            listed = read_listed(
                copy.need(name, f"Partitions/{name}"), r"/?\w(/\w+)+\.jpg", "/a/abbey/sun_a.jpg"
            )
            splits[split] = [(path.lstrip("/"), path.rpartition("/")[0]) for path in listed]
        return catalog_of(self.image_folder(copy), splits, "official")

    def listed(self, copy: Copy) -> Sequence[str] | None:
        path = copy.find("ClassName.txt", "Partitions/ClassName.txt")
        return read_class_list(path) if path else super().listed(copy)

    def spell(self, name: str) -> str:
        """`/c/church/outdoor` is `church outdoor`."""
        return super().spell(re.sub(r"^/?\w/", "", name).replace("/", " "))

    def coop_row(self, images: Path, path: str, name: str) -> tuple[str, str]:
        """CoOp reverses the parts of a name, so the class comes from the path."""
        return path.lstrip("/"), path.rpartition("/")[0]


SOURCE = Sun().source(
    "sun397",
    tree="sun397/{SUN397/a/abbey/sun_*.jpg, Training_01.txt, Testing_01.txt} or data/train-*.parquet",
    origin="Hugging Face, tanganke/sun397 (the authors' download is gone)",
)
