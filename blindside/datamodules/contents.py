"""Identifying image files by their bytes. A file is read once, and then remembered while it is unchanged."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from blindside.core.files import remove_leftovers, replacing
from blindside.datamodules.cache import cache_folder
from blindside.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
Records = NDArray[np.void]

# One file. `path` and `version` are hashes of its path and of its size and times. `digest` covers every
# byte. `image_id`, which weight files hold, covers the size and the middle 64 KB.
RECORD = np.dtype([("path", "u8"), ("version", "u8"), ("digest", "V16"), ("image_id", "u8")])
ID_BYTES = 65_536
# Files between two saves of the cache. It bounds the memory, and what an interruption loses.
BLOCK = 131_072
# File systems keep times as coarse as this, so a file that is younger could change again unnoticed.
SETTLED_SECONDS = 2
UNSETTLED = 0


def identify(folder: Path, count: int, file: Callable[[int], str]) -> Records:
    """A `RECORD` for each of some files.

    Args:
        folder: Their dataset's folder, resolved. It names the cache, which all of its selections share.
        count: The number of files.
        file: From a position below `count` to that file's absolute path.
    """
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    cache = ContentCache(cache_folder() / "contents" / name / "records.npz")
    records = np.zeros(count, RECORD)
    for start in range(0, count, BLOCK):
        block = records[start : start + BLOCK]
        files = threaded(file, range(start, start + len(block)))  # which may have to unpack them
        block[["path", "version"]] = threaded(_stamp, files)
        if len(cache.fill(block)) == 0:
            continue
        with cache.locked():
            unknown = cache.fill(block)  # another process may have read them while this one waited
            block[["digest", "image_id"]][unknown] = threaded(_read, [files[row] for row in unknown])
            cache.add(block[unknown])
    return records


class ContentCache:
    """The records of one dataset's files, sorted by `path`. Losing it costs only time."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.records = self._load()

    def fill(self, wanted: Records) -> NDArray[np.intp]:
        """Complete the records whose path and version are known. Returns the positions of the others."""
        if len(self.records) == 0:
            return np.arange(len(wanted))
        nearest = self.records.take(np.searchsorted(self.records["path"], wanted["path"]), mode="clip")
        known = (nearest["path"] == wanted["path"]) & (nearest["version"] == wanted["version"])
        wanted[known] = nearest[known]
        return np.flatnonzero(~known)

    def add(self, new: Records) -> None:
        """Save the records, in place of any earlier ones of their paths. The caller holds `locked`."""
        new = new[new["version"] != UNSETTLED]
        if len(new) == 0:
            return
        both = np.concatenate([new, self.records])
        self.records = both[np.unique(both["path"], return_index=True)[1]]
        with suppress(OSError):
            remove_leftovers(self.file.parent)
            with replacing(self.file) as scratch, scratch.open("wb") as stream:
                np.savez(stream, records=self.records)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any process that is reading this dataset's files, and take up what it has saved."""
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):  # a read-only cache, or a file system without locks
                stack.enter_context(FileLock(self.file.with_suffix(".lock")))
            self.records = self._load()
            yield

    def _load(self) -> Records:
        # The archive's checksum finds damage, which NumPy and zipfile report under many types.
        with suppress(Exception), self.file.open("rb") as stream:
            records: Records = np.load(stream)["records"]
            if records.dtype == RECORD:
                return records
        return np.zeros(0, RECORD)


def threaded(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order, computed by several threads."""
    # In chunks, because a future for each of a million files would take gigabytes.
    chunks = [items[start : start + 256] for start in range(0, len(items), 256)]
    with ThreadPoolExecutor() as pool:
        done = pool.map(lambda chunk: [function(item) for item in chunk], chunks)
        return [result for results in done for result in results]


def _stamp(file: str) -> tuple[int, int]:
    """A record's `path` and `version`. The time of change catches a copy that keeps the modification time."""
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path would double the cost)
    except OSError as error:
        raise _unreadable(file, error) from error
    path = _number(os.fsencode(file))
    if abs(time.time() - status.st_ctime) < SETTLED_SECONDS:
        return path, UNSETTLED
    version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return path, _number(version.encode())


def _read(file: str) -> tuple[bytes, int]:
    """A record's `digest` and `image_id`."""
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            data = stream.read()
    except OSError as error:
        raise _unreadable(file, error) from error
    middle = max(0, len(data) - ID_BYTES) // 2
    image_id = _number(len(data).to_bytes(8) + data[middle : middle + ID_BYTES])
    return hashlib.sha256(data).digest()[:16], image_id


def _number(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8])


def _unreadable(file: str, error: OSError) -> InputError:
    return InputError(f"cannot read the image {file}: {error.strerror}")
