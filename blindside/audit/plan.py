"""`audit.json`: what an audit was asked and what it decided, so that a rerun does the same work."""

import math
from typing import Any, Self

from blindside.core.files import write_json
from blindside.core.reading import read_json, reading
from blindside.core.settings import differences
from blindside.errors import InputError
from blindside.reporting.run_info import AuditTerms
from blindside.runs.folder import RunDir


class Plan(AuditTerms):
    """What the report reads of an audit, and what only a rerun needs.

    Attributes:
        settings: What a rerun must share with the first launch.
        victims: Their SPECs, as they were first spelt.
        signatures: Some of each victim's scores for a fixed image.
        white_boxes: The victims that give gradients.
        stages: The SPEC behind each surrogate that is fitted, by the name of its folder.
        unfitted: Public networks that are attacked as published, since some classes have no image for a head.
        seconds: The expected time of the work that is done once, and of that for each attacked image.
        images: How many are attacked.
    """

    settings: dict[str, Any]
    victims: list[str]
    signatures: list[list[float]]
    white_boxes: list[str]
    stages: dict[str, str]
    unfitted: list[str]
    batch_size: int
    seconds: tuple[float, float] = (0, 0)
    images: int = 0

    def save(self, run: RunDir) -> None:
        write_json(run.journal, {"format": self.newest_format} | self.model_dump())

    @classmethod
    def resume(cls, run: RunDir, settings: dict[str, Any], signatures: list[list[float]]) -> Self | None:
        """The plan of this same audit, or None if the folder is free for a new one."""
        if not run.journal.is_file():
            # A log that the shell opened there, for this very command, is no obstacle.
            if any(file.suffix not in (".log", ".out") for file in run.path.glob("[!.]*")):
                raise InputError(f"{run} already holds other files: choose a new --out")
            return None
        with reading(run.journal, "an audit's plan"):
            if read_json(run.journal)["format"] < cls.newest_format:
                raise _from_earlier_release(run)
        plan = cls.read(run.journal)
        if shown := differences(plan.settings, settings):
            raise InputError(f"{run} holds another audit ({shown}): choose a new --out")
        for before, now in zip(plan.signatures, signatures, strict=True):
            if math.dist(before, now) > 0.02 * math.hypot(*now):
                raise InputError(
                    f"{run} holds an audit of a victim that answers differently: choose a new --out"
                )
        return plan


def _from_earlier_release(run: RunDir) -> InputError:
    state = "a finished audit" if run.results.is_file() else "an unfinished audit"
    use = "`blindside report` opens it" if run.results.is_file() else "its weight files still work"
    return InputError(
        f"{run} holds {state} by an earlier Blindside, which used other attacks and cannot be continued. "
        f"It is left as it was, and {use}: choose a new --out"
    )
