"""The plain answer that opens the report, and the threat model under which it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from blindside.reporting.content import Entry, Figure, Gallery, Label, Table, Value, decimal
from blindside.reporting.intervals import meets
from blindside.reporting.naming import count, count_targets
from blindside.reporting.rates import MEANINGS, TITLES, Estimate, estimate, title
from blindside.reporting.sections.pairs import difference
from blindside.reporting.study import Study, by_goal, by_victim, headline, strongest
from blindside.runs.results import NOISE, WORST_CASE, WORST_NOISE

CAVEAT = (
    "Resisting these attacks does not prove robustness: an attacker with a closer surrogate, with queries or "
    "with the weights can do better."
)


@dataclass(frozen=True)
class Finding:
    """How one victim fared against untargeted attacks, or against targeted ones.

    Attributes:
        result: That of the strongest attack, which was picked from `rivals`.
        spec: The victim's SPEC.
        attacked: Its leading rate.
        noise: The same rate under noise, on the attack's own targets. A worst case meets as many tries.
        like_noise: Whether the attack is not clearly stronger than noise.
    """

    result: pd.Series
    rivals: pd.DataFrame
    spec: str
    attacked: Estimate
    noise: Estimate | None = None
    like_noise: bool = False


@dataclass(frozen=True)
class ThresholdCheck:
    """The user's threshold, and whether the worst case met it."""

    passed: bool
    text: str


@dataclass
class Verdict:
    """The page's opening. Only an audit has the fields from `remarks` on."""

    headline: str
    lines: list[str] = field(default_factory=list)
    tiles: list[tuple[Label, Value, bool]] = field(default_factory=list)  # the flag marks the main one
    tables: list[Table] = field(default_factory=list)
    checks: list[ThresholdCheck] = field(default_factory=list)
    threat_model: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    subject: str = "Blindside transfer-attack report"
    remarks: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    failures: Gallery | None = None
    advice: list[str] = field(default_factory=list)


def verdict(study: Study) -> Verdict:
    findings = list(_findings(study))
    leading = [one for one in findings if one.result.kind == WORST_CASE] or findings
    if not findings:
        found = Verdict("No black-box attack was scored, so these runs say nothing about transfer.")
    elif _victims(leading) == 1:
        found = _single(leading)
    else:
        found = _several(leading)
    if _victims(findings) > 1:
        rates = dict.fromkeys(one.result.lead_rate for one in findings)
        found.tables = [_table(study, findings, rate) for rate in rates]
    found.findings = findings
    found.checks = list(_checks(study, findings))
    audits = {run.name: run.audit for run in study.runs.values() if run.files.journal.is_file()}
    threat_model = _merged({name: one.threat_model for name, one in audits.items()}) or _threat_model(study)
    found.threat_model = threat_model
    if not any("prove" in line and "robust" in line for line in threat_model):
        found.threat_model.append(CAVEAT)
    notes = _merged({name: one.notes for name, one in audits.items()})
    found.notes = list(dict.fromkeys([*notes, *_cautions(study, findings)]))
    return found


def _merged(audits: dict[str, list[str]]) -> list[str]:
    """Several audits' lines. One that does not hold for all of them begins with the folders that it is of."""
    merged = []
    for line in dict.fromkeys(line for lines in audits.values() for line in lines):
        names = [name for name, lines in audits.items() if line in lines]
        merged.append(line if len(names) == len(audits) else f"{', '.join(names)}: {line}")
    return merged


def _findings(study: Study) -> Iterator[Finding]:
    for results in study.image_sets.values():
        for _, aimed in by_goal(results):
            for rivals in map(headline, by_victim(aimed).values()):
                if (result := strongest(rivals)) is not None:
                    yield _finding(study, result, rivals)


def _finding(study: Study, result: pd.Series, rivals: pd.DataFrame) -> Finding:
    attacked, spec = result[result.lead_rate], study.rows_of(result)["victim"].iloc[0]
    has_equal_tries = result.kind == WORST_CASE and (rivals["kind"] == WORST_NOISE).any()
    control = rivals[rivals["kind"] == (WORST_NOISE if has_equal_tries else NOISE)]
    if control.empty:
        return Finding(result, rivals, spec, attacked)
    rows = study.rows_of(control)
    rows = rows[rows["aim"].isin(["", *result.targets])]
    noise = None if rows.empty else estimate(rows, result.lead_rate)
    like_noise = difference(result, control.iloc[0], study.scores).low <= 0
    return Finding(result, rivals, spec, attacked, noise, like_noise)


def _victims(findings: list[Finding]) -> int:
    """A victim counts once for each set of images."""
    return len({(one.result.split, one.result.victim) for one in findings})


def _headline(finding: Finding) -> str:
    result, attacked, clean = finding.result, finding.attacked, finding.result.clean_accuracy
    victim, share = result.victim, f"{decimal(attacked.value)}%"
    if result.targets:
        return f"A transfer attack makes {victim} give the attacker's chosen class on {share} of images."
    if clean is None:
        return f"A transfer attack changes the answer of {victim} on {share} of images."
    before = f"{decimal(clean.value)}%"
    if attacked.value >= clean.value:
        return f"No transfer attack that was tried lowers the accuracy of {victim}, which is {before}."
    subject = "Transfer attacks cut" if result.kind == WORST_CASE else "A transfer attack cuts"
    return f"{subject} the accuracy of {victim} from {before} to {share}."


def _single(findings: list[Finding]) -> Verdict:
    first, *targeted = findings
    result, rivals = first.result, first.rivals
    worst, tried = result.kind == WORST_CASE, rivals["is_transfer"].sum()
    measured = f"Measured on {count(result.images, 'image')}"
    if worst:
        opening = "Each image counts with its worst outcome over all black-box attacks"
    else:
        opening = f"The attack is {result.attack}"
        opening += f", the strongest of {tried}" if tried > 1 else ""
        measured += f" of {result.split}"
    lines = [f"{opening}.", f"No pixel changes by more than {result.eps}/255.", f"{measured}."]
    if first.like_noise:
        lines.append("On these images, the attack is not clearly stronger than random noise.")

    rate = TITLES[result.lead_rate].lower().removeprefix("adversarial ")
    attack = "worst case" if worst else result.attack
    tiles = [
        (Label("accuracy on clean images"), result.clean_accuracy, False),
        (Label(f"{rate} under random noise"), first.noise, False),
        (Label(f"{rate} under transfer attack", attack), first.attacked, True),
    ]
    white_boxes = rivals[rivals["white_box"] & (rivals["kind"] != NOISE)]
    for _, known in white_boxes.nlargest(1, "success").iterrows():
        tiles.append((Label(f"{rate} under white-box attack", known.attack), known[result.lead_rate], False))
    tiles += [(Label("targeted success", _aim(one, result.eps)), one.attacked, False) for one in targeted]
    shown = [(label, Value(value), main) for label, value, main in tiles if value]
    return Verdict(_headline(first), lines, shown)


def _aim(finding: Finding, usual_eps: int) -> str:
    result, noise = finding.result, finding.noise
    words = "worst case" if result.kind == WORST_CASE else result.attack
    if result.eps != usual_eps:
        words += f" at {result.eps}/255"
    words += f", {count_targets(result.targets)}"
    return f"{words}; noise gets {decimal(noise.value)}%" if noise else words


def _several(findings: list[Finding]) -> Verdict:
    rate = min((one.result.success_rate for one in findings), key=list(TITLES).index)
    findings = [one for one in findings if one.result.success_rate == rate]
    values = [one.result.success for one in findings]
    low, high = decimal(min(values)), decimal(max(values))
    span = low if low == high else f"{low} to {high}"
    effect = {
        "accuracy_drop": f"costs it {span} points of accuracy",
        "fooling_rate": f"changes {span}% of its answers",
        "targeted_success": f"gets the attacker's chosen class on {span}% of images",
    }
    weak = sum(one.like_noise for one in findings)
    cases = f"In {weak} of {len(findings)} cases" if weak < len(findings) else "On these images"
    doubt = f"{cases}, it is not clearly stronger than random noise."
    is_worst_case = findings[0].result.kind == WORST_CASE
    subject = "The worst case over transfer attacks" if is_worst_case else "The strongest transfer attack"
    return Verdict(f"{subject} on each victim {effect[rate]}.", [doubt] if weak else [])


def _table(study: Study, findings: list[Finding], rate: str) -> Table:
    findings = [one for one in findings if one.result.lead_rate == rate]
    lines: list[dict[str, Entry]] = []
    for one in findings:
        result, setting = one.result, f"{one.result.eps}/255"
        if result.targets:
            setting += f", {count_targets(result.targets)}"
        lines.append(
            {
                "Victim": Label(result.victim, result.split if len(study.image_sets) > 1 else ""),
                "Under attack": Value(one.attacked),
                "Under noise": Value(one.noise),
                "Clean accuracy": Value(result.clean_accuracy) if result.clean_accuracy else None,
                "Attack": Label(result.attack, setting),
            }
        )
    words = f"{title(rate)} under the strongest black-box attack"
    if any(one.result.kind == WORST_CASE for one in findings):
        words += ", or an audit's worst case"
    return Table.of(f"verdict {rate}", words, lines, [MEANINGS[rate]])


def _checks(study: Study, findings: list[Finding]) -> Iterator[ThresholdCheck]:
    """Each audit's threshold, on its own untargeted worst case."""
    for one in findings:
        if one.result.kind == WORST_CASE and one.result.lead_rate == "adversarial_accuracy":
            for run in study.copies.loc[[one.result.number], "run"].unique():
                if run.audit.min_accuracy is not None:
                    yield _check(one, run.audit.min_accuracy)


def _check(finding: Finding, floor: float) -> ThresholdCheck:
    accuracy, images = finding.attacked, finding.result.images
    passed = meets(floor, round(accuracy.value * images / 100), images)
    figure = decimal(accuracy.value)
    if (float(figure) < floor) != (accuracy.value < floor):  # rounding would contradict the words
        figure = f"{accuracy.value:.4f}"
    short = "is below" if accuracy.value < floor else "is measured on too few images to meet"
    text = f"The worst-case accuracy of {finding.result.victim}, {figure}%, "
    text += f"{'meets' if passed else short} the required {floor:g}%."
    if accuracy.low is not None and accuracy.high is not None and accuracy.low < floor < accuracy.high:
        text += " The threshold lies inside the 95% interval, so other images could reverse this."
    return ThresholdCheck(passed, text)


def _threat_model(study: Study) -> list[str]:
    budgets = sorted(set(study.rows["eps"]))
    lines = [
        "A black-box attack is crafted on other models. It never queries the victim or sees its weights."
    ]
    if budgets:
        limit = f"{budgets[-1]}/255"
        if len(budgets) > 1:
            limit += f", or as little as {budgets[0]}/255 where stated"
        lines.append(
            f"It may change every pixel by up to {limit}. The 8-bit image reaches the victim digitally."
        )
    return lines


def _cautions(study: Study, findings: list[Finding]) -> Iterator[str]:
    """What would make the headline figures mean less than they seem to."""
    for one in findings:
        victim, worst = one.result.victim, one.result.kind == WORST_CASE
        attacks = one.rivals[one.rivals["is_transfer"]]
        rows = study.rows_of(attacks if worst else one.result)
        if rows["protocol"].isin(["same-images", "mixed"]).any():
            yield "Some attacks were fitted to the scored images, and may do less well on new ones."
        if rows["shared_training_images"].dropna().any():
            yield f"The attacker had some of the training images of {victim}."
        if rows["seen_by_victim"].dropna().any():
            yield f"{victim} was trained on some of the scored images."
        if ((rows["generator"] != "") & (rows["surrogate"] == "")).any():
            yield f"A generator's surrogate is unknown, so its result on {victim} may be white-box."
        is_audit = worst and (one.rivals["kind"] == WORST_NOISE).any()
        if is_audit and (one.rivals["success"][one.rivals["white_box"]] < one.result.success).any():
            yield (
                f"The white-box attack harms {victim} less than transfer attacks do. The model may hide its "
                "gradients, which is no defence."
            )
        if not worst and len(attacks) > 1:
            yield "The strongest attack is picked on the images that score it, which slightly favours it."
