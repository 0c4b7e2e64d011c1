"""Where the numbers come from: splits, weights, settings, seeds, versions and hardware."""

from collections.abc import Iterable

from blindside.reporting.content import Entry, Section, Table
from blindside.reporting.identity import attack_settings
from blindside.reporting.older_rows import STAND_IN
from blindside.reporting.rates import grouped
from blindside.reporting.run_info import RunInfo, members
from blindside.reporting.sections.cost import duration
from blindside.reporting.study import Study, by_attack
from blindside.runs.results import NOISE, WORST_CASE

UNKNOWN = "not recorded"


def section(study: Study) -> Section:
    tables = [_splits(study), _weights(study), _attacks(study), _runs(study), _versions(study)]
    for table in tables:
        table.folded = True
    text = "Only runs with the same images, victim and attack settings are pooled, as seeds of one another."
    return Section("Provenance", text, tables=[table for table in tables if table.rows])


def _splits(study: Study) -> Table:
    rows: list[list[Entry]] = []
    for images in study.image_sets:
        row = images.first
        content = UNKNOWN if row["pixels"].startswith(STAND_IN) else row["pixels"]
        size = f"{row['image_size']} px"
        rows.append([images.name, row["split_fingerprint"], content, row["images"], size, row["framing"]])
    return Table("splits", "Splits", ["Split", "Fingerprint", "Content", "Images", "Size", "Framing"], rows)


def _weights(study: Study) -> Table:
    models = []
    for row in (row for images in study.image_sets for result in images.results for row in result.rows):
        models.append((row["victim_name"], "victim", row["victim"], row["normalization"], row["victim_hash"]))
        for spec, digest in members(row["surrogate"], row["surrogate_hash"]):
            models.append((study.short(spec), "surrogate", spec, "", digest))
        if generator := row["generator"]:
            models.append((study.short(generator), "generator", generator, "", row["generator_hash"] or ""))
    by_role = sorted(dict.fromkeys(models), key=lambda model: model[1], reverse=True)
    header = ["Name", "Role", "SPEC", "Normalisation", "SHA-256"]
    return Table("weights", "Weights", header, [list(model) for model in by_role])


def _attacks(study: Study) -> Table:
    rows: list[list[Entry]] = []
    for images in study.image_sets:
        attacks = (result for result in images.results if result.kind not in (NOISE, WORST_CASE))
        for attack, results in by_attack(attacks).items():
            measured = [row for result in results for row in result.rows]
            seeds, runs = (
                _listed(row["seed"] for row in measured),
                _listed(row["run"].name for row in measured),
            )
            settings = _listed(f"{name}={value}" for name, value in attack_settings(measured[0]).items())
            rows.append([attack, images.name, seeds, runs, settings])
    return Table("attack settings", "Attack settings", ["Attack", "Split", "Seeds", "Runs", "Settings"], rows)


def _runs(study: Study) -> Table:
    rows: list[list[Entry]] = [
        [
            run.name,
            "results" if run.rows else "fit",
            _seeds(run),
            UNKNOWN if run.facts.seconds is None else duration(run.facts.seconds),
            run.facts.hardware or UNKNOWN,
            run.facts.weights_hash[:12],
        ]
        for run in study.inputs.runs.values()
    ]
    header = ["Run", "Holds", "Seed", "Time", "Hardware", "Weights made"]
    return Table("runs", "Runs and hardware", header, rows)


def _seeds(run: RunInfo) -> str:
    seeds: list[object] = [row["seed"] for row in run.rows] or [run.config.get("seed_everything")]
    return _listed(UNKNOWN if seed is None else seed for seed in seeds)


def _versions(study: Study) -> Table:
    runs = list(study.inputs.runs.values())
    stacks = grouped(runs, lambda run: _listed(map(" ".join, sorted(run.facts.versions.items()))))
    rows: list[list[Entry]] = [
        ["all" if own == runs else _listed(run.name for run in own), stack or UNKNOWN]
        for stack, own in stacks.items()
    ]
    return Table("versions", "Versions", ["Runs", "Libraries"], rows)


def _listed(items: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, items)))
