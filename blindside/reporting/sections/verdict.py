"""The plain answer that opens the report, and the threat model under which it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from blindside.reporting.content import Entry, Label, Table, Value, decimal
from blindside.reporting.inputs import AuditTerms
from blindside.reporting.intervals import meets
from blindside.reporting.naming import count
from blindside.reporting.rates import (
    MEANINGS,
    TITLES,
    Estimate,
    estimate,
    grouped,
    mean_rate,
    target_of,
    title,
)
from blindside.reporting.sections.pairs import difference
from blindside.reporting.study import ImageSet, Result, Study, headline, strongest
from blindside.runs.results import NOISE, WORST_CASE

CAVEAT = (
    "Resisting these attacks does not prove robustness: an attacker with a closer surrogate, with queries or "
    "with the weights can do better."
)


@dataclass(frozen=True)
class Finding:
    """How one victim fared against untargeted attacks, or against targeted ones."""

    images: ImageSet
    attack: Result
    rivals: list[Result]

    @property
    def rate(self) -> str:
        return self.attack.lead_rate

    @property
    def attacked(self) -> Estimate:
        return self.attack.estimate(self.rate)

    @property
    def clean(self) -> Estimate | None:
        return self.attack.estimate("clean_accuracy") if self.attack.labelled else None

    @property
    def control(self) -> Result | None:
        return next((result for result in self.rivals if result.kind == NOISE), None)

    @property
    def noise(self) -> Estimate | None:
        """On the attack's own targets."""
        pooled = self.control.rows if self.control else []
        rows = [row for row in pooled if row["target"] is None or target_of(row) in self.attack.targets]
        return estimate([mean_rate(rows, self.rate)]) if rows else None

    @property
    def like_noise(self) -> bool:
        return self.control is not None and difference(self.attack, self.control).low <= 0

    @property
    def white_box(self) -> Result | None:
        known = (result for result in self.rivals if result.white_box and result.kind != NOISE)
        return max(known, key=lambda result: result.success, default=None)


@dataclass(frozen=True)
class ThresholdCheck:
    """The user's threshold, and whether the worst case met it."""

    passed: bool
    text: str


@dataclass
class Verdict:
    headline: str
    lines: list[str] = field(default_factory=list)
    tiles: list[tuple[Label, Value, bool]] = field(default_factory=list)  # the flag marks the main one
    tables: list[Table] = field(default_factory=list)
    checks: list[ThresholdCheck] = field(default_factory=list)
    threat_model: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verdict(study: Study) -> Verdict:
    findings = [
        Finding(images, attack, shown)
        for images in study.image_sets
        for results in images.goals().values()
        for shown in map(headline, images.by_victim(results).values())
        if (attack := strongest(shown))
    ]
    leading = [finding for finding in findings if finding.attack.kind == WORST_CASE] or findings
    if not findings:
        found = Verdict("No black-box attack was scored, so these runs say nothing about transfer.")
    elif len({(one.images, one.attack.victim) for one in leading}) == 1:
        found = _single(leading)
    else:
        found = _several(leading)
    if len({(one.images, one.attack.victim) for one in findings}) > 1:
        found.tables = [_table(study, own) for own in grouped(findings, lambda one: one.rate).values()]
    audits = study.inputs.audits
    found.checks = [check for audit in audits for check in _checks(audit, findings)]
    threat_model = [line for audit in audits for line in audit.threat_model] or _threat_model(study)
    found.threat_model = list(dict.fromkeys(threat_model))
    if not any("prove" in line and "robust" in line for line in threat_model):
        found.threat_model.append(CAVEAT)
    found.notes = list(
        dict.fromkeys([*(line for audit in audits for line in audit.notes), *_cautions(findings)])
    )
    return found


def _headline(finding: Finding) -> str:
    result, attacked, clean = finding.attack, finding.attacked, finding.clean
    victim, share = result.victim, f"{decimal(attacked.value)}%"
    if result.targeted:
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
    result, attacked, clean = first.attack, first.attacked, first.clean
    worst, tried = result.kind == WORST_CASE, sum(rival.is_transfer for rival in first.rivals)
    measured = f"Measured on {count(first.images.first['images'], 'image')}"
    if worst:
        opening = "Each image counts with its worst outcome over all black-box attacks"
    else:
        opening = f"The attack is {result.attack}"
        opening += f", the strongest of {tried}" if tried > 1 else ""
        measured += f" of {first.images.name}"
    lines = [f"{opening}.", f"No pixel changes by more than {result.eps}/255.", f"{measured}."]
    if first.like_noise:
        lines.append("On these images, the attack is not clearly stronger than random noise.")

    rate = TITLES[first.rate].lower().removeprefix("adversarial ")
    tiles = [
        (Label("accuracy on clean images"), clean, False),
        (Label(f"{rate} under random noise"), first.noise, False),
        (Label(f"{rate} under transfer attack", "worst case" if worst else result.attack), attacked, True),
    ]
    if known := first.white_box:
        tiles.append(
            (Label(f"{rate} under white-box attack", known.attack), known.estimate(first.rate), False)
        )
    tiles += [(Label("targeted success", _aim(one, result.eps)), one.attacked, False) for one in targeted]
    shown = [(label, Value(value), main) for label, value, main in tiles if value]
    return Verdict(_headline(first), lines, shown)


def _aim(finding: Finding, usual_eps: int) -> str:
    result, noise = finding.attack, finding.noise
    words = "worst case" if result.kind == WORST_CASE else result.attack
    if result.eps != usual_eps:
        words += f" at {result.eps}/255"
    words += f", {count(len(result.targets), 'target')}"
    return f"{words}; noise gets {decimal(noise.value)}%" if noise else words


def _several(findings: list[Finding]) -> Verdict:
    rate = min((one.attack.success_rate for one in findings), key=list(TITLES).index)
    findings = [one for one in findings if one.attack.success_rate == rate]
    values = [one.attack.success for one in findings]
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
    return Verdict(f"The strongest transfer attack on each victim {effect[rate]}.", [doubt] if weak else [])


def _table(study: Study, findings: list[Finding]) -> Table:
    rate = findings[0].rate
    rows: list[list[Entry]] = []
    for one in findings:
        result, setting = one.attack, f"{one.attack.eps}/255"
        if result.targeted:
            setting += f", {count(len(result.targets), 'target')}"
        victim = Label(result.victim, one.images.name if len(study.image_sets) > 1 else "")
        clean = Value(one.clean) if one.clean else None
        rows.append([victim, Value(one.attacked), Value(one.noise), clean, Label(result.attack, setting)])
    header = ["Victim", "Under attack", "Under noise", "Clean accuracy", "Attack"]
    words = f"{title(rate)} under the strongest black-box attack"
    return Table(f"verdict {rate}", words, header, rows, [MEANINGS[rate]]).without_empty_columns()


def _checks(audit: AuditTerms, findings: list[Finding]) -> Iterator[ThresholdCheck]:
    if (floor := audit.min_accuracy) is None:
        return
    for one in findings:
        is_own = any(row["run"] is audit.run for row in one.attack.copies)
        if not is_own or one.attack.kind != WORST_CASE or one.rate != "adversarial_accuracy":
            continue
        accuracy, images = one.attacked, one.images.first["images"]
        passed = meets(floor, round(accuracy.value * images / 100), images)
        figure = decimal(accuracy.value)
        if (float(figure) < floor) != (accuracy.value < floor):  # rounding would contradict the words
            figure = f"{accuracy.value:.4f}"
        short = "is below" if accuracy.value < floor else "is measured on too few images to meet"
        text = f"The worst-case accuracy of {one.attack.victim}, {figure}%, "
        text += f"{'meets' if passed else short} the required {floor:g}%."
        if accuracy.low is not None and accuracy.high is not None and accuracy.low < floor < accuracy.high:
            text += " The threshold lies inside the 95% interval, so other images could reverse this."
        yield ThresholdCheck(passed, text)


def _threat_model(study: Study) -> list[str]:
    budgets = sorted({result.eps for images in study.image_sets for result in images.results})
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


def _cautions(findings: list[Finding]) -> Iterator[str]:
    """What would make the headline figures mean less than they seem to."""
    for one in findings:
        results = [result for result in one.rivals if result.is_transfer]
        counted = results if one.attack.kind == WORST_CASE else [one.attack]
        rows = [row for result in counted for row in result.rows]
        victim = one.attack.victim
        if any(row["protocol"] in ("same-images", "mixed") for row in rows):
            yield "Some attacks were fitted to the scored images, and may do less well on new ones."
        if any(row["shared_training_images"] for row in rows):
            yield f"The attacker had some of the training images of {victim}."
        if any(row["seen_by_victim"] for row in rows):
            yield f"{victim} was trained on some of the scored images."
        if any(row["generator"] and not row["surrogate"] for row in rows):
            yield f"A generator's surrogate is unknown, so its result on {victim} may be white-box."
        if one.attack.kind != WORST_CASE and len(results) > 1:
            yield "The strongest attack is picked on the images that score it, which slightly favours it."
