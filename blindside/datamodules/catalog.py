"""What reading a dataset's folder gives: its files, their labels and the splits that it came with."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

UNLABELLED = -1

# A path relative to the catalog's folder, and a 0-based label.
Sample = tuple[str, int]


def stem(key: str) -> str:
    """A file's name without folders or extension, which is all that the layouts of a benchmark agree on."""
    name = key.rpartition("/")[2]
    return name.rpartition(".")[0] or name


@dataclass(frozen=True)
class Catalog:
    """One copy of a dataset.

    Attributes:
        folder: What the samples' paths are relative to.
        classes: Names, in label order. Empty for unlabelled images.
        splits: Samples under `train`, `val` and `test`, or under `all` where the copy has no splits.
        layout: How the copy is arranged, for people to read.
        scheme: Where the splits come from, as it appears in a selection's name.
        undivided: Whether every split is the whole dataset.
        relabel: The final label for each label in `splits`, where the copy has an order of its own.
        identify: A path's part that names the image in every layout. It orders and fingerprints a split.
        group: An identity's part that is shared by the images which no seeded split may separate.
        unpack: The image file for a path that leads into a container, such as parquet or a video.
        targets: By path, the label that the dataset itself gives an image as its target.
    """

    folder: Path
    classes: tuple[str, ...]
    splits: Mapping[str, Iterable[Sample]]
    layout: str
    scheme: str = "official"
    undivided: bool = False
    relabel: tuple[int, ...] | None = None
    identify: Callable[[str], str] = stem
    group: Callable[[str], str] = str
    unpack: Callable[[Path], Path] = Path
    targets: Mapping[str, int] = field(default_factory=dict)

    def samples(self, *splits: str) -> "Samples":
        """The named splits together, in an order that does not depend on the layout."""
        keys, labels = [], []
        for split in splits:
            for key, label in self.splits[split]:
                keys.append(os.fsencode(key))
                labels.append(label if self.relabel is None or label == UNLABELLED else self.relabel[label])
        packed = Strings(np.array(keys, dtype=bytes))
        del keys
        samples = Samples(packed, Strings.of(map(self.identify, packed)), np.array(labels, dtype=np.int64))
        return samples[np.lexsort((samples.labels, samples.identities.array))]


def catalog_of(
    folder: Path, splits: Mapping[str, Sequence[tuple[str, str]]], layout: str, classes: Iterable[str] = ()
) -> Catalog:
    """From pairs of a path and a class name. The `classes` count even if they have no images."""
    names = sorted({name for pairs in splits.values() for _, name in pairs}.union(classes))
    labels = {name: label for label, name in enumerate(names)}
    numbered = {split: [(key, labels[name]) for key, name in pairs] for split, pairs in splits.items()}
    return Catalog(folder, tuple(names), numbered, layout)


@dataclass(frozen=True, eq=False)
class Strings(Sequence[str]):
    """Text in one array. A forked worker shares it, where counting references would copy a list's pages."""

    array: NDArray[np.bytes_]

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls(np.array([os.fsencode(string) for string in strings], dtype=bytes))

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[str]:
        return map(os.fsdecode, self.array)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return (
            list(Strings(self.array[index])) if isinstance(index, slice) else os.fsdecode(self.array[index])
        )


@dataclass(frozen=True, eq=False)
class Samples:
    """Paths, identities and labels, row by row. Index it with positions or a mask."""

    keys: Strings
    identities: Strings
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[Any]) -> "Samples":
        return Samples(
            Strings(self.keys.array[rows]), Strings(self.identities.array[rows]), self.labels[rows]
        )
