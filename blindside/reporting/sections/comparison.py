"""A grid's tables: what we measured, beside what a paper reports."""

from blindside.reporting.charts import COLOURS, Chart, Series
from blindside.reporting.content import Entry, Figure, Section, Table, Value
from blindside.reporting.inputs import Comparison, Request
from blindside.reporting.naming import count
from blindside.reporting.rates import MEANINGS, Estimate, Sample, applies, estimate, grouped, title
from blindside.reporting.study import Study, is_white_box


def sections(study: Study) -> list[Section]:
    return [_section(study, table) for table in study.inputs.comparisons if table.requests]


def measure(study: Study, request: Request, rate: str) -> Value:
    """The mean of the matching rows. Over several victims or datasets, white-box ones are left out."""
    runs = [run for folder in request.folders if (run := study.inputs.runs.get(folder)) and run.rows]
    rows = [
        row
        for run in runs
        for row in run.rows
        if applies(rate, row) and all(row[column] in texts for column, texts in request.where.items())
    ]
    if not rows:
        reason = "no matching result" if runs else "not finished" if request.folders else "not run"
        return Value(None, reason, request.quoted)
    parts = grouped(rows, lambda row: (study.identities[row].images, study.identities[row].victim))
    attacked = rate != "clean_accuracy"
    kept = {key: own for key, own in parts.items() if not (attacked and is_white_box(own))}
    white_box, kept = not kept, kept or parts
    samples = [Sample(study.distinct(own) if attacked else own[:1], rate) for own in kept.values()]

    remarks = [f"{len(runs)} of {len(request.folders)} runs"] * (len(runs) < len(request.folders))
    remarks += [f"mean of {len(kept)}"] * (len(kept) > 1)
    remarks += [f"{len(parts) - len(kept)} white-box left out"] * (len(kept) < len(parts))
    variants = max(len({study.identities[row] for row in own}) for own in kept.values())
    remarks += [f"over {count(variants, 'setting')}"] * (attacked and variants > 1)
    same_images = len({images for images, _ in kept}) == 1
    return Value(estimate(samples, same_images, white_box), ", ".join(remarks), request.quoted)


def _section(study: Study, table: Comparison) -> Section:
    values = {
        name: {request.column: measure(study, request, table.rate) for request in requests}
        for name, requests in grouped(table.requests, lambda request: request.row).items()
    }
    columns = list(dict.fromkeys(request.column for request in table.requests))
    rows: list[list[Entry]] = [[name, *map(row.get, columns)] for name, row in values.items()]
    quoted = any(request.quoted is not None for request in table.requests)
    credit = (
        f"Figures marked as quoted are from {table.source or 'the paper'}, and were not measured here."
        * quoted
    )
    notes = [credit, MEANINGS[table.rate], *table.notes]
    shown = Table(table.title, f"{table.title}: {title(table.rate).lower()}", ["", *columns], rows, notes)
    return Section(table.title, figures=_figures(table, values, credit), tables=[shown])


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
    chart = Chart(table.title, title(table.rate), credit)
    if table.chart == "line":
        return [chart.lines(series, table.x_label or "", title(table.rate))]
    return [chart.bars(series, title(table.rate))]
