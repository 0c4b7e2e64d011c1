"""The plain answer that opens the report, and the threat model under which it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from blindside.records import WORST_CASE
from blindside.reporting.content import Entry, Label, Table, Value, decimal
from blindside.reporting.inputs import Audit
from blindside.reporting.intervals import meets
from blindside.reporting.naming import count
from blindside.reporting.rates import MEANINGS, TITLES, Estimate, Sample, applies, estimate, grouped, title
from blindside.reporting.runs import NOISE
from blindside.reporting.sections.pairs import difference
from blindside.reporting.study import Cell, Scene, Study, headline, strongest

CAVEAT = (
    "Resisting these attacks does not prove robustness: an attacker with a closer surrogate, with queries or "
    "with the weights can do better."
)


@dataclass(frozen=True)
class Finding:
    """How one victim fared against untargeted attacks, or against targeted ones."""

    scene: Scene
    attack: Cell
    rivals: list[Cell]

    @property
    def rate(self) -> str:
        return self.attack.lead_rate

    @property
    def result(self) -> Estimate:
        return self.attack.estimate(self.rate)

    @property
    def clean(self) -> Estimate | None:
        return self.attack.estimate("clean_accuracy") if self.scene.labelled else None

    @property
    def control(self) -> Cell | None:
        return next((cell for cell in self.rivals if cell.kind == NOISE), None)

    @property
    def noise(self) -> Estimate | None:
        """On the attack's own targets."""
        pooled = self.control.rows if self.control else []
        rows = [row for row in pooled if row.target is None or row.target_name in self.attack.targets]
        return estimate([Sample(rows, self.rate)]) if rows else None

    @property
    def like_noise(self) -> bool:
        return self.control is not None and difference(self.attack, self.control).low <= 0

    @property
    def white_box(self) -> Cell | None:
        known = (cell for cell in self.rivals if cell.white_box and cell.kind != NOISE)
        return max(known, key=lambda cell: cell.success, default=None)


@dataclass(frozen=True)
class Check:
    """The user's threshold, and whether the worst case met it."""

    passed: bool
    text: str


@dataclass
class Verdict:
    headline: str
    lines: list[str] = field(default_factory=list)
    tiles: list[tuple[Label, Value, bool]] = field(default_factory=list)  # the flag marks the main one
    tables: list[Table] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    threat_model: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verdict(study: Study) -> Verdict:
    findings = [
        Finding(scene, attack, shown)
        for scene in study.scenes
        for cells in scene.goals().values()
        for shown in map(headline, scene.by_victim(cells).values())
        if (attack := strongest(shown))
    ]
    leading = [finding for finding in findings if finding.attack.kind == WORST_CASE] or findings
    if not findings:
        found = Verdict("No black-box attack was scored, so these runs say nothing about transfer.")
    elif len({(one.scene, one.attack.victim) for one in leading}) == 1:
        found = _single(leading)
    else:
        found = _several(leading)
    if len({(one.scene, one.attack.victim) for one in findings}) > 1:
        found.tables = [_table(study, own) for own in grouped(findings, lambda one: one.rate).values()]
    audits = study.inputs.audits
    found.checks = [check for audit in audits for check in _checks(audit, findings, study)]
    threat_model = [line for audit in audits for line in audit.threat_model] or _threat_model(study)
    found.threat_model = list(dict.fromkeys(threat_model))
    if not any("prove" in line and "robust" in line for line in threat_model):
        found.threat_model.append(CAVEAT)
    found.notes = list(
        dict.fromkeys([*(line for audit in audits for line in audit.notes), *_cautions(findings)])
    )
    return found


def _headline(finding: Finding) -> str:
    cell, result, clean = finding.attack, finding.result, finding.clean
    victim, share = cell.victim, f"{decimal(result.value)}%"
    if cell.targeted:
        return f"A transfer attack makes {victim} give the attacker's chosen class on {share} of images."
    if clean is None:
        return f"A transfer attack changes the answer of {victim} on {share} of images."
    before = f"{decimal(clean.value)}%"
    if result.value >= clean.value:
        return f"No transfer attack that was tried lowers the accuracy of {victim}, which is {before}."
    subject = "Transfer attacks cut" if cell.kind == WORST_CASE else "A transfer attack cuts"
    return f"{subject} the accuracy of {victim} from {before} to {share}."


def _single(findings: list[Finding]) -> Verdict:
    first, *targeted = findings
    cell, result, clean = first.attack, first.result, first.clean
    worst, tried = cell.kind == WORST_CASE, sum(rival.is_transfer for rival in first.rivals)
    lines = [
        "Each image counts with its worst outcome over all black-box attacks."
        if worst
        else f"The attack is {cell.attack}" + f", the strongest of {tried}" * (tried > 1) + ".",
        f"No pixel changes by more than {cell.eps}/255.",
        f"Measured on {count(first.scene.images.count, 'image')}"
        + f" of {first.scene.name}" * (not worst)
        + ".",
    ]
    if first.like_noise:
        lines.append("On these images, the attack is not clearly stronger than random noise.")

    rate = TITLES[first.rate].lower().removeprefix("adversarial ")
    tiles = [
        (Label("accuracy on clean images"), clean, False),
        (Label(f"{rate} under random noise"), first.noise, False),
        (Label(f"{rate} under transfer attack", "worst case" if worst else cell.attack), result, True),
    ]
    if known := first.white_box:
        tiles.append(
            (Label(f"{rate} under white-box attack", known.attack), known.estimate(first.rate), False)
        )
    tiles += [(Label("targeted success", _aim(one, cell.eps)), one.result, False) for one in targeted]
    shown = [(label, Value(value), main) for label, value, main in tiles if value]
    return Verdict(_headline(first), lines, shown)


def _aim(finding: Finding, usual_eps: int) -> str:
    cell, noise = finding.attack, finding.noise
    words = "worst case" if cell.kind == WORST_CASE else cell.attack
    words += f" at {cell.eps}/255" * (cell.eps != usual_eps) + f", {count(len(cell.targets), 'target')}"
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
    return Verdict(f"The strongest transfer attack on each victim {effect[rate]}.", [doubt] * (weak > 0))


def _table(study: Study, findings: list[Finding]) -> Table:
    rate = findings[0].rate
    labelled = any(applies("clean_accuracy", one.attack.rows[0]) for one in findings)
    rows: list[list[Entry]] = []
    for one in findings:
        cell = one.attack
        setting = f"{cell.eps}/255" + f", {count(len(cell.targets), 'target')}" * cell.targeted
        victim = Label(cell.victim, one.scene.name if study.scenes[1:] else "")
        clean = [Value(one.clean)] * labelled
        rows.append([victim, Value(one.result), Value(one.noise), *clean, Label(cell.attack, setting)])
    header = ["Victim", "Under attack", "Under noise", *["Clean accuracy"] * labelled, "Attack"]
    return Table(
        f"verdict {rate}",
        f"{title(rate)} under the strongest black-box attack",
        header,
        rows,
        [MEANINGS[rate]],
    )


def _checks(audit: Audit, findings: list[Finding], study: Study) -> Iterator[Check]:
    if (floor := audit.min_accuracy) is None:
        return
    # Found through identities, as a cell keeps only one copy of rows that several folders hold.
    own = {study.identities[row] for row in audit.run.rows if row["attack"] == WORST_CASE}
    for one in findings:
        if one.attack.identity in own and one.rate == "adversarial_accuracy":
            result = one.result
            images = one.scene.images.count
            passed = meets(floor, round(result.value * images / 100), images)
            text = f"The worst-case accuracy of {one.attack.victim}, {result.value:.4g}%, "
            short = "is below" if result.value < floor else "is measured on too few images to meet"
            text += f"{'meets' if passed else short} the required {floor:g}%."
            if result.low is not None and result.high is not None and result.low < floor < result.high:
                text += " The threshold lies inside the 95% interval, so other images could reverse this."
            yield Check(passed, text)


def _threat_model(study: Study) -> list[str]:
    budgets = sorted({cell.eps for scene in study.scenes for cell in scene.cells})
    lines = [
        "A black-box attack is crafted on other models. It never queries the victim or sees its weights."
    ]
    if budgets:
        limit = f"{budgets[-1]}/255" + f", or as little as {budgets[0]}/255 where stated" * (len(budgets) > 1)
        lines.append(
            f"It may change every pixel by up to {limit}. The 8-bit image reaches the victim digitally."
        )
    return lines


def _cautions(findings: list[Finding]) -> Iterator[str]:
    """What would make the headline figures mean less than they seem to."""
    for one in findings:
        cells = [cell for cell in one.rivals if cell.is_transfer]
        rows = [
            row for cell in (cells if one.attack.kind == WORST_CASE else [one.attack]) for row in cell.rows
        ]
        victim = one.attack.victim
        if any(row["protocol"] in ("same-images", "mixed") for row in rows):
            yield "Some attacks were fitted to the scored images, and may do less well on new ones."
        if any(row["shared_training_images"] not in ("", "0") for row in rows):
            yield f"The attacker had some of the training images of {victim}."
        if any(row["seen_by_victim"] not in ("", "0") for row in rows):
            yield f"{victim} was trained on some of the scored images."
        if any(row["generator"] and not row["surrogate"] for row in rows):
            yield f"A generator's surrogate is unknown, so its result on {victim} may be white-box."
        if one.attack.kind != WORST_CASE and cells[1:]:
            yield "The strongest attack is picked on the images that score it, which slightly favours it."
