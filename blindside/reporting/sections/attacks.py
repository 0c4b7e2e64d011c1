"""Each attack's result by victim, by budget, by defence and by target."""

from collections.abc import Callable, Iterable
from dataclasses import astuple

from blindside.records import RATES, WORST_CASE
from blindside.reporting.charts import COLOURS, GREY, RED, Chart, Series
from blindside.reporting.content import WHITE_BOX, Entry, Figure, Label, Section, Table, Value
from blindside.reporting.naming import count
from blindside.reporting.rates import MEANINGS, Sample, applies, estimate, grouped, title
from blindside.reporting.runs import NOISE
from blindside.reporting.study import Cell, Scene, Study, headline

MOST_BARS = 64  # beyond this, the table is easier to read than the chart
CLEAN = "no attack"
CONTROL_COLOURS = {NOISE: GREY, WORST_CASE: RED}
REMARKS = {NOISE: "random control", WORST_CASE: "per image, over all transfer attacks"}


def by_victim(study: Study, scene: Scene) -> Section:
    section = Section("Attacks", "Random noise of the same size is the control that an attack has to beat.")
    for goal, cells in scene.goals().items():
        main, lead = headline(cells), cells[0].lead_rate
        rates = [lead, "accuracy_drop", "fooling_rate"] if lead == "adversarial_accuracy" else [lead]
        for eps, shown in sorted(grouped(_undefended(cells), lambda cell: cell.eps).items()):
            if len(scene.by_victim(shown)) == 1:
                table = _rates_table(study, shown, rates, f"{goal} attacks on {shown[0].victim} at {eps}/255")
                table.name, table.folded = f"{goal} eps {eps}", eps != main[0].eps
                section.tables.append(table)
                continue
            for rate in rates if eps == main[0].eps else [lead]:
                table = _victim_table(study, scene, shown, rate, f"{goal} attacks at {eps}/255")
                table.name, table.folded = f"{rate} eps {eps}", rate != lead or eps != main[0].eps
                section.tables.append(table)
        if 0 < len(main) <= MOST_BARS:
            chart = Chart(
                f"attacks {goal}", f"{goal.capitalize()} attacks at {main[0].eps}/255", _reading(main)
            )
            section.figures.append(_bars(chart, scene.by_victim(main), lead))
    section.tables.sort(key=lambda table: table.folded)
    return section


def by_budget(scene: Scene) -> Section:
    section = Section("Budget", "The budget is the largest change to any pixel, in 8-bit levels.")
    for goal, cells in scene.goals().items():
        for victim, own in scene.by_victim(_undefended(cells)).items():
            budgets = sorted({cell.eps for cell in own})
            if not budgets[1:]:
                continue
            rate, name, words = own[0].success_rate, f"budget {goal} {victim}", f"{goal} attacks on {victim}"
            series = [
                Series(
                    marked(line[0]),
                    {one.eps: one.estimate(rate) for one in line},
                    CONTROL_COLOURS.get(line[0].kind),
                )
                for line in grouped(own, lambda cell: cell.attack).values()
            ]
            chart = Chart(name, words[0].upper() + words[1:], _reading(own, "success"))
            section.figures.append(chart.lines(series, "Budget (levels of 255)", title(rate)))
            columns = {f"{eps}/255": [cell for cell in own if cell.eps == eps] for eps in budgets}
            rows = _matrix(own, columns, rate)
            section.tables.append(
                Table(name, f"{title(rate)} by budget: {words}", ["Attack", *columns], rows, folded=True)
            )
    return section


def by_defense(scene: Scene) -> Section:
    section = Section(
        "Defences",
        "Clean images pass through each defence too. An attacker who knew of the defence could do better.",
    )
    for goal, cells in scene.goals().items():
        for victim, own in scene.by_victim(cells).items():
            budgets = grouped(own, lambda cell: cell.eps)
            defended = [eps for eps, shown in budgets.items() if any(cell.defense for cell in shown)]
            main = next(
                (cell.eps for cell in headline(own) if cell.eps in defended), max(defended, default=0)
            )
            for eps in sorted(defended):
                shown, rate = budgets[eps], own[0].lead_rate
                columns = grouped(
                    sorted(shown, key=lambda cell: cell.defense), lambda cell: cell.defense or "no defence"
                )
                name, words = f"defences {goal} {victim} eps {eps}", f"{victim}, {goal} attacks at {eps}/255"
                rows = _clean_row(columns, rate) + _matrix(shown, columns, rate)
                header, notes = ["Attack", *columns], [MEANINGS[rate]]
                section.tables.append(
                    Table(name, f"{title(rate)} by defence: {words}", header, rows, notes, eps != main)
                )
                if eps == main and len(shown) <= MOST_BARS:
                    section.figures.append(_bars(Chart(name, words, _reading(shown)), columns, rate))
    section.tables.sort(key=lambda table: table.folded)
    return section


def by_target(scene: Scene) -> Section:
    section = Section("Targets", "How often the victim answers with each class that was aimed at.")
    rate = "targeted_success"
    for victim, own in scene.by_victim(scene.goals().get("targeted", [])).items():
        cells = headline(own)
        targets = list(dict.fromkeys(target for cell in cells for target in cell.targets))
        if not targets[1:]:
            continue
        found = {
            cell: {
                target: estimate([Sample(rows, rate)], white_box=cell.white_box)
                for target, rows in grouped(cell.rows, lambda row: row.target_name).items()
            }
            for cell in cells
        }
        name, words = f"targets {victim}", f"{victim} at {cells[0].eps}/255"
        rows: list[list[Entry]] = [
            [target, *(Value(found[cell].get(target)) for cell in cells)] for target in targets
        ]
        drawn = sum(map(len, found.values())) <= MOST_BARS
        header = ["Target", *(cell.attack for cell in cells)]
        section.tables.append(
            Table(name, f"{title(rate)} by target: {words}", header, rows, [MEANINGS[rate]], drawn)
        )
        # The table is enough for a victim that the attacker had, unless it is the only one.
        if drawn and not (scene.victims[1:] and all(cell.white_box for cell in cells)):
            series = [Series(cell.attack, found[cell], CONTROL_COLOURS.get(cell.kind)) for cell in cells]
            section.figures.append(Chart(name, words, _reading(cells)).bars(series, title(rate)))
    return section


def sheet(study: Study) -> Table:
    """Every rate of every cell, one to a line."""
    header = ["split", "victim", "attack", "defense", "eps", "targets", "images", "rate"]
    header += ["value", "low", "high", "seeds", "sd", "white_box"]
    rows: list[list[Entry]] = [
        [
            *(scene.name, cell.victim, cell.attack, cell.defense, cell.eps, len(cell.targets)),
            *(scene.images.count, rate),
            *astuple(cell.estimate(rate)),
        ]
        for scene in study.scenes
        for cell in scene.cells
        for rate in RATES
        if applies(rate, cell.rows[0])
    ]
    return Table("all rates", "", header, rows)


def marked(cell: Cell) -> str:
    return cell.attack + WHITE_BOX * cell.white_box


def _victim_table(study: Study, scene: Scene, cells: list[Cell], rate: str, words: str) -> Table:
    columns = scene.by_victim(cells)
    rows = _matrix(cells, columns, rate, lambda own: Label(own[0].attack, _remark(study, own)))
    for row, own in zip(rows, grouped(cells, lambda cell: cell.attack).values(), strict=True):
        row.append(_mean(own, rate, len(columns)))
    rows = [[*row, None] for row in _clean_row(columns, rate)] + rows
    header = ["Attack", *columns, "Black-box mean"]
    return Table("", f"{title(rate)}: {words}", header, rows, [MEANINGS[rate], _unlike_targets(cells)])


def _rates_table(study: Study, cells: list[Cell], rates: list[str], words: str) -> Table:
    """With a single victim, there is room for every rate side by side."""
    rows: list[list[Entry]] = [
        [Label(cell.attack, _remark(study, [cell])), *(Value(cell.estimate(rate)) for rate in rates)]
        for cell in cells
    ]
    if rates[0] == "adversarial_accuracy":
        rows.insert(0, [*_clean_row({"": cells}, rates[0])[0], *[None] * len(rates[1:])])
    return Table(
        "", words[0].upper() + words[1:], ["Attack", *map(title, rates)], rows, [_unlike_targets(cells)]
    )


def _unlike_targets(cells: list[Cell]) -> str:
    unlike = len({frozenset(cell.targets) for cell in cells}) > 1
    return "The rows have different targets: compare them target by target, or as a pair." * unlike


def _matrix(
    cells: list[Cell],
    columns: dict[str, list[Cell]],
    rate: str,
    label: Callable[[list[Cell]], Entry] = lambda own: own[0].attack,
) -> list[list[Entry]]:
    """A row for each attack."""
    values = [{cell.attack: Value(cell.estimate(rate)) for cell in column} for column in columns.values()]
    attacks = grouped(cells, lambda cell: cell.attack)
    return [[label(own), *(column.get(attack) for column in values)] for attack, own in attacks.items()]


def _clean_row(columns: dict[str, list[Cell]], rate: str) -> list[list[Entry]]:
    firsts = [column[0] for column in columns.values()]
    if not applies("clean_accuracy", firsts[0].rows[0]):
        return []
    label = (
        Label(CLEAN, "clean accuracy")
        if rate == "adversarial_accuracy"
        else Label("clean accuracy", "for reference")
    )
    return [[label, *(Value(cell.estimate("clean_accuracy")) for cell in firsts)]]


def _mean(cells: list[Cell], rate: str, victims: int) -> Value | None:
    samples = [cell.sample(rate) for cell in cells if not cell.white_box]
    remark = f"{len(samples)} of {victims} victims" if len(samples) < victims else ""
    return Value(estimate(samples), remark) if samples else None


def _remark(study: Study, cells: list[Cell]) -> str:
    surrogates = dict.fromkeys(study.short(row["surrogate"]) for cell in cells for row in cell.rows)
    source = " or ".join(surrogates) if len(surrogates) < 3 else count(len(surrogates), "surrogate")
    made = REMARKS.get(cells[0].kind) or f"on {source}" * (source not in cells[0].attack)
    targets = {target for cell in cells for target in cell.targets}
    return ", ".join(filter(None, [made, count(len(targets), "target") if targets else ""]))


def _bars(chart: Chart, columns: dict[str, list[Cell]], rate: str) -> Figure:
    series = []
    for name, cells in columns.items():
        clean = {CLEAN: cells[0].estimate("clean_accuracy")} if rate == "adversarial_accuracy" else {}
        series.append(Series(name, clean | {cell.attack: cell.estimate(rate) for cell in cells}))
    if series[1:]:
        return chart.bars(series, title(rate))
    (cells,) = columns.values()
    colours = {cell.attack: COLOURS[1] for cell in cells if cell.white_box}
    colours |= {cell.attack: RED for cell in cells if cell.kind == WORST_CASE}
    return chart.bars(series, title(rate), colours | {CLEAN: GREY, NOISE: GREY})


def _reading(cells: list[Cell], shown: str = "lead") -> str:
    lower = shown == "lead" and cells[0].lead_rate == "adversarial_accuracy"
    words = f"{'Lower' if lower else 'Higher'} is a stronger attack. Thin lines are 95% intervals."
    return words + f" {WHITE_BOX}\N{NO-BREAK SPACE}White-box." * any(cell.white_box for cell in cells)


def _undefended(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if not cell.defense]
