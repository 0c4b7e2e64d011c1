"""The images that one role of a run uses."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from blindside.datamodules.catalog import UNLABELLED, Catalog, Samples
from blindside.datamodules.contents import RECORD, ImageFiles
from blindside.datamodules.file_cache import Records
from blindside.datamodules.framing import CentreCrop
from blindside.datamodules.images import read_image
from blindside.errors import InputError

# Larger selections have only their headers checked, as decoding them would take about an epoch.
DECODE_LIMIT = 20_000


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    """RGB pictures of one size as float32 N×3×H×W in [0, 1]."""
    levels = torch.from_numpy(np.stack([np.asarray(image) for image in images]))
    return levels.permute(0, 3, 1, 2).contiguous().float().div_(255)


class Selection(Dataset[tuple[Tensor, int, int]]):
    """Images in a fixed order. An item is the unaugmented 3×S×S image in [0, 1], its label and its position.

    Attributes:
        name: The dataset, the origin of the split and the split, such as `flowers102/coop/test`.
        classes: The dataset's class names, in label order. Empty for unlabelled images.
        keys: Each image's path, relative to `folder`.
        labels: Each image's 0-based label, or -1.
    """

    def __init__(self, name: str, catalog: Catalog, samples: Samples, frame: CentreCrop, exif: bool) -> None:
        self.name = name
        self.folder = catalog.folder
        self.classes = catalog.classes
        self.keys = samples.keys
        self.labels = samples.labels
        self.frame = frame
        self._catalog = catalog
        self.samples = samples
        self._exif = exif

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int, int]:
        return to_pixels([self.frame(self.picture(index))])[0], int(self.labels[index]), index

    def picture(self, index: int) -> Image.Image:
        """The whole image, at its own size."""
        return read_image(self._file(index), exif=self._exif)

    def listed_target(self, index: int) -> int | None:
        """The label that the dataset gives this image as its target, if it gives one."""
        return self._catalog.targets.get(self.keys[index])

    def part(self, positions: Sequence[int] | NDArray[np.integer], name: str) -> "Selection":
        """The images at `positions`, in that order, as a selection whose whole name is `name`."""
        samples = self.samples[np.asarray(positions, dtype=np.intp)]
        return Selection(name, self._catalog, samples, self.frame, self._exif)

    def of_class(self, label: int) -> "Selection":
        """The images that have this label."""
        return self.part(np.flatnonzero(self.labels == label), f"{self.name}/class={label}")

    @cached_property
    def fingerprint(self) -> str:
        """Twelve hex digits that change with the images' names or labels, not with where they are kept."""
        digest = hashlib.sha256(self.labels.astype("<i8").tobytes())
        for identity in self.samples.identities.array:
            digest.update(identity + b"\0")
        return digest.hexdigest()[:12]

    @cached_property
    def content_hash(self) -> str:
        """Sixteen hex digits over every byte of every file, with its label, in order. Names do not count."""
        digest = hashlib.sha256(self.labels.astype("<i8").tobytes())
        digest.update(self._contents["digest"].tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def image_ids(self) -> NDArray[np.uint64]:
        """A number for each image that its byte-for-byte copies share, whatever they are called."""
        return np.array(self._contents["image_id"], dtype=np.uint64)

    @cached_property
    def _contents(self) -> Records:
        return self._files().records()

    def faults(self) -> list[str]:
        """A line for each missing or unreadable file."""
        return self._files().faults(decode=len(self) <= DECODE_LIMIT)

    def inspect(self, rank: int = 0, world: int = 1) -> list[str]:
        """Give the `faults`; and if there are none, identify the files, for `content_hash` and the like.

        With a `world` above 1 every rank must call it. Each looks at its share, and all get the whole result.
        """
        files = self._files(rank, world)
        faults = files.faults(decode=len(self) <= DECODE_LIMIT)
        records = np.zeros(0, RECORD)
        try:
            records = records if faults else files.records()
        except InputError as error:  # every rank must stop, or the others would wait for it
            faults = [str(error)]
        shares = [(faults, records)] * world
        if world > 1:
            torch.distributed.all_gather_object(shares, (faults, records))
        if not (faults := [fault for found, _ in shares for fault in found]):
            self._contents = np.concatenate([records for _, records in shares])
        return faults

    def conflicts(self) -> list[list[int]]:
        """The positions of each set of identical files whose labels differ, the largest set first."""
        if not self.classes:
            return []
        digests = np.ascontiguousarray(self._contents["digest"])
        # Few files share the first half of a digest, and numbers compare many times faster than bytes.
        alike = pd.Series(digests.view(np.uint64)[::2]).duplicated(keep=False).to_numpy()
        rows = np.flatnonzero(alike & (self.labels != UNLABELLED))
        _, picture = np.unique(digests[rows], return_inverse=True)
        labels = pd.DataFrame({"picture": picture, "label": self.labels[rows]}, index=rows)
        labels = labels[labels.groupby("picture")["label"].transform("nunique") > 1]
        return sorted(
            map(list, labels.groupby("picture").groups.values()), key=lambda rows: (-len(rows), rows)
        )

    def name_copies(self, positions: Sequence[int], most: int = 4) -> str:
        """Some of a set from `conflicts`, with their classes. The first few have different ones."""
        one_of_each = {self.labels[at]: at for at in reversed(positions)}
        shown = list(dict.fromkeys([*sorted(one_of_each.values()), *positions]))[:most]
        more = f" and {len(positions) - most:,} more" if len(positions) > most else ""
        return ", ".join(f"{self.keys[at]} ({self.classes[self.labels[at]]})" for at in shown) + more

    def _files(self, rank: int = 0, world: int = 1) -> ImageFiles:
        folder = self.folder.resolve()
        if self._catalog.unpack is not Path:
            return ImageFiles(folder, len(self), lambda index: str(self._file(index).absolute()), rank, world)
        # The usual case, where making a `Path` would cost more than `stat`.
        prefix, keys = f"{folder}{os.sep}", self.keys.array

        def file(index: int) -> str:
            key = os.fsdecode(keys[index])
            return key if key.startswith("/") else prefix + key

        return ImageFiles(folder, len(self), file, rank, world)

    def _file(self, index: int) -> Path:
        return self._catalog.unpack(self.folder / self.keys[index])
