"""An audit's headline figures, read back from its results."""

import csv
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

from blindside.records import WORST_CASE
from blindside.reporting.intervals import meets


@dataclass(frozen=True)
class Findings:
    """Percentages of the scored `images`. The report has their intervals.

    Attributes:
        worst_accuracy: Images that stay right under every black-box attack.
        targeted_success: Images that some black-box attack turns into the target; the mean over the targets.
        noise_targeted_success: Its baseline, since a target's own images count as hits.
        white_box_accuracy: Under PGD; None if the victim has no gradients.
        passed: False if `worst_accuracy` is below the audit's `min_accuracy`, or on too few images to tell.
    """

    images: int
    clean_accuracy: float
    noise_accuracy: float
    worst_accuracy: float
    white_box_accuracy: float | None
    targeted_success: float
    noise_targeted_success: float
    passed: bool
    report: Path

    @classmethod
    def read(cls, out: Path, min_accuracy: float | None) -> Self:
        with (out / "results.csv").open(encoding="utf-8", newline="") as stream:
            rows = list(csv.DictReader(stream))
        untargeted = {row["attack"]: row for row in rows if not row["target"]}
        images = int(rows[0]["images"])
        accuracy = {name: 100 * int(row["adversarial_correct"]) / images for name, row in untargeted.items()}

        def success(attack: str) -> float:
            hits = [int(row["hit_target"]) for row in rows if row["attack"] == attack and row["target"]]
            return 100 * fmean(hits) / images

        return cls(
            images,
            clean_accuracy=100 * int(rows[0]["clean_correct"]) / images,
            noise_accuracy=accuracy["noise"],
            worst_accuracy=accuracy[WORST_CASE],
            white_box_accuracy=accuracy.get("pgd"),
            targeted_success=success(WORST_CASE),
            noise_targeted_success=success("noise"),
            passed=meets(min_accuracy or 0, int(untargeted[WORST_CASE]["adversarial_correct"]), images),
            report=out / "report.html",
        )

    def __str__(self) -> str:
        rates = {
            "Clean accuracy": self.clean_accuracy,
            "  under random noise": self.noise_accuracy,
            "  under transfer attacks, at worst": self.worst_accuracy,
            "  under white-box PGD": self.white_box_accuracy,
            "Targeted success, at worst": self.targeted_success,
            "  under random noise alone": self.noise_targeted_success,
        }
        lines = [f"{name:<36}{rate:5.1f}%" for name, rate in rates.items() if rate is not None]
        caveat = f"Measured on {self.images:,} images. Resisting transfer attacks does not prove robustness."
        return "\n".join([*lines, caveat, f"Report: {self.report}"])
