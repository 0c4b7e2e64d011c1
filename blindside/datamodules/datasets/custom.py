"""A dataset that the user reads with a function of her own."""

import operator
import pkgutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from blindside.datamodules.catalog import UNLABELLED, Catalog, Sample
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.splitting import SPLITS
from blindside.errors import InputError, first_line


def custom_source(import_path: str) -> Source:
    """The function takes the root and returns `(samples, class names)`.

    The samples are `(path, label)` pairs, or a dict of such lists under `train`, `val` and `test`.
    """
    try:
        function = pkgutil.resolve_name(import_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the dataset {import_path}: {first_line(error)}") from error
    if not callable(function):
        raise InputError(f"the dataset {import_path} is not a function")
    return Source(import_path, partial(_read, import_path), tree="the files that it reads", exif=True)


def _read(import_path: str, root: Path) -> Catalog:
    root = root.absolute()
    returned = pkgutil.resolve_name(import_path)(root)
    try:
        samples, names = returned
        classes = tuple(map(str, names))
        given = samples if isinstance(samples, Mapping) else {"all": samples}
        splits = {
            split: [_sample(root, path, label) for path, label in pairs] for split, pairs in given.items()
        }
    except (TypeError, ValueError) as error:
        raise InputError(f"{import_path} must return (path, label) pairs and class names: {error}") from error
    if isinstance(samples, Mapping) and not (splits and splits.keys() <= set(SPLITS)):
        raise InputError(f"{import_path} returned the splits {list(splits)}; use train, val and test")
    for key, label in (sample for pairs in splits.values() for sample in pairs):
        if not UNLABELLED <= label < len(classes):
            raise InputError(
                f"{import_path} gave {key} the label {label}, but names {len(classes)} classes from 0"
            )
    return Catalog(root, classes, splits, "your function", scheme="own", identify=str)


def _sample(root: Path, path: str | Path, label: int) -> Sample:
    path = Path(path)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix(), operator.index(label)
