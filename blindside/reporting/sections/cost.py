"""What each attack costs to train and to run, beside what it achieves."""

from collections.abc import Mapping
from statistics import fmean

import pandas as pd

from blindside.core.settings import flatten, leaves
from blindside.core.spec import ModelSpec
from blindside.reporting.charts import Chart, Series
from blindside.reporting.content import Figure, Label, Precise, Section, Table, marked
from blindside.reporting.rates import title
from blindside.reporting.run_info import RunInfo
from blindside.reporting.study import Study, by_goal, by_victim, headline, members
from blindside.runs.results import CONTROLS, WORST_CASE

MEASURES = ["seconds", "surrogate_passes", "peak_memory_mb", "psnr", "ssim"]
PAID_ONCE = "Crafting is for one target. Training is paid once, for the generator and any fitted surrogate."
NO_FIT = "It is unknown where the fit's folder is not among the report's inputs, or holds no run.json."
TEXT = (
    "A surrogate pass takes one image through a surrogate and back, and measures an attack's work. "
    "Times are wall-clock, so compare them only on the same hardware."
)


def section(study: Study, results: pd.DataFrame) -> Section:
    found = Section("Cost", TEXT)
    for goal, aimed in by_goal(results):
        main = headline(aimed)
        timed = main[~main["kind"].isin([*CONTROLS, WORST_CASE]) & (main["milliseconds"] > 0)]
        if not timed.empty:
            found.tables.append(_table(study, goal, timed))
        for own in by_victim(timed[timed["is_transfer"]]).values():
            if len(own) > 1:
                found.figures.append(_chart(goal, own))
    return found


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _table(study: Study, goal: str, results: pd.DataFrame) -> Table:
    fits = {run.facts.weights_hash: run for run in study.runs.values() if run.facts.weights_hash}
    lines, machines = [], _machines(study.rows_of(results))
    for attack, own in results.groupby("attack", sort=False):
        rows, white_box = study.rows_of(own), own["white_box"].all()
        means = rows[MEASURES].astype("Float64").mean().dropna()
        time = 1000 * means["seconds"] / own["images"].iloc[0]
        hardware = "; ".join(_machines(rows)) if len(machines) > 1 else ""
        # An attack on the victim itself does not pay for the victim's training.
        is_free = white_box and not rows["generator"].iloc[0]
        lines.append(
            {
                "Attack": Label(marked(attack, white_box), hardware),
                "Crafting (ms per image)": Precise(time) if time < 1 else time,
                "Training": "none" if is_free else _training(rows, fits),
                "Surrogate passes": means.get("surrogate_passes"),
                "Peak memory (MB)": round(means["peak_memory_mb"]) if "peak_memory_mb" in means else None,
                "PSNR (dB)": means.get("psnr"),
                "SSIM": Precise(means["ssim"]) if "ssim" in means else None,
            }
        )
    is_known = not any(line["Training"].startswith(("unknown", "at least")) for line in lines)
    words = f"Cost and visibility: {goal} attacks at {results['eps'].max()}/255"
    return Table.of(f"cost {goal}", words, lines, [PAID_ONCE] if is_known else [PAID_ONCE, NO_FIT])


def _machines(rows: pd.DataFrame) -> list[str]:
    return sorted({str(run.facts.hardware) or "unknown hardware" for run in rows["run"]})


def _chart(goal: str, results: pd.DataFrame) -> Figure:
    victim, rate = results.iloc[0][["victim", "success_rate"]]
    series = [Series(one.attack, {one.milliseconds: one[rate]}) for _, one in results.iterrows()]
    caption = "Up and left is better for the attacker. Training is not counted."
    chart = Chart(f"cost {goal} {victim}", f"{goal.capitalize()} attacks on {victim}", caption)
    return chart.scatter(series, "Crafting time (ms per image)", title(rate))


def _training(rows: pd.DataFrame, fits: Mapping[str, RunInfo]) -> str:
    """The time of every fit behind one seed's weights, each counted once."""
    totals, whole = [], True
    for _, own in rows.groupby("seed"):
        weights = set(own["generator_hash"]) - {""}
        for models in map(members, own["surrogate"], own["surrogate_hash"]):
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
