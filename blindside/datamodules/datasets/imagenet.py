"""ImageNet-1k (Russakovsky et al., 2015). Its test set has no public labels, so val is scored."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from blindside.core.classes import imagenet_classes, imagenet_wnids, is_imagenet_order, is_wnid
from blindside.core.reading import read_lines, reading
from blindside.datamodules.catalog import Catalog, Sample, stem
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.images import entries, subfolders
from blindside.datamodules.layouts.class_folders import FolderImages, loose_images
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.layouts.parquet import read_parquet
from blindside.datamodules.naming import class_numbers, from_wnids
from blindside.datamodules.tables import read_columns, read_mat
from blindside.errors import InputError

_FOLDERS = {
    "train": ("train", "ILSVRC2012_img_train", "train_images"),
    "val": ("val", "validation", "ILSVRC2012_img_val", "val_images"),
}


@dataclass(frozen=True)
class _Split:
    """Read on use, so that a `train/` which is still packed does not stop anyone from scoring `val/`."""

    dataset: DatasetFolder
    base: Path
    folder: Path

    def __iter__(self) -> Iterator[Sample]:
        return iter(_samples(self.dataset, self.base, self.folder))


def read(root: Path) -> Catalog | None:
    dataset = DatasetFolder(root, r"imagenet(1k|2012|objectlocalizationchallenge)?|ilsvrc(2012)?")
    if catalog := read_parquet(dataset.folder):
        return _from_parquet(catalog)
    bases = [path for inner in ("Data/CLS-LOC", "images", ".") if (path := dataset.folder / inner).is_dir()]
    base = next(filter(_split_folders, bases), bases[0])
    folders = _split_folders(base) or {"all": base}
    if "all" in folders and not (loose_images(base) or any(is_wnid(path.name) for path in subfolders(base))):
        return None
    splits = {split: _Split(dataset, base, folder) for split, folder in folders.items()}
    layout = "class folders" if all(map(subfolders, folders.values())) else "flat folder"
    return Catalog(
        base, imagenet_classes(), splits, layout, undivided="all" in splits, identify=_original_name
    )


def _split_folders(base: Path) -> dict[str, Path]:
    return {
        split: base / name
        for split, names in _FOLDERS.items()
        for name in names[::-1]
        if (base / name).is_dir()
    }


def _from_parquet(catalog: Catalog) -> Catalog:
    if all(map(is_wnid, catalog.classes)):
        catalog = from_wnids(catalog)
    elif not is_imagenet_order(catalog.classes):
        raise InputError(f"the shards in {catalog.folder} do not have ImageNet-1k's classes in its order")
    splits = {split: rows for split, rows in catalog.splits.items() if split != "test"}
    return replace(catalog, classes=imagenet_classes(), splits=splits, identify=_original_name)


def _original_name(key: str) -> str:
    """The hub appends the WordNet id to each file's name."""
    name = stem(key)
    return name[:-10] if name[-10:-8] == "_n" else name


def _samples(dataset: DatasetFolder, base: Path, folder: Path) -> Iterable[Sample]:
    labels = {wnid: label for label, wnid in enumerate(imagenet_wnids())}

    def label(wnid: str, place: object) -> int:
        if wnid not in labels:
            raise InputError(f"{place}: {wnid!r} is not the WordNet id of an ImageNet-1k class")
        return labels[wnid]

    files = {stem(name): name for name in loose_images(folder)}
    if not files:
        if not (classes := subfolders(folder)):
            raise InputError(f"{folder} has no images or class folders; unpack the archives")
        for entry in entries(folder):
            if re.fullmatch(r"n\d{8}\.tar", entry.name) and not (folder / stem(entry.name)).is_dir():
                raise InputError(f"{entry.path} is still packed; unpack it into a folder of its name")
        # Only a model's labels start at 0. Numbers from 1 could as well be the devkit's, in another order.
        numbers = class_numbers([path.name for path in classes])
        if numbers and min(numbers) == 0 and max(numbers) < len(labels):
            return FolderImages(base, dict(zip(classes, numbers, strict=True)))
        return FolderImages(base, {path: label(path.name, folder) for path in classes})
    if any(is_wnid(path.name) for path in subfolders(folder)):
        raise InputError(f"{folder} has both class folders and loose images; finish sorting them")
    # Training images have the id in their names, and so do the hub's validation images.
    named = {name: re.search(r"n\d{8}", name) for name in files}
    rows = [(str(folder), name, match[0]) for name, match in named.items() if match]
    if len(rows) < len(files):
        rows = _validation_labels(dataset, folder)
    listed: dict[str, int] = {}
    for place, name, wnid in rows:
        if listed.setdefault(name, label(wnid, place)) != label(wnid, place):
            raise InputError(f"{place}: {name} is listed again with another label")
    if unlisted := sorted(files.keys() - listed.keys()):
        raise InputError(f"the validation labels have no row for {folder / files[unlisted[0]]}")
    prefix = "" if folder == base else f"{folder.name}/"
    return [(prefix + files.get(name, f"{name}.JPEG"), label) for name, label in listed.items()]


def _validation_labels(dataset: DatasetFolder, folder: Path) -> list[tuple[str, str, str]]:
    """Where each is listed, its name and its WordNet id: from Kaggle's table, Caffe's list or the devkit."""
    if path := dataset.find("LOC_val_solution.csv"):
        rows = read_columns(path, "ImageId", "PredictionString")
        return [(place, stem(name), boxes.partition(" ")[0]) for place, name, boxes, _ in rows]
    if path := dataset.find("val.txt"):
        with reading(path, "lines of a file name and a label from 0 to 999"):
            wnids = dict(enumerate(imagenet_wnids()))
            return [
                (str(path), stem(name), wnids[int(label)]) for name, label in map(str.split, read_lines(path))
            ]
    if devkit := dataset.find("ILSVRC2012_devkit_t12/data"):
        # The devkit numbers the classes in an order of its own.
        with reading(devkit, "the ImageNet devkit"):
            wnids = {
                int(row["ILSVRC2012_ID"]): str(row["WNID"])
                for row in read_mat(devkit / "meta.mat")["synsets"]
            }
            lines = enumerate(read_lines(devkit / "ILSVRC2012_validation_ground_truth.txt"), 1)
            return [(str(devkit), f"ILSVRC2012_val_{number:08d}", wnids[int(line)]) for number, line in lines]
    raise InputError(
        f"{folder} is flat, so the root needs LOC_val_solution.csv, val.txt or ILSVRC2012_devkit_t12/"
    )


SOURCE = Source(
    "imagenet",
    read,
    tree="imagenet/{train,val}/n01440764/*.JPEG, ILSVRC/ with LOC_val_solution.csv, or data/*.parquet",
    origin="https://image-net.org, or Hugging Face, ILSVRC/imagenet-1k (both need an account)",
)
