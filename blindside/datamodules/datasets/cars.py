"""Stanford Cars (Krause et al., 2013)."""

import re
from collections.abc import Sequence
from pathlib import Path

from blindside.core.reading import reading
from blindside.datamodules.catalog import UNLABELLED, Catalog, Sample
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import letters, read_mat

# No sort gives the official order, and class folders do not record it. For each official label, this is the
# place of its name in alphabetical order.
_ALPHABETICAL_PLACES = (
    11, 79, 80, 41, 81, 12, 82, 83, 84, 85, 86, 42, 87, 93, 88, 6, 4, 5, 72, 71, 90, 91, 89, 16, 92, 100,
    96, 97, 98, 99, 19, 20, 103, 101, 61, 62, 102, 104, 95, 48, 73, 94, 18, 17, 49, 50, 106, 21, 107, 105,
    108, 109, 22, 115, 112, 113, 23, 120, 111, 64, 26, 119, 118, 24, 110, 63, 65, 51, 117, 29, 25, 28, 27,
    114, 116, 52, 67, 121, 66, 43, 44, 14, 122, 30, 7, 69, 54, 55, 125, 68, 31, 45, 74, 124, 32, 123, 53, 8,
    130, 131, 129, 128, 126, 127, 132, 136, 36, 35, 56, 133, 75, 15, 135, 33, 34, 134, 137, 141, 140, 142,
    138, 139, 1, 70, 57, 145, 37, 143, 144, 154, 150, 153, 155, 151, 38, 146, 149, 152, 148, 147, 156, 76,
    46, 157, 161, 162, 160, 159, 158, 47, 163, 164, 13, 166, 165, 77, 173, 167, 78, 168, 2, 169, 58, 170,
    171, 172, 174, 176, 177, 175, 9, 10, 178, 179, 181, 180, 182, 183, 59, 60, 39, 185, 186, 187, 188, 192,
    190, 191, 189, 194, 0, 193, 195, 3, 40, 184,
)  # fmt: skip
_TEST_LABELS = "cars_test_annos_withlabels.mat"


class Cars(Benchmark):
    title = "StanfordCars"
    folders = r"(torchvision)?(stanford)?cars?(data|dataset)?(byclassesfolder)?"
    count = 196
    nested = True  # the slash in `Ram C/V` makes two folders of it

    def official(self, dataset: DatasetFolder) -> Catalog | None:
        if not (dataset.folder / "cars_train").is_dir() and not (dataset.folder / "cars_test").is_dir():
            return None
        classes = _class_names(_devkit(dataset, "cars_meta.mat"))
        labelled = dataset.find(_TEST_LABELS, f"devkit/{_TEST_LABELS}")
        splits = {}
        if (dataset.folder / "cars_train").is_dir():
            train = _devkit(dataset, "cars_train_annos.mat")
            splits["train"] = _samples(train, dataset.folder, "cars_train", len(classes))
        test = labelled or _devkit(dataset, "cars_test_annos.mat")
        splits["test"] = _samples(test, dataset.folder, "cars_test", len(classes))
        return Catalog(
            dataset.folder, classes, splits, "official" if labelled else f"official, lacking {_TEST_LABELS}"
        )

    def listed(self, dataset: DatasetFolder) -> Sequence[str] | None:
        meta = dataset.find("devkit/cars_meta.mat", "cars_meta.mat")
        return _class_names(meta) if meta else super().listed(dataset)

    def spell(self, name: str) -> str:
        """With the year first, as CoOp has it."""
        name = re.sub(r"Ram C\W?V", "Ram C/V", name.replace("_", " "))
        return re.sub(r"^(\D.*) (\d{4})$", r"\2 \1", name)

    def order(self, names: Sequence[str]) -> Sequence[str]:
        if len(names) != self.count:
            return names
        alphabetical = sorted(names, key=letters)
        return [alphabetical[place] for place in _ALPHABETICAL_PLACES]

    def coop_row(self, images: Path, path: str, name: str) -> tuple[str, str]:
        folder, _, file = path.partition("/")
        return f"{_nested(images, folder)}/{file}", name


def _devkit(dataset: DatasetFolder, name: str) -> Path:
    return dataset.need(f"devkit/{name}", f"car_devkit/devkit/{name}", name)


def _nested(home: Path, folder: str) -> str:
    """Kaggle's copy has `cars_train/cars_train/`."""
    return f"{folder}/{folder}" if (home / folder / folder).is_dir() else folder


def _class_names(meta: Path) -> tuple[str, ...]:
    with reading(meta, "the Cars class names"):
        return tuple(map(str, read_mat(meta)["class_names"]))


def _samples(path: Path, home: Path, folder: str, classes: int) -> list[Sample]:
    folder = _nested(home, folder)
    with reading(path, "Cars annotations"):
        rows = read_mat(path)["annotations"].reshape(-1)
        if "class" not in rows.dtype.names:
            return [(f"{folder}/{row['fname']}", UNLABELLED) for row in rows]
        labels = {number: number - 1 for number in range(1, classes + 1)}
        return [(f"{folder}/{row['fname']}", labels[int(row["class"])]) for row in rows]


SOURCE = Cars().source(
    "cars",
    tree=f"stanford_cars/{{cars_train/, cars_test/, devkit/, {_TEST_LABELS}}} or data/train-*.parquet",
    origin="Hugging Face, tanganke/stanford_cars (the authors' download is gone)",
)
