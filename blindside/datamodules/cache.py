"""The cache folder, and the images in it that were taken out of parquet shards and videos."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from blindside.errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("BLINDSIDE_CACHE") or "~/.cache/blindside").expanduser()


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Wait for any other process or thread that holds this lock. It only saves work, so it may be absent."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a read-only cache, or a file system without locks
            stack.enter_context(FileLock(file))
        yield


def unpacked(container: Path, part: str, unpack: Callable[[Path], None]) -> Path:
    """The folder that holds one part of `container`. Of all processes, the first has `unpack` fill it."""
    try:
        status = container.stat()
    except OSError as error:
        raise InputError(f"cannot read {container}: {error.strerror}") from error
    version = os.fsencode(f"{container.resolve()} {status.st_size} {status.st_mtime_ns}")
    cache = cache_folder() / "unpacked"
    folder = cache / f"{container.name}-{hashlib.sha256(version).hexdigest()[:16]}" / part
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder.with_name(f".{part}.lock")):
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    filling = Path(scratch, part)
                    filling.mkdir()
                    unpack(filling)
                    filling.rename(folder)
    except OSError as error:
        if not folder.exists():  # otherwise there are no locks, and another process got there first
            raise InputError(
                f"cannot unpack {container} into {cache}: {error.strerror}; "
                "set BLINDSIDE_CACHE to another folder"
            ) from error
    return folder
