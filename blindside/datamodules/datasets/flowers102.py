"""Oxford Flowers102 (Nilsback and Zisserman, 2008)."""

from collections.abc import Sequence

import numpy as np
from torchvision import datasets

from blindside.core.reading import reading
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import read_mat

CLASSES = tuple(name.rstrip("?") for name in datasets.Flowers102.classes)


class Flowers102(Benchmark):
    title = "OxfordFlowers"
    folders = r"(oxford)?(102)?flowers?(102|data)?"
    images = ("jpg",)
    count = 102
    first_number = 1

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        if not (images := dataset.find("jpg")) or not (label_file := dataset.find("imagelabels.mat")):
            return None
        with reading(label_file, "Flowers102's labels"):
            labels = {
                number: int(label) - 1 for number, label in enumerate(read_mat(label_file)["labels"], 1)
            }
        samples = {number: (f"image_{number:05d}.jpg", label) for number, label in labels.items()}
        splits = {"all": list(samples.values())}
        if set_file := dataset.find("setid.mat"):
            sets = read_mat(set_file)
            with reading(set_file, "Flowers102's splits"):
                fields = {"train": "trnid", "val": "valid", "test": "tstid"}
                splits = {
                    split: [samples[number] for number in np.atleast_1d(sets[field])]
                    for split, field in fields.items()
                }
        return Catalog(images, CLASSES, splits, "official")

    def listed(self, dataset: DatasetFolder) -> Sequence[str]:
        return CLASSES

    def spell(self, name: str) -> str:
        return super().spell(name).replace("lotus lotus", "lotus")

    def order(self, names: Sequence[str]) -> Sequence[str]:
        return CLASSES


SOURCE = Flowers102().source(
    "flowers102",
    tree="flowers-102/{jpg/image_00001.jpg, imagelabels.mat, setid.mat}",
    origin="https://www.robots.ox.ac.uk/~vgg/data/flowers/102/",
    download=datasets.Flowers102,
)
