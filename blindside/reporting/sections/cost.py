"""What each attack costs to train and to run, beside what it achieves."""

from collections.abc import Mapping
from statistics import fmean

from blindside.core.settings import flatten, leaves
from blindside.core.spec import ModelSpec
from blindside.reporting.charts import Chart, Series
from blindside.reporting.content import Entry, Figure, Label, Precise, Section, Table, marked
from blindside.reporting.rates import grouped, title
from blindside.reporting.run_info import NamedRow, RunInfo, members
from blindside.reporting.study import ImageSet, Result, Study, by_attack, headline
from blindside.runs.results import NOISE, WORST_CASE

HEADER = [
    "Attack",
    "Crafting (ms per image)",
    "Training",
    "Surrogate passes",
    "Peak memory (MB)",
    "PSNR (dB)",
    "SSIM",
]
PAID_ONCE = "Crafting is for one target. Training is paid once, for the generator and any fitted surrogate."
NO_FIT = "It is unknown where the fit's folder is not among the report's inputs, or holds no run.json."


def section(study: Study, images: ImageSet) -> Section:
    found = Section("Cost", "Times are wall-clock, so compare them only on the same hardware.")
    fits = {run.facts.weights_hash: run for run in study.inputs.runs.values() if run.facts.weights_hash}
    for goal, results in images.goals().items():
        attacks = [result for result in headline(results) if result.kind not in (NOISE, WORST_CASE)]
        timed = [result for result in attacks if _milliseconds(result.rows)]
        if timed:
            found.tables.append(_table(goal, timed, fits))
        for own in images.by_victim(result for result in timed if result.is_transfer).values():
            if len(own) > 1:
                found.figures.append(_chart(goal, own))
    return found


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _table(goal: str, results: list[Result], fits: Mapping[str, RunInfo]) -> Table:
    machines = {row["run"].facts.hardware for result in results for row in result.rows}
    rows: list[list[Entry]] = []
    notes = [PAID_ONCE]
    for attack, own in by_attack(results).items():
        measured = [row for result in own for row in result.rows]
        white_box = all(result.white_box for result in own)
        hardware = "; ".join(sorted({row["run"].facts.hardware or "unknown hardware" for row in measured}))
        # An attack on the victim itself does not pay for the victim's training.
        training = "none" if white_box and not measured[0]["generator"] else _training(measured, fits)
        if training.startswith(("unknown", "at least")):
            notes = [PAID_ONCE, NO_FIT]
        time, memory, ssim = (
            _milliseconds(measured),
            _mean(measured, "peak_memory_mb"),
            _mean(measured, "ssim"),
        )
        rows.append(
            [
                Label(marked(attack, white_box), hardware if len(machines) > 1 else ""),
                Precise(time) if time < 1 else time,
                training,
                _mean(measured, "surrogate_passes"),
                None if memory is None else round(memory),
                _mean(measured, "psnr"),
                None if ssim is None else Precise(ssim),
            ]
        )
    words = f"Cost and visibility: {goal} attacks at {results[0].eps}/255"
    return Table(f"cost {goal}", words, HEADER, rows, notes).without_empty_columns()


def _chart(goal: str, results: list[Result]) -> Figure:
    victim, rate = results[0].victim, results[0].success_rate
    series = [Series(one.attack, {_milliseconds(one.rows): one.estimate(rate)}) for one in results]
    caption = "Up and left is better for the attacker. Training is not counted."
    chart = Chart(f"cost {goal} {victim}", f"{goal.capitalize()} attacks on {victim}", caption)
    return chart.scatter(series, "Crafting time (ms per image)", title(rate))


def _mean(rows: list[NamedRow], column: str) -> float | None:
    values = [value for row in rows if isinstance(value := row.get(column), int | float)]
    return fmean(values) if values else None


def _milliseconds(rows: list[NamedRow]) -> float:
    return 1000 * (_mean(rows, "seconds") or 0) / rows[0]["images"]


def _training(rows: list[NamedRow], fits: Mapping[str, RunInfo]) -> str:
    """The time of every fit behind one seed's weights, each counted once."""
    totals, whole = [], True
    for own in grouped(rows, lambda row: row["seed"]).values():
        weights = {row["generator_hash"] for row in own if row["generator_hash"]}
        for row in own:
            models = members(row["surrogate"], row["surrogate_hash"])
            weights |= {digest for spec, digest in models if digest in fits or _is_fitted(spec)}
        lineage = _lineage(weights, fits)
        whole &= weights <= set(fits) and all(_is_complete(fit, fits) for fit in lineage)
        totals.append(sum(fit.facts.seconds or 0 for fit in lineage))
    if whole:
        return duration(fmean(totals)) if any(totals) else "none"
    return f"at least {duration(fmean(totals))}" if any(totals) else "unknown"


def _lineage(weights: set[str], fits: Mapping[str, RunInfo]) -> set[RunInfo]:
    lineage, waiting = set(), list(weights)
    while waiting:
        if (fit := fits.get(waiting.pop())) and fit not in lineage:
            lineage.add(fit)
            waiting += fit.facts.parents
    return lineage


def _is_complete(fit: RunInfo, fits: Mapping[str, RunInfo]) -> bool:
    """Whether the fit was timed, and each weight file that it started from has a fit among the inputs."""
    options = flatten(fit.config)
    given = leaves([options.get("model.surrogate"), options.get("model.generator")])
    files = sum(_is_fitted(str(spec)) for spec in given)
    return fit.facts.seconds is not None and sum(parent in fits for parent in fit.facts.parents) >= files


def _is_fitted(spec: str) -> bool:
    return ModelSpec(spec).kind == "safetensors"
