"""The cores and the memory that one process of a run may use for loading."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch

MOST_HELD = 6 * 10**9  # bytes
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Limits(NamedTuple):
    """The most bytes of decoded images to hold at all, and the most to hold on the device."""

    host: int
    device: int


def own_cores(processes: int, *, srun: bool) -> int:
    """The cores of one of a node's `processes`. With `srun`, each of them is a task of its own."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    on_node = int(os.environ.get("SLURM_CPUS_ON_NODE", allowed))
    if srun:  # `allowed` is one task's share where srun binds its tasks, and the whole node where it does not
        return min(allowed, int(os.environ.get("SLURM_CPUS_PER_TASK", on_node // processes)))
    return min(allowed, on_node) // processes


def memory_limits(processes: int, device: torch.device) -> Limits:
    """A node's `processes` together hold a quarter of the job's memory, and each an eighth of its GPU's."""
    card = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    return Limits(min(MOST_HELD, min(_memory_bounds(), default=MOST_HELD) // 4 // processes), card // 8)


def _memory_bounds() -> Iterator[int]:
    """The machine's memory, and what SLURM or a container allows of it."""
    if hasattr(os, "sysconf"):
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers not in ("", "memory"):  # cgroups v2 and v1
            continue
        own, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # a group without a limit has no file, or says "max"
                yield int((CGROUPS / controllers / group / name).read_text())
