"""A grid's tables: what we measured, beside what a paper reports."""

from blindside.reporting.charts import COLOURS, Chart, Series
from blindside.reporting.content import Entry, Figure, Section, Table, Value
from blindside.reporting.inputs import Comparison, ComparisonCell
from blindside.reporting.naming import count
from blindside.reporting.rates import MEANINGS, Estimate, applies, estimate, grouped, mean_rate, title
from blindside.reporting.run_info import NamedRow
from blindside.reporting.study import Study, condition, distinct, is_white_box


def sections(study: Study) -> list[Section]:
    return [_section(study, table) for table in study.inputs.comparisons if table.cells]


def measure(study: Study, cell: ComparisonCell, rate: str) -> Value:
    """The mean of the matching rows. Over several victims or datasets, white-box ones are left out."""
    if not cell.folders:
        return Value(None, "not run", cell.quoted)
    runs = [run for folder in cell.folders if (run := study.inputs.runs.get(folder)) and run.rows]
    rows = [row for run in runs for row in run.rows if applies(rate, row) and _matches(row, cell)]
    if not rows:
        return Value(None, "no matching result" if runs else "not finished", cell.quoted)
    parts = list(grouped(rows, lambda row: (row["image_set"], row["victim_name"])).values())
    if rate == "clean_accuracy":  # it owes nothing to the attack or its seeds
        black_box = parts = [own[:1] for own in parts]
    else:
        black_box = [own for own in parts if not is_white_box(own)]
    kept = black_box or parts

    remarks = []
    if len(runs) < len(cell.folders):
        remarks.append(f"{len(runs)} of {len(cell.folders)} runs")
    if len(kept) > 1:
        remarks.append(f"mean of {len(kept)}")
    if len(kept) < len(parts):
        remarks.append(f"{len(parts) - len(kept)} white-box left out")
    if (settings := max(len(grouped(own, condition)) for own in kept)) > 1:
        remarks.append(f"over {count(settings, 'setting')}")
    same_images = len({own[0]["image_set"] for own in kept}) == 1
    found = estimate([mean_rate(distinct(own), rate) for own in kept], same_images, white_box=not black_box)
    return Value(found, ", ".join(remarks), cell.quoted)


def _matches(row: NamedRow, cell: ComparisonCell) -> bool:
    return all(_spelt(row.get(column)) in allowed for column, allowed in cell.where.items())


def _spelt(value: object) -> str:
    """As in `results.csv`."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _section(study: Study, table: Comparison) -> Section:
    values = {
        name: {cell.column: measure(study, cell, table.rate) for cell in cells}
        for name, cells in grouped(table.cells, lambda cell: cell.row).items()
    }
    columns = list(dict.fromkeys(cell.column for cell in table.cells))
    rows: list[list[Entry]] = [[name, *map(row.get, columns)] for name, row in values.items()]
    credit = ""
    if any(cell.quoted is not None for cell in table.cells):
        credit = (
            f"Figures marked as quoted are from {table.source or 'the paper'}, and were not measured here."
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
