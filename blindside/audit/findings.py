"""An audit's headline figures, read back from its results; and `verdict.json`, which holds them for CI."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from blindside.core.files import write_json
from blindside.reporting.content import decimal
from blindside.reporting.intervals import meets
from blindside.reporting.robustness import beats_noise, compare_victims
from blindside.reporting.run_info import AuditTerms
from blindside.runs.folder import RunDir
from blindside.runs.reader import read_results
from blindside.runs.results import NOISE, WORST_CASE, WORST_NOISE


@dataclass(frozen=True)
class Findings:
    """One victim's percentages of the attacked `images`, at the largest budget. The report has intervals.

    Attributes:
        clean_accuracy: On all the `held_out_images`, attacked or not.
        noise_accuracy: Under one draw of noise.
        worst_accuracy: Images that stay right under every black-box attack.
        white_box_accuracy: Under PGD; None if the victim has no gradients.
        targeted_success: Images that some black-box attack turns into the target; the mean over the targets.
        noise_targeted_success: The same for as many tries of noise.
        passed: False if `worst_accuracy` is below the audit's `min_accuracy`, or on too few images to tell.
        victim: Its name, or else its SPEC.
        eps: The largest budget, in levels of 255.
        sample_clean_accuracy: Of the attacked images alone, before the attack.
        worst_noise_accuracy: Images that stay right under as many tries of noise as there were attacks.
        beats_noise: Whether `worst_accuracy` is below that by more than chance explains.
        worst_accuracy_by_eps: `worst_accuracy` at each budget.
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
    victim: str
    eps: int
    held_out_images: int
    sample_clean_accuracy: float
    worst_noise_accuracy: float
    beats_noise: bool
    worst_accuracy_by_eps: dict[int, float]

    @classmethod
    def of(cls, rows: pd.DataFrame, run: RunDir, terms: AuditTerms) -> Self:
        """From one victim's rows, with their predictions."""
        spec, images, eps = rows["victim"].iloc[0], int(rows["images"].iloc[0]), int(rows["eps"].max())
        is_targeted, is_largest = rows["target_name"].notna(), rows["eps"] == eps
        untargeted = {row["attack"]: row for _, row in rows[~is_targeted & is_largest].iterrows()}
        accuracy = {
            attack: 100 * int(row["adversarial_correct"]) / images for attack, row in untargeted.items()
        }
        hits = 100 * rows[is_targeted & is_largest].groupby("attack")["hit_target"].mean() / images
        worst = rows[~is_targeted & (rows["attack"] == WORST_CASE)].sort_values("eps")
        return cls(
            images,
            clean_accuracy=100 * terms.clean_correct[spec] / terms.held_out,
            noise_accuracy=accuracy[NOISE],
            worst_accuracy=accuracy[WORST_CASE],
            white_box_accuracy=accuracy.get("pgd"),
            targeted_success=float(hits[WORST_CASE]),
            noise_targeted_success=float(hits[WORST_NOISE]),
            passed=meets(terms.min_accuracy or 0, int(untargeted[WORST_CASE]["adversarial_correct"]), images),
            report=run.path / "report.html",
            victim=terms.names.get(spec, spec),
            eps=eps,
            held_out_images=terms.held_out,
            sample_clean_accuracy=100 * int(rows["clean_correct"].iloc[0]) / images,
            worst_noise_accuracy=accuracy[WORST_NOISE],
            beats_noise=beats_noise(untargeted[WORST_CASE], untargeted[WORST_NOISE]),
            worst_accuracy_by_eps={
                int(row.eps): 100 * int(row.adversarial_correct) / images for row in worst.itertuples()
            },
        )

    def __str__(self) -> str:
        rates = {
            f"Clean accuracy, on {self.held_out_images:,} images": self.clean_accuracy,
            f"Accuracy on the {self.images:,} that were attacked": self.sample_clean_accuracy,
            **{
                f"  under transfer attacks of {eps}/255": rate
                for eps, rate in self.worst_accuracy_by_eps.items()
            },
            f"  under as many tries of noise of {self.eps}/255": self.worst_noise_accuracy,
            f"  under a white-box attack of {self.eps}/255": self.white_box_accuracy,
            f"Targeted success at {self.eps}/255": self.targeted_success,
            "  under as many tries of noise": self.noise_targeted_success,
        }
        lines = [f"{name:<44}{decimal(rate):>5}%" for name, rate in rates.items() if rate is not None]
        if not self.beats_noise:
            lines.append("The transfer attacks are not clearly more harmful than noise.")
        caveat = "Resisting transfer attacks does not prove robustness."
        return "\n".join([self.victim, *lines, caveat])


def write_verdict(run: RunDir) -> list[Findings]:
    """Write `verdict.json` for a finished audit, and return each victim's findings."""
    table, terms = read_results(run.path, per_image=True), AuditTerms.read(run.journal)
    findings = [Findings.of(rows, run, terms) for _, rows in table.groupby("victim", sort=False)]
    each: list[dict[str, Any]] = [asdict(one) | {"report": one.report.name} for one in findings]
    verdict = {"format": 1, "passed": all(one.passed for one in findings), "min_accuracy": terms.min_accuracy}
    names = table["victim"].map(lambda spec: terms.names.get(spec, spec))
    comparisons = [asdict(one) | {"text": str(one)} for one in compare_victims(table, names)]
    # The weakest victim's figures stand at the top, where a script that audits one model looks for them.
    weakest = min(each, key=lambda one: (one["worst_accuracy"], sum(one["worst_accuracy_by_eps"].values())))
    write_json(run.verdict, weakest | verdict | {"victims": each, "comparisons": comparisons})
    return findings
