"""UCF101 (Soomro et al., 2012) as one middle frame for each clip, in its first official split."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blindside.core.class_lists import read_class_list
from blindside.datamodules.catalog import Catalog, catalog_of
from blindside.datamodules.datasets.benchmark import Benchmark
from blindside.datamodules.images import SUFFIXES
from blindside.datamodules.layouts.coop import apply_split
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.layouts.videos import VIDEO_SUFFIXES, still
from blindside.datamodules.tables import letters, read_listed

_LIST_FOLDERS = ("ucfTrainTestlist", "UCF101TrainTestSplits-RecognitionTask/ucfTrainTestlist", ".")


class UCF101(Benchmark):
    title = "UCF101"
    folders = r"ucf101"
    count = 101
    suffixes = (*SUFFIXES, *VIDEO_SUFFIXES)

    def image_folder(self, dataset: DatasetFolder) -> Path:
        return dataset.find("UCF-101-midframes") or dataset.folder

    def listed(self, dataset: DatasetFolder) -> Sequence[str] | None:
        path = dataset.find(*(f"{folder}/classInd.txt" for folder in _LIST_FOLDERS))
        return read_class_list(path) if path else super().listed(dataset)

    def spell(self, name: str) -> str:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("HandStand", "Handstand"))
        return super().spell(words)

    def order(self, names: Sequence[str]) -> Sequence[str]:
        return sorted(names, key=letters)

    def read(self, root: Path) -> Catalog | None:
        if (catalog := super().read(root)) is None:
            return None
        catalog = replace(
            catalog, group=_source_video, unpack=still if catalog.unpack is Path else catalog.unpack
        )
        lists = DatasetFolder(root, self.folders).split_lists(
            "trainlist01.txt", "testlist01.txt", *_LIST_FOLDERS
        )
        if not lists:
            return catalog
        splits = {}
        for split, file in lists.items():
            listed = read_listed(file, r"\w+/\w+\.avi", "Archery/v_Archery_g01_c01.avi")
            splits[split] = [(path, path.partition("/")[0]) for path in listed]
        official = self._named(catalog_of(catalog.folder, splits, "official"), catalog.classes)
        return apply_split(official, catalog, "the official split")


def _source_video(clip: str) -> str:
    """Clips of one group are cut from the same video, so they look alike."""
    return re.sub(r"(_g\d+)_c\d+.*", r"\1", clip)


SOURCE = UCF101().source(
    "ucf101",
    tree="ucf101/{UCF-101-midframes/ or UCF-101/Archery/v_Archery_g01_c01.avi, ucfTrainTestlist/}",
    origin="https://www.crcv.ucf.edu/data/UCF101.php, or the frames from CoOp's DATASETS.md",
)
