"""Which classes suffer most."""

import numpy as np
import pandas as pd

from blindside.reporting.charts import COLOURS, GREY, Chart, Series
from blindside.reporting.content import Entry, Figure, Section, Table, Value
from blindside.reporting.intervals import interval
from blindside.reporting.rates import TITLES, Estimate, bounds, title
from blindside.reporting.study import ImageSet, Result, Study, headline, strongest, undefended

DRAWN_CLASSES = 10


def section(images: ImageSet) -> Section:
    found = Section(
        "Classes", "Under the strongest black-box attack. A class has few images, so mind the intervals."
    )
    for victim, own in images.by_victim(images.results).items():
        result = strongest(headline([one for one in own if not one.targeted]))
        result = result or strongest(headline([one for one in own if one.targeted]))
        if result is None or not result.labelled:
            continue
        classes, rate = _by_class(images, result), result.lead_rate
        name, words = f"classes {victim}", f"{victim} under {result.attack} at {result.eps}/255"
        header = ["Class", "Images", title("clean_accuracy"), title(rate)]
        rows: list[list[Entry]] = [
            [one.Index, one.images, Value(one.clean), Value(one.attacked)] for one in classes.itertuples()
        ]
        note = f"The most affected come first, by {TITLES[result.success_rate].lower()}."
        found.tables.append(Table(name, f"Every class: {words}", header, rows, [note], folded=True))
        # Classes of one image are all at 0% or 100%, which a chart would only dramatise.
        if classes["images"].max() > 1:
            found.figures.append(_chart(name, words, classes, result))
    return found


def sheet(study: Study) -> pd.DataFrame:
    """Every undefended result's leading rate in every class."""
    parts = []
    for images in study.image_sets:
        if images.first["true_labels"] is None:
            continue
        names, members, sizes = np.unique(_class_of_each(images), return_inverse=True, return_counts=True)
        for result in undefended(images.results):
            clean, attacked = (
                np.bincount(members, result.mean(rate).scores) / sizes
                for rate in ("clean_accuracy", result.lead_rate)
            )
            part = {
                "split": images.name,
                "victim": result.victim,
                "attack": result.attack,
                "eps": result.eps,
                "targets": len(result.targets),
                "white_box": result.white_box,
                "class": names,
                "images": sizes,
                "clean_accuracy": clean,
                "rate": result.lead_rate,
                "value": attacked,
            }
            parts.append(pd.DataFrame(part))
    return pd.concat(parts) if parts else pd.DataFrame()


def _class_of_each(images: ImageSet) -> list[str]:
    labels = images.first["true_labels"]
    return [] if labels is None else [images.first["class_names"][label] for label in labels.tolist()]


def _by_class(images: ImageSet, result: Result) -> pd.DataFrame:
    """Each class's `images`, `harm`, and `clean` and `attacked` estimates. The most affected come first."""
    names = np.array(_class_of_each(images))
    harm = pd.Series(result.mean(result.success_rate).scores).groupby(names, sort=False)
    classes = pd.DataFrame({"images": harm.size(), "harm": harm.mean().round(9)})
    members = [harm.indices[name] for name in classes.index]
    for column, rate in (("clean", "clean_accuracy"), ("attacked", result.lead_rate)):
        scores, seeds = result.mean(rate).scores, result.estimate(rate).seeds
        parts = [scores[positions] for positions in members]
        classes[column] = [Estimate(part.mean(), *interval(part, bounds(rate)), seeds) for part in parts]
    return classes.sort_values(["harm", "images"], ascending=False)


def _chart(name: str, words: str, classes: pd.DataFrame, result: Result) -> Figure:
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
