"""Where the numbers come from: splits, weights, settings, seeds, versions and hardware."""

from collections import defaultdict
from collections.abc import Iterable

from blindside.reporting.content import Entry, Section, Table
from blindside.reporting.identity import attack_settings
from blindside.reporting.naming import short_name
from blindside.reporting.older_rows import STAND_IN
from blindside.reporting.sections.cost import duration
from blindside.reporting.study import Study, members
from blindside.runs.results import CONTROLS, WORST_CASE

UNKNOWN = "not recorded"


def section(study: Study) -> Section:
    tables = [_splits(study), _weights(study), _attacks(study), _runs(study), _versions(study)]
    for table in tables:
        table.folded = True
    text = "Only runs with the same images, victim and attack settings are pooled, as seeds of one another."
    return Section("Provenance", text, tables=[table for table in tables if table.rows])


def _splits(study: Study) -> Table:
    rows: list[list[Entry]] = []
    for row in study.rows.drop_duplicates("image_set").itertuples():
        content = UNKNOWN if row.pixels.startswith(STAND_IN) else row.pixels
        size = f"{row.image_size} px"
        rows.append([row.image_set, row.split_fingerprint, content, row.images, size, row.framing])
    return Table("splits", "Splits", ["Split", "Fingerprint", "Content", "Images", "Size", "Framing"], rows)


def _weights(study: Study) -> Table:
    models = []
    for results in study.image_sets.values():
        for row in study.rows_of(results).itertuples():
            models.append((row.victim_name, "victim", row.victim, row.normalization, row.victim_hash))
            for spec, digest in members(row.surrogate, row.surrogate_hash):
                models.append((short_name(spec, study.grids.labels), "surrogate", spec, "", digest))
            if spec := row.generator:
                models.append(
                    (short_name(spec, study.grids.labels), "generator", spec, "", row.generator_hash)
                )
    by_role = sorted(dict.fromkeys(models), key=lambda model: model[1], reverse=True)
    header = ["Name", "Role", "SPEC", "Normalisation", "SHA-256"]
    return Table("weights", "Weights", header, [list(model) for model in by_role])


def _attacks(study: Study) -> Table:
    rows: list[list[Entry]] = []
    for name, results in study.image_sets.items():
        attacks = results[~results["kind"].isin([*CONTROLS, WORST_CASE])]
        for attack, own in study.rows_of(attacks).groupby("attack_name", sort=False):
            settings = _listed(f"{key}={value}" for key, value in attack_settings(own.iloc[0]).items())
            rows.append(
                [attack, name, _listed(own["seed"]), _listed(run.name for run in own["run"]), settings]
            )
    return Table("attack settings", "Attack settings", ["Attack", "Split", "Seeds", "Runs", "Settings"], rows)


def _runs(study: Study) -> Table:
    seeds = {run: _listed(own["seed"]) for run, own in study.copies.groupby("run", sort=False)}
    rows: list[list[Entry]] = [
        [
            run.name,
            "results" if run in seeds else "fit",
            seeds.get(run) or _listed([run.config.get("seed_everything")]),
            UNKNOWN if run.facts.seconds is None else duration(run.facts.seconds),
            str(run.facts.hardware) or UNKNOWN,
            run.facts.weights_hash[:12],
        ]
        for run in study.runs.values()
    ]
    header = ["Run", "Holds", "Seed", "Time", "Hardware", "Weights made"]
    return Table("runs", "Runs and hardware", header, rows)


def _versions(study: Study) -> Table:
    stacks = defaultdict(list)
    for run in study.runs.values():
        stack = _listed(f"{name} {version}" for name, version in sorted(run.facts.versions.items()))
        stacks[stack or UNKNOWN].append(run.name)
    rows: list[list[Entry]] = [
        [_listed(names) if len(stacks) > 1 else "all", stack] for stack, names in stacks.items()
    ]
    return Table("versions", "Versions", ["Runs", "Libraries"], rows)


def _listed(items: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(UNKNOWN if item is None else str(item) for item in items))
