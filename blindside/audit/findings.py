"""An audit's headline figures, read back from its results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from blindside.reporting.content import decimal
from blindside.reporting.intervals import meets
from blindside.runs.reader import read_results
from blindside.runs.results import NOISE, WORST_CASE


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
        table = read_results(out)
        images, is_targeted = int(table["images"].iloc[0]), table["target"].notna()
        correct = table[~is_targeted].groupby("attack")["adversarial_correct"].min().to_dict()
        hits = table[is_targeted].groupby("attack")["hit_target"].mean().to_dict()
        return cls(
            images,
            clean_accuracy=100 * int(table["clean_correct"].iloc[0]) / images,
            noise_accuracy=100 * correct[NOISE] / images,
            worst_accuracy=100 * correct[WORST_CASE] / images,
            white_box_accuracy=100 * correct["pgd"] / images if "pgd" in correct else None,
            targeted_success=100 * hits[WORST_CASE] / images,
            noise_targeted_success=100 * hits[NOISE] / images,
            passed=meets(min_accuracy or 0, correct[WORST_CASE], images),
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
        lines = [f"{name:<36}{decimal(rate):>5}%" for name, rate in rates.items() if rate is not None]
        caveat = f"Measured on {self.images:,} images. Resisting transfer attacks does not prove robustness."
        return "\n".join([*lines, caveat, f"Report: {self.report}"])
