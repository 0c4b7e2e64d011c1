"""`python -m blindside`, which also leaves its peak memory in `peaks.json` in the working folder."""

import json
import sys
import threading
from pathlib import Path

from blindside.cli import main
from blindside.core.memory import peak_bytes

PEAKS = "peaks.json"
INTERVAL = 0.1  # seconds


def note(peaks: dict[str, float]) -> None:
    now = {"host_gigabytes": peak_bytes()}
    cuda = sys.modules.get("torch.cuda")  # some commands never import it, and it may be half imported
    if hasattr(cuda, "max_memory_allocated") and cuda.is_initialized():
        now["gpu_gigabytes"] = cuda.max_memory_allocated(0)
    for name, size in now.items():
        peaks[name] = max(peaks.get(name, 0), size / 1e9)


def watch(peaks: dict[str, float], ended: threading.Event) -> None:
    """One reading at the end would not do, as `test` resets both peaks to measure each attack."""
    while not ended.wait(INTERVAL):
        note(peaks)
    note(peaks)


if __name__ == "__main__":
    peaks, ended = dict[str, float](), threading.Event()
    watcher = threading.Thread(target=watch, args=(peaks, ended))
    watcher.start()
    try:
        main()
    finally:
        ended.set()
        watcher.join()
        Path(PEAKS).write_text(json.dumps(peaks))
