"""Oxford-IIIT Pet (Parkhi et al., 2012)."""

import re
from collections.abc import Sequence

from torchvision import datasets

from blindside.datamodules.catalog import Catalog, catalog_of, stem
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.layouts.class_folders import loose_images
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import read_listed

_NAME = r"[A-Za-z_]+_\d+"


class Pets(Benchmark):
    title = "OxfordPets"
    folders = r"(the)?(oxford)?(iiit)?pets?(dataset)?"
    images = ("images/images", "images")
    count = 37

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        images = self.image_folder(dataset)
        if lists := dataset.split_lists("trainval.txt", "test.txt", "annotations", "annotations/annotations"):
            splits = {
                split: [_pair(f"{listed}.jpg") for listed in read_listed(path, _NAME, "Abyssinian_1")]
                for split, path in lists.items()
            }
            return catalog_of(images, splits, "official")
        catalog = catalog_of(
            images, {"all": list(map(_pair, loose_images(images)))}, "images without annotations"
        )
        return catalog if len(catalog.classes) == self.count else None

    def listed(self, dataset: DatasetFolder) -> Sequence[str] | None:
        if path := dataset.find("annotations/list.txt"):
            breeds = {_pair(name)[1] for name in read_listed(path, _NAME, "Abyssinian_1")}
            return sorted(breeds, key=self.spell)
        return super().listed(dataset)


def _pair(file: str) -> tuple[str, str]:
    return file, re.sub(r"_\d+$", "", stem(file))


SOURCE = Pets().source(
    "pets",
    tree="oxford-iiit-pet/{images/Abyssinian_1.jpg, annotations/trainval.txt, annotations/test.txt}",
    origin="https://www.robots.ox.ac.uk/~vgg/data/pets/",
    download=datasets.OxfordIIITPet,
)
