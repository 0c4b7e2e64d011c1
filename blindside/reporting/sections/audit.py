"""What an audit's page adds to the verdict, for a reader who knows no attacks: terms, pictures and advice."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from blindside.reporting.charts import COLOURS, GREY, RED, Chart, Series
from blindside.reporting.content import Example, Figure, Gallery, Label, Value, decimal
from blindside.reporting.intervals import interval
from blindside.reporting.naming import count
from blindside.reporting.rates import Estimate
from blindside.reporting.robustness import compare_victims
from blindside.reporting.run_info import RunInfo, reading
from blindside.reporting.sections.gallery import example
from blindside.reporting.sections.verdict import Finding, Verdict
from blindside.reporting.study import Study, by_victim
from blindside.runs.gallery import read_failures
from blindside.runs.results import WORST_CASE, WORST_NOISE

ENOUGH_IMAGES = 400  # for an interval of 5 points either way
UNNAMED = "the model"


def explain(found: Verdict, study: Study) -> None:
    """Rewrite the opening if the study's results are those of one audit, which is then its subject."""
    runs = study.copies["run"].unique()
    if len(runs) != 1 or not runs[0].audit.clean_correct:
        return
    (run,), (results,) = runs, study.image_sets.values()
    untargeted = [one for one in found.findings if not one.result.targets]
    found.subject = f"Robustness audit of {_listed([one.result.victim for one in untargeted])}"
    if len(untargeted) == 1:
        found.headline = _headline(untargeted[0], run)
        found.tiles = list(_tiles(found.findings, run))
    else:
        comparisons = list(compare_victims(study.rows, study.rows["victim_name"]))
        found.headline = _ranking(
            [one.result.victim for one in untargeted], [(one.more_robust, one.second) for one in comparisons]
        )
        found.remarks = [
            *(_headline(one, run, one.result.victim) for one in untargeted),
            *map(str, comparisons),
        ]
    found.lines = _terms(untargeted, run)
    found.figures = [_accuracy_chart(results[results["goal"] == "untargeted"])]
    found.failures = _failures(study, run)
    found.advice = list(_advice(untargeted, run))


def _clean(finding: Finding, run: RunInfo) -> Estimate:
    """On every held-out image, and not only on the attacked ones."""
    terms = run.audit
    scores = np.where(np.arange(terms.held_out) < terms.clean_correct[finding.spec], 100.0, 0.0)
    return Estimate(float(scores.mean()), *interval(scores, (0, 100)))


def _headline(finding: Finding, run: RunInfo, name: str = "") -> str:
    assert finding.noise is not None
    name = name or run.audit.names.get(finding.spec, UNNAMED)
    clean, attacked, noise = (
        f"{decimal(one.value)}%" for one in (finding.result.clean_accuracy, finding.attacked, finding.noise)
    )
    if finding.like_noise:
        return (
            f"Transfer attacks do not clearly harm {name} more than random noise does: "
            f"its accuracy is {attacked} under them, and {noise} under noise."
        )
    harm = f"Transfer attacks cut the accuracy of {name} from {clean} to {attacked}."
    return f"{harm} Random noise leaves {noise}."


def _ranking(names: list[str], wins: list[tuple[str | None, str]]) -> str:
    for name in names:
        if all((name, other) in wins for other in names if other != name):
            if len(names) == 2:
                return f"{name} is more robust to transfer attacks than {wins[0][1]}."
            return f"{name} is the most robust of {len(names)} models to transfer attacks."
    if len(names) == 2:
        return "Neither model is clearly the more robust to transfer attacks."
    return f"None of the {len(names)} models is clearly the most robust to transfer attacks."


def _terms(findings: list[Finding], run: RunInfo) -> list[str]:
    result = findings[0].result
    lines = [
        "A transfer attack alters an image slightly, so that a model gets it wrong. It is made on other "
        "models, and never sees the one that it attacks.",
        f"Its budget is the most that a pixel may change: here {result.eps} of 255 levels, "
        f"written {result.eps}/255.",
        "An image counts as lost if any of the attacks fools the model, which is the worst case. "
        "Random noise gets the same budget and as many tries.",
        f"The audit attacked {count(result.images, 'image')}",
    ]
    if run.audit.minutes:
        lines[-1] += f", a number that it chose for a run of {run.audit.minutes:g} min"
    clean = _listed([f"{decimal(_clean(one, run).value)}%" for one in findings])
    lines[-1] += f". On all {run.audit.held_out:,} labelled images, the clean accuracy is {clean}."
    return lines


def _tiles(findings: list[Finding], run: RunInfo) -> Iterator[tuple[Label, Value, bool]]:
    first, *targeted = findings
    everything = f"all {count(run.audit.held_out, 'image')}"
    yield Label("accuracy on clean images", everything), Value(_clean(first, run)), False
    yield Label("accuracy under random noise", "worst case"), Value(first.noise), False
    yield Label("accuracy under transfer attacks", "worst case"), Value(first.attacked), True
    for accuracy in first.rivals["adversarial_accuracy"][first.rivals["white_box"]]:
        yield Label("accuracy under white-box attack", "the attacker has the model"), Value(accuracy), False
    for one in targeted:
        assert one.noise is not None
        remark = f"the model gives a class that the attacker chose; noise gets {decimal(one.noise.value)}%"
        yield Label("targeted success", remark), Value(one.attacked), False


def _accuracy_chart(results: pd.DataFrame) -> Figure:
    series, victims = [], by_victim(results)
    for number, (victim, own) in enumerate(victims.items()):
        clean = {0: own["clean_accuracy"].iloc[0]}
        attacked, noise = (
            clean | own[own["kind"] == kind].set_index("eps")["adversarial_accuracy"].to_dict()
            for kind in (WORST_CASE, WORST_NOISE)
        )
        if len(victims) == 1:
            series += [Series("transfer attacks", attacked, RED), Series("random noise", noise, GREY)]
        else:
            series.append(Series(victim, attacked, COLOURS[number % len(COLOURS)]))
            series.append(Series(f"{victim}, noise", noise, quoted=True))
    caption = "On the attacked images, in the worst case. Thin lines are 95% intervals."
    chart = Chart("accuracy by budget", "Accuracy against the budget", caption)
    return chart.lines(series, "Budget: the most that a pixel may change (levels of 255)", "Accuracy (%)")


def _failures(study: Study, run: RunInfo) -> Gallery | None:
    examples: list[Example] = []
    rows = study.copies
    with reading(run.files.failures):
        for failure in read_failures(run.files):
            row = rows[rows["line"] == failure.row].iloc[0]
            alike = rows[(rows[["method", "eps", "aim"]] == row[["method", "eps", "aim"]]).all(axis=1)]
            examples.append(example(alike, int(failure.position), failure.clean, failure.adversarial, set()))
    subject = "a model" if len(run.audit.clean_correct) > 1 else UNNAMED
    return Gallery(f"Images that fooled {subject}", examples) if examples else None


def _advice(findings: list[Finding], run: RunInfo) -> Iterator[str]:
    images, several = findings[0].result.images, len(findings) > 1
    subject = "a model" if several else UNNAMED
    if any(not one.like_noise for one in findings):
        yield (
            f"Assume that anyone who can submit images can make {subject} fail, with no access to it. "
            "Where a wrong answer does harm, do not let the model decide alone."
        )
        yield (
            "To harden it, train it on adversarial images. Then audit the old and the new model together, "
            "with a --victim for each, to see whether that helped and what it cost in clean accuracy."
        )
        yield "Look at the attacked images that fooled a model. They are in images/, beside this page."
    if any(one.like_noise for one in findings):
        yield (
            "Do not take a result near noise for safety. Try surrogates that are closer to the model with "
            "--imagenet, and remember that an attacker who has the weights can do far more."
        )
    if any(one.noise and one.noise.value < 0.75 * one.result.clean_accuracy.value for one in findings):
        yield f"Noise alone costs {subject} over a quarter of its accuracy, so train it on noisy images too."
    if images < min(ENOUGH_IMAGES, run.audit.held_out // 2):
        yield f"For narrower intervals, continue this audit with --images {ENOUGH_IMAGES}."
    if run.audit.min_accuracy is None:
        yield "To hold later versions to a floor in CI, add --min-accuracy, or read verdict.json."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
