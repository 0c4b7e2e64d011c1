"""The packaged datasets, one to a file."""

from blindside.datamodules.datasets import eurosat, flowers102, folder, nips2017
from blindside.datamodules.datasets.custom import custom_source
from blindside.datamodules.datasets.source import Source
from blindside.errors import InputError

SOURCES = {
    source.name: source for source in (flowers102.SOURCE, eurosat.SOURCE, nips2017.SOURCE, folder.SOURCE)
}


def find_dataset(name: str) -> Source:
    """A packaged dataset by its name, or a user's function by its import path."""
    if name in SOURCES:
        return SOURCES[name]
    if "." in name or ":" in name:
        return custom_source(name)
    raise InputError(
        f"unknown dataset {name!r}: choose from {', '.join(SOURCES)}, or give a function's import path"
    )
