"""What is known of files, remembered between runs while they are unchanged."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blindside.core.files import remove_leftovers, replacing
from blindside.datamodules.cache import locked

Records = NDArray[np.void]

# One file as it is now: hashes of its path, and of its size and times. Every record begins with these.
STAMP = np.dtype([("path", "u8"), ("version", "u8")])
UNSETTLED = 0  # the version of a file that nothing may be remembered of
# Files between two saves of a cache. It bounds the memory, and what an interruption loses.
BLOCK = 131_072


class FileCache:
    """Records of one dataset's files, sorted by `path`. Losing it costs only time.

    Args:
        file: Where they are kept.
        dtype: `STAMP`'s fields, and any others.
        share: Names the files that this process works on. Processes with the same share take turns.
    """

    def __init__(self, file: Path, dtype: np.dtype[np.void], share: str) -> None:
        self.file, self.dtype, self.share = file, dtype, share
        self.records = self._load()

    def unknown(self, wanted: Records) -> Iterator[NDArray[np.intp]]:
        """Complete the records whose stamp is known, and yield the others' positions, a block at a time.

        Until the caller asks for the next block, no process with the same share works on any.
        """
        missing = self._fill(wanted, np.arange(len(wanted)))
        for start in range(0, len(missing), BLOCK):
            with locked(self.file.with_suffix(f".{self.share}.lock")):
                self.records = self._load()  # another process may have done them while this one waited
                yield self._fill(wanted, missing[start : start + BLOCK])

    def add(self, new: Records) -> None:
        """Save the records, in place of any earlier ones of their paths."""
        new = new[new["version"] != UNSETTLED]
        if len(new) == 0:
            return
        with locked(self.file.with_suffix(".lock")), suppress(OSError):
            both = np.concatenate([new, self._load()])
            remove_leftovers(self.file.parent, [self.file.name])
            with replacing(self.file) as scratch, scratch.open("wb") as stream:
                np.savez(stream, records=both[np.unique(both["path"], return_index=True)[1]])

    def _fill(self, wanted: Records, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        if len(self.records) == 0:
            return rows
        rows = rows[np.argsort(wanted["path"][rows])]  # a search in order stays in the processor's cache
        paths = wanted["path"][rows]
        nearest = self.records.take(np.searchsorted(self.records["path"], paths), mode="clip")
        known = (nearest["path"] == paths) & (nearest["version"] == wanted["version"][rows])
        wanted[rows[known]] = nearest[known]
        return np.sort(rows[~known])

    def _load(self) -> Records:
        # The archive's checksum finds damage, which NumPy and zipfile report under many types.
        with suppress(Exception), self.file.open("rb") as stream:
            records: Records = np.load(stream)["records"]
            if records.dtype == self.dtype:
                return records
        return np.zeros(0, self.dtype)
