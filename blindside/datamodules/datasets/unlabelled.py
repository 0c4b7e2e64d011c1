"""MS-COCO (Lin et al., 2014) and Comics: the sources of CGNC's cross-domain runs, read without labels."""

import re
from pathlib import Path

from blindside.datamodules.catalog import UNLABELLED, Catalog
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.images import subfolders, walk
from blindside.datamodules.layouts.class_folders import FolderImages, split_name
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.tables import letters


def read_coco(root: Path) -> Catalog | None:
    # One edition at a time: 2014 and 2017 split the same photos differently.
    return _read(root, r"(ms)?coco(2014|2017)?(dataset)?", editions=("2017", "2014", ""))


def read_comics(root: Path) -> Catalog | None:
    return _read(root, r"comics?(books?)?(images|classification)?", editions=("",))


def _read(root: Path, names: str, editions: tuple[str, ...]) -> Catalog | None:
    home = DatasetFolder(root, names).folder
    if catalog := read_parquet(home, labelled=False):
        return catalog
    for edition in editions:
        for base in filter(Path.is_dir, (home, home / "images")):
            folders: dict[str, dict[Path, int]] = {}
            for path in subfolders(base):
                if path.name.endswith(edition) and (split := split_name(path.name)):
                    folders.setdefault(split, {})[path] = UNLABELLED
            splits = {split: FolderImages(base, paths) for split, paths in folders.items()}
            if splits:
                return Catalog(base, (), splits, "split folders", scheme=edition or "folders", identify=str)
    # A deep tree under some other name is more likely a shelf of other datasets.
    plausible = re.fullmatch(names, letters(home.resolve().name)) or all(
        path.count("/") < 2 for path in walk(home)
    )
    if plausible and any(walk(home)):
        return Catalog(home, (), {"all": FolderImages(home, {home: UNLABELLED})}, "images", identify=str)
    return None


COCO = Source(
    "coco", read_coco, tree="coco/{train2017,val2017}/*.jpg", origin="https://cocodataset.org", framing="cgnc"
)
COMICS = Source(
    "comics",
    read_comics,
    tree="comics/{train,test}/TITLE/*.jpg",
    origin="Kaggle, cenkbircanoglu/comic-books-classification",
    framing="cgnc",
)
