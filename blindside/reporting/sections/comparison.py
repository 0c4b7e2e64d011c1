"""A grid's tables: what we measured, beside what a paper reports."""

import pandas as pd

from blindside.reporting.charts import COLOURS, Chart, Series
from blindside.reporting.content import Entry, Figure, Section, Table, Value
from blindside.reporting.inputs import Comparison, ComparisonCell
from blindside.reporting.naming import count
from blindside.reporting.rates import MEANINGS, Estimate, estimate, title
from blindside.reporting.study import Study, distinct, is_white_box


def sections(study: Study) -> list[Section]:
    return [_section(study, table) for table in study.grids.tables if table.cells]


def _measure(study: Study, cell: ComparisonCell, rate: str) -> Value:
    """The mean of the matching rows. Over several victims or datasets, white-box ones are left out."""
    rows = study.copies[study.copies["run"].isin([study.runs.get(folder) for folder in cell.runs])]
    if not (finished := rows["run"].nunique()):
        return Value(None, "not finished" if cell.runs else "not run", cell.quoted)
    rows = rows[rows[rate].notna()]
    for column, allowed in cell.where.items():
        rows = rows[_spelt(rows, column).isin([allowed] if isinstance(allowed, str) else allowed)]
    if rows.empty:
        return Value(None, "no matching result", cell.quoted)
    parts = [own for _, own in rows.groupby(["image_set", "victim_name"])]
    if rate == "clean_accuracy":  # it owes nothing to the attack
        black_box = parts = [own.head(1) for own in parts]
    else:
        black_box = [own for own in parts if not is_white_box(own)]
    kept = black_box or parts

    remarks = []
    if finished < len(cell.runs):
        remarks.append(f"{finished} of {len(cell.runs)} runs")
    if len(kept) > 1:
        remarks.append(f"mean of {len(kept)}")
    if len(kept) < len(parts):
        remarks.append(f"{len(parts) - len(kept)} white-box left out")
    if (settings := max(own.index.nunique() for own in kept)) > 1:
        remarks.append(f"over {count(settings, 'setting')}")
    if cell.quoted is not None and rows["images"].nunique() == 1:  # seldom as many as the paper's
        remarks.append(count(rows["images"].iloc[0], "image"))
    found = estimate(distinct(pd.concat(kept)), rate, white_box=not black_box)
    return Value(found, ", ".join(remarks), cell.quoted)


def _spelt(rows: pd.DataFrame, column: str) -> pd.Series:
    """A column as `results.csv` spells it. One that does not exist is empty."""
    text = rows.get(column, pd.Series("", rows.index)).astype("string").fillna("")
    return text.str.lower() if column == "white_box" else text


def _section(study: Study, table: Comparison) -> Section:
    values: dict[str, dict[str, Value]] = {}
    for cell in table.cells:
        values.setdefault(cell.row, {})[cell.column] = _measure(study, cell, table.metric)
    columns = list(dict.fromkeys(cell.column for cell in table.cells))
    rows: list[list[Entry]] = [[name, *map(row.get, columns)] for name, row in values.items()]
    credit = ""
    if any(cell.quoted is not None for cell in table.cells):
        credit = (
            f"Figures marked as quoted are from {table.source or 'the paper'}, and were not measured here."
        )
    agreement = _agreement([value for row in values.values() for value in row.values()])
    notes = [credit, agreement, MEANINGS[table.metric], *table.notes]
    shown = Table(table.title, f"{table.title}: {title(table.metric).lower()}", ["", *columns], rows, notes)
    return Section(table.title, figures=_figures(table, values, credit), tables=[shown])


def _agreement(values: list[Value]) -> str:
    inside = []
    for value in values:
        ours = value.estimate
        if value.quoted is not None and ours and ours.low is not None and ours.high is not None:
            inside.append(ours.low <= value.quoted <= ours.high)
    if not inside:
        return ""
    return f"Quoted figures that lie in our 95% interval: {sum(inside)} of {len(inside)}."


def _figures(table: Comparison, values: dict[str, dict[str, Value]], credit: str) -> list[Figure]:
    series = []
    for number, (name, row) in enumerate(values.items()):
        at = {(float(column) if table.chart == "line" else column): value for column, value in row.items()}
        ours = {x: value.estimate for x, value in at.items() if value.estimate}
        theirs = {x: Estimate(value.quoted) for x, value in at.items() if value.quoted is not None}
        colour = COLOURS[number % len(COLOURS)]
        series += [Series(name, ours, colour), Series(f"{name} (quoted)", theirs, colour, quoted=True)]
    series = [one for one in series if one.points]
    if not table.chart or not series:
        return []
    chart = Chart(table.title, title(table.metric), credit)
    if table.chart == "line":
        return [chart.lines(series, table.x_label or "", title(table.metric))]
    return [chart.bars(series, title(table.metric))]
