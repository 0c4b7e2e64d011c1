"""Which classes suffer most."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blindside.reporting.charts import COLOURS, GREY, Chart, Series
from blindside.reporting.content import Entry, Figure, Section, Table, Value
from blindside.reporting.intervals import interval
from blindside.reporting.rates import TITLES, Estimate, bounds, title
from blindside.reporting.study import Study, by_goal, by_victim, headline, strongest, undefended

DRAWN_CLASSES = 10


def section(study: Study, results: pd.DataFrame) -> Section:
    text = "Under the strongest black-box attack, or an audit's worst case."
    found = Section("Classes", f"{text} A class has few images, so mind the intervals.")
    first = study.rows_of(results).iloc[0]
    if first.true_labels is None:
        return found
    names = np.array(first.class_names)[first.true_labels]  # of each image's class
    for victim, own in by_victim(results).items():
        candidates = (strongest(headline(aimed)) for _, aimed in by_goal(own))
        result = next((one for one in candidates if one is not None), None)
        if result is None:
            continue
        classes = _by_class(study, result, names)
        name, words = f"classes {victim}", f"{victim} under {result.attack} at {result.eps}/255"
        header = ["Class", "Images", title("clean_accuracy"), title(result.lead_rate)]
        rows: list[list[Entry]] = [
            [one.Index, one.images, Value(one.clean), Value(one.attacked)] for one in classes.itertuples()
        ]
        note = f"The most affected come first, by {TITLES[result.success_rate].lower()}."
        found.tables.append(Table(name, f"Every class: {words}", header, rows, [note], folded=True))
        # Classes of one image are all at 0% or 100%, which a chart would only dramatise.
        if classes["images"].max() > 1:
            found.figures.append(_chart(name, words, classes, result))
    if not undefended(results).empty:
        found.sheets["all-classes"] = _sheet(study, undefended(results), names)
    return found


def _sheet(study: Study, results: pd.DataFrame, names: NDArray[np.str_]) -> pd.DataFrame:
    """Every result's leading rate in every class."""
    classes, members, sizes = np.unique(names, return_inverse=True, return_counts=True)
    parts = []
    for one in results.itertuples():
        clean, attacked = (
            np.bincount(members, study.scores(one.number, rate)) / sizes
            for rate in ("clean_accuracy", one.lead_rate)
        )
        part = {"split": one.split, "victim": one.victim, "attack": one.attack, "eps": one.eps}
        part |= {"targets": len(one.targets), "white_box": one.white_box, "class": classes, "images": sizes}
        parts.append(pd.DataFrame(part | {"clean_accuracy": clean, "rate": one.lead_rate, "value": attacked}))
    return pd.concat(parts)


def _by_class(study: Study, result: pd.Series, names: NDArray[np.str_]) -> pd.DataFrame:
    """Each class's `images`, `harm`, and `clean` and `attacked` estimates. The most affected come first."""
    harm = pd.Series(study.scores(result.number, result.success_rate)).groupby(names, sort=False)
    classes = pd.DataFrame({"images": harm.size(), "harm": harm.mean().round(9)})
    estimate = cache(_estimate)  # of a thousand small classes, many have the same scores
    for column, rate in (("clean", "clean_accuracy"), ("attacked", result.lead_rate)):
        scores, seeds = study.scores(result.number, rate), result[rate].seeds
        parts = (np.sort(scores[harm.indices[name]]).tobytes() for name in classes.index)
        classes[column] = [estimate(part, rate, seeds) for part in parts]
    return classes.sort_values(["harm", "images"], ascending=False)


def _estimate(packed: bytes, rate: str, seeds: int) -> Estimate:
    scores = np.frombuffer(packed)
    return Estimate(scores.mean(), *interval(scores, bounds(rate)), seeds)


def _chart(name: str, words: str, classes: pd.DataFrame, result: pd.Series) -> Figure:
    measure = TITLES[result.success_rate].lower()
    drawn = classes[classes["harm"] > 0].head(DRAWN_CLASSES)
    caption = f"The {len(drawn)} most affected of {len(classes):,} classes, by {measure}."
    if len(classes) <= DRAWN_CLASSES:
        drawn, caption = classes, "Each class."
    elif drawn.empty:
        drawn, caption = classes.head(DRAWN_CLASSES), f"No class has any {measure}. These are the first."
    elif ties := (classes["harm"].iloc[len(drawn) :] == drawn["harm"].min()).sum():
        caption += f" The last ties with {ties:,} more."
    ticks = [f"{one} ({size})" for one, size in drawn["images"].items()]
    series = [
        Series(TITLES["clean_accuracy"], dict(zip(ticks, drawn["clean"], strict=True)), GREY),
        Series(TITLES[result.lead_rate], dict(zip(ticks, drawn["attacked"], strict=True)), COLOURS[0]),
    ]
    chart = Chart(name, words, f"{caption} The number of images is in brackets.")
    return chart.bars(series, "Share of the class's images (%)")
