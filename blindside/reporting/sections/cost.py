"""What each attack costs to train and to run, beside what it achieves."""

from collections.abc import Mapping
from statistics import fmean

from blindside.records import WORST_CASE
from blindside.reporting.charts import Chart, Series
from blindside.reporting.content import WHITE_BOX, Entry, Fine, Label, Section, Table
from blindside.reporting.rates import grouped, title
from blindside.reporting.runs import NOISE, Row, Run
from blindside.reporting.study import Scene, Study, headline

HEADER = [
    "Attack",
    "Crafting (ms per image)",
    "Training",
    "Surrogate passes",
    "Peak memory (MB)",
    "PSNR (dB)",
    "SSIM",
]
NOTES = [
    "Crafting is for one target. Training is paid once, for the generator and any fitted surrogate.",
    "It is unknown where the fit's folder is not among the report's inputs, or holds no run.json.",
]


def section(study: Study, scene: Scene) -> Section:
    found = Section("Cost", "Times are wall-clock, so compare them only on the same hardware.")
    fits = {run.facts.weights_hash: run for run in study.inputs.runs.values() if run.facts.weights_hash}
    for goal, cells in scene.goals().items():
        timed = [
            cell
            for cell in headline(cells)
            if cell.kind not in (NOISE, WORST_CASE) and _milliseconds(cell.rows)
        ]
        rows: list[list[Entry]] = []
        machines = {row.run.facts.hardware for cell in timed for row in cell.rows}
        for attack, own in grouped(timed, lambda cell: cell.attack).items():
            measured = [row for cell in own for row in cell.rows]
            hardware = "; ".join(sorted({row.run.facts.hardware or "unknown hardware" for row in measured}))
            passes, memory, psnr, ssim = (
                _mean(measured, name) for name in ("surrogate_passes", "peak_memory_mb", "psnr", "ssim")
            )
            time = _milliseconds(measured)
            # An attack on the victim itself does not pay for the victim's training.
            direct = all(cell.white_box for cell in own) and not measured[0]["generator"]
            rows.append(
                [
                    Label(
                        attack + WHITE_BOX * all(cell.white_box for cell in own),
                        hardware if len(machines) > 1 else "",
                    ),
                    *(Fine(time) if time < 1 else time, "none" if direct else _training(measured, fits)),
                    *(passes, memory and round(memory), psnr, None if ssim is None else Fine(ssim)),
                ]
            )
        if rows:
            words = f"Cost and visibility: {goal} attacks at {timed[0].eps}/255"
            unknown = any(str(row[2]).startswith(("unknown", "at least")) for row in rows)
            table = Table(f"cost {goal}", words, HEADER, rows, NOTES[: 1 + unknown])
            found.tables.append(table.without_empty_columns())
        for victim, own in scene.by_victim(cell for cell in timed if cell.is_transfer).items():
            if own[1:]:
                rate = own[0].success_rate
                series = [
                    Series(cell.attack, {_milliseconds(cell.rows): cell.estimate(rate)}) for cell in own
                ]
                words = f"{goal.capitalize()} attacks on {victim}"
                chart = Chart(
                    f"cost {goal} {victim}",
                    words,
                    "Up and left is better for the attacker. Training is not counted.",
                )
                found.figures.append(chart.scatter(series, "Crafting time (ms per image)", title(rate)))
    return found


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _mean(rows: list[Row], cost: str) -> float | None:
    values = [row.costs[cost] for row in rows if cost in row.costs]
    return fmean(values) if values else None


def _milliseconds(rows: list[Row]) -> float:
    return 1000 * (_mean(rows, "seconds") or 0) / len(rows[0].clean)


def _training(rows: list[Row], fits: Mapping[str, Run]) -> str:
    """The time of every fit behind one seed's weights, each counted once."""
    totals, whole = [], True
    for own in grouped(rows, lambda row: row["seed"]).values():
        weights = {row["generator_hash"] for row in own} - {""}
        for row in own:
            members = zip(row["surrogate"].split(" + "), row["surrogate_hash"].split(" + "), strict=False)
            weights |= {digest for spec, digest in members if digest in fits or _is_fitted(spec)}
        lineage = _lineage(weights, fits)
        whole &= weights <= set(fits) and all(_is_complete(fit, fits) for fit in lineage)
        totals.append(sum(fit.facts.seconds or 0 for fit in lineage))
    if whole:
        return duration(fmean(totals)) if any(totals) else "none"
    return f"at least {duration(fmean(totals))}" if any(totals) else "unknown"


def _lineage(weights: set[str], fits: Mapping[str, Run]) -> set[Run]:
    lineage, waiting = set(), list(weights)
    while waiting:
        if (fit := fits.get(waiting.pop())) and fit not in lineage:
            lineage.add(fit)
            waiting += fit.facts.parents
    return lineage


def _is_complete(fit: Run, fits: Mapping[str, Run]) -> bool:
    """Whether the fit was timed, and each weight file that it started from has a fit among the inputs."""
    options = fit.config["model"].get("init_args") or {}
    given = [options.get(role) for role in ("surrogate", "generator")]
    files = sum(_is_fitted(str(spec)) for one in given for spec in (one if isinstance(one, list) else [one]))
    return fit.facts.seconds is not None and sum(parent in fits for parent in fit.facts.parents) >= files


def _is_fitted(spec: str) -> bool:
    return spec.endswith(".safetensors") and "@" not in spec
