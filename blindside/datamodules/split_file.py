"""`split.json`: the classes and splits that an audit chose, in place of a dataset's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blindside.core.files import write_json
from blindside.core.reading import read_json, reading
from blindside.datamodules.catalog import Catalog, Samples


def write_split_file(path: Path, classes: Sequence[str], splits: Mapping[str, Samples]) -> None:
    labels = {name: dict(zip(part.keys, part.labels.tolist(), strict=True)) for name, part in splits.items()}
    write_json(path, {"format": 1, "classes": classes, "splits": labels})


def read_split_file(path: Path, catalog: Catalog) -> Catalog:
    with reading(path, "an audit's split"):
        content = read_json(path)
        classes = tuple(content["classes"])
        splits = {name: list(own.items()) for name, own in content["splits"].items()}
    return replace(
        catalog,
        classes=classes,
        splits={"val": [], **splits},
        scheme="audit",
        undivided=False,
        relabel=None,
        targets={},
    )
