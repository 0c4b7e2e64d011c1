"""Hugging Face parquet shards: an `image` struct of bytes and path, and a `label`."""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from blindside.core.reading import reading
from blindside.datamodules.cache import unpacked
from blindside.datamodules.catalog import UNLABELLED, Catalog, Sample
from blindside.datamodules.images import entries
from blindside.datamodules.layouts.class_folders import SPLIT_NAMES
from blindside.errors import InputError

# One row group at a time in each process, since one can take hundreds of megabytes.
_unpacking = threading.Lock()


@dataclass(frozen=True)
class ShardRows:
    """The samples of some shards, each with the path `shard/row group/row/original name`."""

    shards: list[Path]
    classes: tuple[str, ...]

    def __iter__(self) -> Iterator[Sample]:
        from pyarrow.parquet import ParquetFile

        first, have = self.shards[0], len(self.shards)
        if (total := re.fullmatch(r"(\w+)-\d+-of-(\d+).*", first.name)) and int(total[2]) != have:
            raise InputError(
                f"{first.parent} has {have} of the {int(total[2])} {total[1]} shards; finish the download"
            )
        for shard in self.shards:
            with reading(shard, "Hugging Face parquet"), ParquetFile(shard) as file:
                if "image" not in (names := file.schema_arrow.names):
                    raise InputError(f"{shard} has no column called `image`: it has {', '.join(names)}")
                columns = ["image.path", "image_id", *(["label"] if self.classes else [])]
                count = 0
                for group in range(file.num_row_groups):
                    for row, cells in enumerate(file.read_row_group(group, columns).to_pylist()):
                        name = cells["image"]["path"] or cells.get("image_id") or f"{shard.stem}-{count:07d}"
                        label = cells.get("label", UNLABELLED)
                        if isinstance(label, str):
                            label = self.classes.index(label)
                        if label is None or not UNLABELLED <= label < len(self.classes):
                            raise InputError(
                                f"{shard}: row {count} has the label {label}, which names no class"
                            )
                        yield f"{shard.name}/{group}/{row}/{Path(str(name)).name}", label
                        count += 1


def read_parquet(folder: Path, *, labelled: bool = True) -> Catalog | None:
    """Read the shards in `folder` or its `data/`, or give None if there are none."""
    for home in filter(Path.is_dir, (folder / "data", folder)):
        shards: dict[str, list[Path]] = {}
        for entry in entries(home):
            # Other names are extras, such as the corrupted test sets beside Cars.
            match = re.fullmatch(r"([a-z]+)(-\d+-of-\d+.*|-\d+)?\.parquet", entry.name)
            if match and match[1] in SPLIT_NAMES:
                shards.setdefault(SPLIT_NAMES[match[1]], []).append(home / entry.name)
        if shards:
            classes = _class_names([path for paths in shards.values() for path in paths]) if labelled else ()
            splits = {split: ShardRows(paths, classes) for split, paths in shards.items()}
            return Catalog(home, classes, splits, "Hugging Face parquet", "parquet", unpack=_ImageFile())
    return None


def _class_names(shards: list[Path]) -> tuple[str, ...]:
    """The names that the metadata gives for integer labels, or else the labels that are text."""
    from pyarrow.parquet import ParquetFile

    lists, texts = set(), set()
    for shard in shards:
        with reading(shard, "parquet (a Git LFS pointer needs `git lfs pull`)"), ParquetFile(shard) as file:
            schema = file.schema_arrow
            if "label" in schema.names and "string" in str(schema.field("label").type):
                texts.update(file.read(["label"])["label"].drop_null().to_pylist())
                continue
        try:
            features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
            lists.add(tuple(features["label"]["names"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{shard} does not name the classes of a `label` column in its metadata"
            ) from error
    if len(lists) + bool(texts) > 1:
        raise InputError(f"the parquet shards in {shards[0].parent} disagree on the class names")
    return lists.pop() if lists else tuple(sorted(texts))


class _ImageFile:
    """From a sample's path to its file in the cache.

    Parquet is read a row group at a time, so a shuffled epoch would read each group once per image.
    """

    def __init__(self) -> None:
        self.folders: dict[tuple[str, ...], Path] = {}

    def __call__(self, path: Path) -> Path:
        place, row = path.parts[:-2], path.parts[-2]
        if (folder := self.folders.get(place)) is None or not folder.exists():
            shard, group = Path(*place[:-1]), place[-1]
            with _unpacking:
                folder = unpacked(shard, group, partial(_unpack_group, shard, int(group)))
            self.folders[place] = folder
        return folder / row


def _unpack_group(shard: Path, group: int, into: Path) -> None:
    from pyarrow.parquet import ParquetFile

    with reading(shard, "Hugging Face parquet"), ParquetFile(shard) as file:
        images = file.read_row_group(group, ["image.bytes"])["image"]
    for row, image in enumerate(images):
        (into / str(row)).write_bytes(image["bytes"].as_py() or b"")
