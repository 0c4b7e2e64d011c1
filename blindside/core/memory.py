"""The process's memory: keeping what was freed for the next step, and measuring the peak."""

import ctypes
import gc
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, so a CPU step faults every page in afresh."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Keep the garbage collector off what a command imports here, which lives as long as the process.

    It would walk torch's objects over and over as they load, and again at the exit: two seconds in all.
    """
    modules, was_enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:  # a second command in one process must not keep the first's garbage
            gc.freeze()
        if was_enabled:
            gc.enable()


def reset_peak() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)  # or what earlier work freed would count as resident
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    """The largest resident size since `reset_peak`; 0 where the system does not say."""
    status = Path("/proc/self/status")
    found = re.search(rb"VmHWM:\s*(\d+) kB", status.read_bytes()) if status.exists() else None
    return 1024 * int(found[1]) if found else 0
