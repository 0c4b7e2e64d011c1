"""Where the numbers come from: splits, weights, settings, seeds, versions and hardware."""

from collections.abc import Iterable

from blindside.records import WORST_CASE
from blindside.reporting.content import Entry, Section, Table
from blindside.reporting.rates import grouped
from blindside.reporting.runs import NOISE
from blindside.reporting.sections.cost import duration
from blindside.reporting.study import Study

UNKNOWN = "not recorded"


def section(study: Study) -> Section:
    tables = [_splits(study), _weights(study), _attacks(study), _runs(study), _versions(study)]
    for table in tables:
        table.folded = True
    text = "Only runs with the same images, victim and attack settings are pooled, as seeds of one another."
    return Section("Provenance", text, tables=[table for table in tables if table.rows])


def _splits(study: Study) -> Table:
    rows: list[list[Entry]] = [
        [
            scene.name,
            scene.images.fingerprint,
            scene.images.count,
            f"{scene.images.size} px",
            scene.images.framing,
        ]
        for scene in study.scenes
    ]
    return Table("splits", "Splits", ["Split", "Fingerprint", "Images", "Size", "Framing"], rows)


def _weights(study: Study) -> Table:
    models: dict[tuple[str, ...], None] = {}
    for cell in (cell for scene in study.scenes for cell in scene.cells):
        for row in cell.rows:
            models[cell.victim, "victim", row["victim"], row["normalization"], row["victim_hash"]] = None
            for role in ("surrogate", "generator"):
                members = zip(row[role].split(" + "), row[f"{role}_hash"].split(" + "), strict=False)
                models |= {
                    (study.short(spec), role, spec, "", digest): None for spec, digest in members if spec
                }
    rows: list[list[Entry]] = [
        list(model) for model in sorted(models, key=lambda model: model[1], reverse=True)
    ]
    return Table("weights", "Weights", ["Name", "Role", "SPEC", "Normalisation", "SHA-256"], rows)


def _attacks(study: Study) -> Table:
    rows: list[list[Entry]] = []
    for scene in study.scenes:
        attacks = (cell for cell in scene.cells if cell.kind not in (NOISE, WORST_CASE))
        for attack, cells in grouped(attacks, lambda cell: cell.attack).items():
            measured = [row for cell in cells for row in cell.rows]
            settings = (f"{name}={value}" for name, value in cells[0].identity.attack.settings if value)
            seeds, runs = _listed(row["seed"] for row in measured), _listed(row.run.name for row in measured)
            rows.append([attack, scene.name, seeds, runs, _listed(settings)])
    return Table("attack settings", "Attack settings", ["Attack", "Split", "Seeds", "Runs", "Settings"], rows)


def _runs(study: Study) -> Table:
    rows: list[list[Entry]] = [
        [
            run.name,
            "results" if run.rows else "fit",
            _listed(row["seed"] for row in run.rows) or str(run.config["seed"]).replace("None", UNKNOWN),
            UNKNOWN if run.facts.seconds is None else duration(run.facts.seconds),
            run.facts.hardware or UNKNOWN,
            run.facts.weights_hash[:12],
        ]
        for run in study.inputs.runs.values()
    ]
    return Table(
        "runs", "Runs and hardware", ["Run", "Holds", "Seed", "Time", "Hardware", "Weights made"], rows
    )


def _versions(study: Study) -> Table:
    runs = list(study.inputs.runs.values())
    stacks = grouped(runs, lambda run: _listed(map(" ".join, sorted(run.facts.versions.items()))))
    rows: list[list[Entry]] = [
        ["all" if own == runs else _listed(run.name for run in own), stack or UNKNOWN]
        for stack, own in stacks.items()
    ]
    return Table("versions", "Versions", ["Runs", "Libraries"], rows)


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(texts))
