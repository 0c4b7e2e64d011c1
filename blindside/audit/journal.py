"""`audit.json`: what an audit was asked, what it planned and how far it got, so that a rerun continues."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from blindside.audit.budget import Pace
from blindside.audit.surrogates import Surrogates
from blindside.core.files import write_json
from blindside.core.reading import read_json, reading
from blindside.core.settings import differences
from blindside.datamodules.layouts.labels_table import TableOptions
from blindside.errors import InputError
from blindside.runs.folder import RunDir

FORMAT = 1


@dataclass(frozen=True)
class AuditPlan:
    """All that was decided from the images and the clock before the first stage."""

    victim: str  # as it was first spelt
    signature: list[float]
    surrogates: Surrogates
    pace: Pace
    image_size: int
    surrogate_size: int
    fitted_images: int
    zero_shot: bool
    targets: list[int]
    white_box: bool
    batch_size: int

    @property
    def guide(self) -> str:
        """The stage that leads targeted attacks. From very few images, only CLIP knows the classes."""
        return "clip" if self.zero_shot else "robust"


@dataclass
class Journal:
    settings: dict[str, Any]
    plan: AuditPlan
    threat_model: list[str]
    notes: list[str]
    min_accuracy: float | None = None
    allotted: dict[str, int] = field(default_factory=dict)  # each stage's seconds of training; 0 skips it
    spent: float = 0
    # Audits used to put a module inside a wrapper, and recorded the wrapper's code and preprocessing.
    wraps_modules: bool = False

    @property
    def table_options(self) -> dict[str, Any]:
        """Those of the datamodule that the user gave."""
        names = [option.name for option in fields(TableOptions)]
        return {name: self.settings[name] for name in names if self.settings.get(name)}

    def save(self, out: Path) -> None:
        write_json(RunDir(out).journal, {"format": FORMAT} | asdict(self))

    @classmethod
    def resume(
        cls, out: Path, settings: dict[str, Any], sign: Callable[[int], list[float]], is_module: bool
    ) -> Self | None:
        """The journal of this same audit, or None if `out` is free for a new one.

        Args:
            sign: Gives the victim's signature at an image size.
            is_module: The victim was given as a module.
        """
        if not RunDir(out).journal.is_file():
            if out.exists() and (not out.is_dir() or any(_is_work(path) for path in out.iterdir())):
                raise InputError(f"{out} already holds other files: choose a new --out")
            return None
        with reading(RunDir(out).journal, "an audit's journal"):
            stored = read_json(RunDir(out).journal)
            if stored.pop("format") > FORMAT:
                raise InputError(f"{out} holds an audit by a newer Blindside: upgrade to continue it")
            stored["wraps_modules"] = is_module and stored.get("wraps_modules", True)
            ignored = ("victim_code", "size", "mean", "std") if stored["wraps_modules"] else ()
            if shown := differences(stored["settings"], settings, ignored):
                raise InputError(f"{out} holds another audit ({shown}): choose a new --out")
            plan = stored["plan"]
            signature = sign(plan["image_size"])
            if math.dist(plan["signature"], signature) > 0.02 * math.hypot(*signature):
                raise InputError(
                    f"{out} holds an audit of a victim that answers differently: choose a new --out"
                )
            plan |= {"surrogates": Surrogates(**plan["surrogates"]), "pace": Pace(**plan["pace"])}
            return cls(**stored | {"plan": AuditPlan(**plan)})


def _is_work(path: Path) -> bool:
    """A log that the shell opened there, for this very command, is not."""
    return not path.name.startswith(".") and path.suffix not in (".log", ".out")
