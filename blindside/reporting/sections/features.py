"""MF-CLIP's feature analysis: the surrogate's embeddings before and after margin fine-tuning."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindside.reporting.charts import Chart
from blindside.reporting.content import Entry, Figure, Label, Precise, Section, Table
from blindside.reporting.naming import count
from blindside.reporting.run_info import RunInfo, reading
from blindside.reporting.study import Study

Floats = NDArray[np.float64]
DRAWN_RUNS = 4  # t-SNE takes about a second for each
TEXT = (
    "An image's margin is its cosine to the mean of the other images of its class, minus its cosine to the "
    "nearest other class's mean. No classifier head takes part, so before and after are measured alike."
)


@dataclass(frozen=True)
class Snapshots:
    run: RunInfo
    source: str
    classes: list[str]
    labels: NDArray[np.intp]
    embeddings: dict[str, Floats]
    margins: dict[str, Floats]


def section(study: Study) -> Section:
    found = list(filter(None, map(_read, study.runs.values())))
    if not found:
        return Section("")
    lines: list[dict[str, Entry]] = []
    for one in found:
        sample = f"{len(one.labels)} {one.source}, {count(len(one.classes), 'class', 'classes')}"
        means = {f"Mean margin {when}": Precise(values.mean()) for when, values in one.margins.items()}
        shares = {f"Positive {when} (%)": 100 * (values > 0).mean() for when, values in one.margins.items()}
        lines.append({"Surrogate": Label(one.run.name, sample), **means, **shares})
    notes = ["A positive margin puts an image nearest to its own class."]
    if any("training" in one.source for one in found):
        notes.append("Training images flatter the result.")
    if len(found) > DRAWN_RUNS:
        notes.append(f"The charts show the first {DRAWN_RUNS} runs.")
    table = Table.of("margins", "Margins before and after fine-tuning", lines, notes)
    figures = [figure for one in found[:DRAWN_RUNS] for figure in _figures(one)]
    return Section("Surrogate features", TEXT, figures, [table])


def margins(embeddings: Floats, labels: NDArray[np.intp]) -> Floats:
    """MF-CLIP's Δ, with class means in place of prompts. Labels run from 0; each needs two images."""
    unit = _unit(embeddings)
    member = labels[:, None] == np.arange(labels.max() + 1)
    sums = member.T @ unit
    # An image is left out of its own class's mean, which it would otherwise pull towards itself.
    own = (unit * _unit(sums[labels] - unit)).sum(1)
    return own - np.where(member, -np.inf, unit @ _unit(sums).T).max(1)


def _read(run: RunInfo) -> Snapshots | None:
    path = run.files.features
    if not path.is_file():
        return None
    with reading(path), np.load(path) as saved:
        if "after" not in saved:  # the fit is unfinished
            return None
        embeddings = {moment: np.asarray_chkfinite(saved[moment], float) for moment in ("before", "after")}
        labels = saved["labels"]
        found = {moment: margins(values, labels) for moment, values in embeddings.items()}
        return Snapshots(run, str(saved["source"]), saved["classes"].tolist(), labels, embeddings, found)


def _figures(one: Snapshots) -> list[Figure]:
    name, sample = one.run.name, f"{len(one.labels)} {one.source}."
    maps = {moment.capitalize(): _tsne(values) for moment, values in one.embeddings.items()}
    spread = {f"{moment} fine-tuning": values for moment, values in one.margins.items()}
    return [
        Chart(
            f"tsne {name}", f"t-SNE of {name}", f"{sample} Only neighbourhoods have meaning, not distances."
        ).maps(maps, one.labels, one.classes),
        Chart(f"margins {name}", f"Margins of {name}", sample).histograms(
            spread, "Margin (difference of cosines)"
        ),
    ]


def _tsne(embeddings: Floats) -> Floats:
    from sklearn.manifold import TSNE  # slow to import, and most reports have no features

    perplexity = min(30, (len(embeddings) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init="random", method="exact", random_state=0)
    return tsne.fit_transform(_unit(embeddings))


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
