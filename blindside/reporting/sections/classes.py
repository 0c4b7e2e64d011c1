"""Which classes suffer most."""

import numpy as np
from numpy.typing import NDArray

from blindside.reporting.charts import COLOURS, GREY, Chart, Series
from blindside.reporting.content import Entry, Section, Table, Value
from blindside.reporting.intervals import interval
from blindside.reporting.rates import TITLES, Estimate, bounds, grouped, title
from blindside.reporting.study import Cell, Scene, Study, headline, strongest

DRAWN_CLASSES = 10
Members = dict[str, NDArray[np.intp]]


def section(scene: Scene) -> Section:
    found = Section(
        "Classes", "Under the strongest black-box attack. A class has few images, so mind the intervals."
    )
    members = _members(scene)
    if not members:
        return found
    for victim, own in scene.by_victim(scene.cells).items():
        goals = sorted(grouped(own, lambda cell: cell.targeted).items())
        cell = next(filter(None, (strongest(headline(cells)) for _, cells in goals)), None)
        if cell is None:
            continue
        rate, harm = cell.lead_rate, cell.sample(cell.success_rate).scores
        order = sorted(members, key=lambda name: (-harm[members[name]].mean(), -len(members[name])))
        clean, attacked = (_by_class(cell, one, members) for one in ("clean_accuracy", rate))
        name, words = f"classes {victim}", f"{victim} under {cell.attack} at {cell.eps}/255"
        header = ["Class", "Images", title("clean_accuracy"), title(rate)]
        rows: list[list[Entry]] = [
            [one, len(members[one]), Value(clean[one]), Value(attacked[one])] for one in order
        ]
        table = Table(
            name, f"Every class: {words}", header, rows, ["The most affected come first."], folded=True
        )
        found.tables.append(table)
        # A class of one image is at 0% or 100%, which a chart would only dramatise.
        if drawn := [one for one in order if len(members[one]) > 1][:DRAWN_CLASSES]:
            shown = [("clean_accuracy", clean, GREY), (rate, attacked, COLOURS[0])]
            series = [
                Series(TITLES[kind], {f"{one} ({len(members[one])})": values[one] for one in drawn}, colour)
                for kind, values, colour in shown
            ]
            which = (
                f"The {len(drawn)} most affected of {len(order):,} classes"
                if order[len(drawn) :]
                else "Each class"
            )
            chart = Chart(name, words, f"{which}, with the number of images.")
            found.figures.append(chart.bars(series, "Share of the class's images (%)"))
    return found


def sheet(study: Study) -> Table:
    """Every undefended cell's leading rate in every class."""
    header = ["split", "victim", "attack", "eps", "targets", "white_box", "class", "images", "clean_accuracy"]
    rows: list[list[Entry]] = []
    for scene in (scene for scene in study.scenes if scene.labelled):
        names, labels, sizes = np.unique(
            [name for _, name in scene.files], return_inverse=True, return_counts=True
        )
        for cell in (cell for cell in scene.cells if not cell.defense):
            start = scene.name, cell.victim, cell.attack, cell.eps, len(cell.targets), cell.white_box
            clean, attacked = (
                (np.bincount(labels, cell.sample(rate).scores) / sizes).tolist()
                for rate in ("clean_accuracy", cell.lead_rate)
            )
            lines = zip(names.tolist(), sizes.tolist(), clean, attacked, strict=True)
            rows += [
                [*start, name, size, before, cell.lead_rate, after] for name, size, before, after in lines
            ]
    return Table("all classes", "", [*header, "rate", "value"], rows)


def _members(scene: Scene) -> Members:
    positions = (
        grouped(range(scene.images.count), lambda index: scene.files[index][1]) if scene.labelled else {}
    )
    return {name: np.array(indices) for name, indices in positions.items()}


def _by_class(cell: Cell, rate: str, members: Members) -> dict[str, Estimate]:
    sample = cell.sample(rate)
    seeds = max(len(sample.by_seed), 1)
    parts = {name: sample.scores[indices] for name, indices in members.items()}
    return {name: Estimate(part.mean(), *interval(part, bounds(rate)), seeds) for name, part in parts.items()}
