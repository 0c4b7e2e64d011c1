"""The table of figures, in Markdown. Each row is on disk before the next case starts."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal

HEADINGS = (
    *("Case", "Size", "Outcome", "Seconds", "First batch (s)", "Images a second"),
    *("Host memory (GB)", "GPU memory (GB)", "Note", "Command"),
)


@dataclass(frozen=True)
class Row:
    """What became of one case.

    Attributes:
        seconds: From the launch of the process to its exit.
        first_batch: Seconds from the launch to the end of the first batch of `fit` or `test`.
        rate: Images a second: over the later half of the batches of `fit` or `test`, or else over the run.
        host_gigabytes: The peak resident size, without the loader's workers.
        gpu_gigabytes: The peak that was allocated.
    """

    case: str
    size: str
    outcome: Literal["done", "failed", "timed out", "left out"]
    seconds: float | None = None
    first_batch: float | None = None
    rate: float | None = None
    host_gigabytes: float | None = None
    gpu_gigabytes: float | None = None
    note: str = ""
    command: str = ""


class Table:
    """Writes to `path` and to the screen. Every row names the device, so that tables can be joined.

    Attributes:
        log: The file beside it for what the cases print.
    """

    def __init__(self, path: Path, device: str) -> None:
        self.path, self.log, self.device = path, path.with_name(f"{path.name}.log"), device
        path.parent.mkdir(parents=True, exist_ok=True)
        for file in (self.path, self.log):
            file.write_text("")
        self._write([*HEADINGS, "Device"])
        self._write(["---"] * (len(HEADINGS) + 1))

    def add(self, row: Row) -> None:
        *figures, command = astuple(row)
        self._write([*figures, command and f"`{command}`", self.device])

    def _write(self, values: Iterable[str | float | None]) -> None:
        cells = list(map(cell, values))
        with self.path.open("a", encoding="utf-8") as stream:
            stream.write(f"| {' | '.join(cells)} |\n")
        print(f"| {' | '.join(cells[:-2])} |", flush=True)  # the command and the device would fill the screen


def cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return (value or "").replace("|", r"\|")
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
