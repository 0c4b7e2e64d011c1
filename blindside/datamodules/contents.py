"""Checking image files, and identifying them by their bytes. Each is done once while a file is unchanged."""

import hashlib
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import PIL
from numpy.typing import NDArray

from blindside.datamodules.cache import cache_folder
from blindside.datamodules.file_cache import BLOCK, STAMP, UNSETTLED, FileCache, Records
from blindside.datamodules.images import check_image
from blindside.datamodules.threads import threaded
from blindside.errors import InputError

# `digest` covers every byte. `image_id`, which weight files hold, covers the size and the middle 64 KB.
RECORD = np.dtype([*STAMP.descr, ("digest", "V16"), ("image_id", "u8")])
ID_BYTES = 65_536
# File systems keep times as coarse as this, so a file that is younger could change again unnoticed.
SETTLED_SECONDS = 2


class ImageFiles:
    """One rank's share of some files. Their sizes and times are looked at once, when this is made.

    Args:
        folder: Their dataset's folder, resolved. It names the cache, which all of its selections share.
        count: The number of files over all ranks.
        file: From a position below `count` to that file's absolute path.
        rank: Which of the `world` consecutive shares this is.
        world: The number of shares.
    """

    def __init__(
        self, folder: Path, count: int, file: Callable[[int], str], rank: int = 0, world: int = 1
    ) -> None:
        self.cache = cache_folder() / "contents" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        self.file, self.share = file, f"{rank}-of-{world}"
        self.positions = range(count * rank // world, count * (rank + 1) // world)
        self.stamps = np.zeros(len(self.positions), STAMP)
        for start in range(0, len(self.positions), BLOCK):
            self.stamps[start : start + BLOCK] = threaded(self._stamp, self.positions[start : start + BLOCK])

    def faults(self, *, decode: bool) -> list[str]:
        """A line for each missing or unreadable file. Without `decode`, only headers are read."""
        # Which formats can be read depends on the release of Pillow.
        name = f"{'decoded' if decode else 'opened'}-{PIL.__version__}.npz"
        passed, faults = FileCache(self.cache / name, STAMP, self.share), []
        for rows in passed.unknown(self.stamps):
            found = threaded(partial(self._fault, decode=decode), self._positions(rows))
            passed.add(self.stamps[rows][np.array([not fault for fault in found], dtype=bool)])
            faults += [fault for fault in found if fault]
        return faults

    def records(self) -> Records:
        """A `RECORD` for each file."""
        records = np.zeros(len(self.stamps), RECORD)
        records[["path", "version"]] = self.stamps
        cache = FileCache(self.cache / "records.npz", RECORD, self.share)
        for rows in cache.unknown(records):
            found = threaded(lambda position: _read(self.file(position)), self._positions(rows))
            records[["digest", "image_id"]][rows] = found
            cache.add(records[rows])
        return records

    def _positions(self, rows: NDArray[np.intp]) -> list[int]:
        return (rows + self.positions.start).tolist()

    def _stamp(self, position: int) -> tuple[int, int]:
        """A `STAMP`. The time of change catches a copy that keeps the modification time."""
        try:
            file = os.fsencode(self.file(position))
            status = os.stat(file)  # noqa: PTH116 (a Path would double the cost)
        except (OSError, InputError):  # opening it will give the reason
            return 0, UNSETTLED
        if abs(time.time() - status.st_ctime) < SETTLED_SECONDS:
            return 0, UNSETTLED
        version = b"%d %d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        return _number(file), _number(version)

    def _fault(self, position: int, decode: bool) -> str:
        try:
            check_image(Path(self.file(position)), decode=decode)
        except InputError as error:
            return str(error)
        return ""


def identify(folder: Path, count: int, file: Callable[[int], str]) -> Records:
    """A `RECORD` for each of some files, which are given as to `ImageFiles`."""
    return ImageFiles(folder, count, file).records()


def _read(file: str) -> tuple[bytes, int]:
    """A record's `digest` and `image_id`."""
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            data = stream.read()
    except OSError as error:
        raise InputError(f"cannot read the image {file}: {error.strerror}") from error
    middle = max(0, len(data) - ID_BYTES) // 2
    image_id = _number(len(data).to_bytes(8) + data[middle : middle + ID_BYTES])
    return hashlib.sha256(data).digest()[:16], image_id


def _number(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8])
