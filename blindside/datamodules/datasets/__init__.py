"""The packaged datasets."""

from blindside.datamodules.datasets import (
    cars,
    eurosat,
    flowers102,
    folder,
    food101,
    imagenet,
    nips2017,
    pets,
    sun397,
    ucf101,
    unlabelled,
)
from blindside.datamodules.datasets.custom import custom_source
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.layouts.labels_table import TableOptions
from blindside.errors import InputError

SOURCES = {
    source.name: source
    for source in (
        pets.SOURCE,
        flowers102.SOURCE,
        cars.SOURCE,
        food101.SOURCE,
        sun397.SOURCE,
        eurosat.SOURCE,
        ucf101.SOURCE,
        imagenet.SOURCE,
        nips2017.SOURCE,
        unlabelled.COCO,
        unlabelled.COMICS,
        folder.folder_source(TableOptions()),
    )
}


def find_dataset(name: str, options: TableOptions) -> Source:
    """A packaged dataset by its name, or a user's function by its import path."""
    if name == "folder":
        return folder.folder_source(options)
    if options != TableOptions():
        raise InputError(f"`data.table` and its columns are for the dataset `folder`, not {name}")
    if name in SOURCES:
        return SOURCES[name]
    if "." in name or ":" in name:
        return custom_source(name)
    raise InputError(
        f"unknown dataset {name!r}: choose from {', '.join(SOURCES)}, or give a function's import path"
    )
