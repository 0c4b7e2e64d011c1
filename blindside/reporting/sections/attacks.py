"""Each attack's result by victim, by budget, by defence and by target."""

from collections.abc import Callable
from dataclasses import asdict

import pandas as pd

from blindside.reporting.charts import COLOURS, GREY, RED, Chart, Series
from blindside.reporting.content import WHITE_BOX, Entry, Figure, Label, Section, Table, Value, marked
from blindside.reporting.naming import count
from blindside.reporting.rates import MEANINGS, applies, estimate, grouped, mean_rate, target_of, title
from blindside.reporting.study import ImageSet, Result, Study, by_attack, headline, undefended
from blindside.runs.results import NOISE, RATES, WORST_CASE

MOST_BARS = 64  # beyond this, the table is easier to read than the chart
CLEAN = "no attack"
CONTROL_COLOURS = {NOISE: GREY, WORST_CASE: RED}
REMARKS = {NOISE: "random control", WORST_CASE: "per image, over all transfer attacks"}


def by_victim(study: Study, images: ImageSet) -> Section:
    section = Section("Attacks", "Random noise of the same size is the control that an attack has to beat.")
    for goal, results in images.goals().items():
        main, lead = headline(results), results[0].lead_rate
        rates = [lead, "accuracy_drop", "fooling_rate"] if lead == "adversarial_accuracy" else [lead]
        for eps, shown in sorted(grouped(undefended(results), lambda result: result.eps).items()):
            if len(images.by_victim(shown)) == 1:
                table = _rates_table(study, shown, rates, f"{goal} attacks on {shown[0].victim} at {eps}/255")
                table.name, table.folded = f"{goal} eps {eps}", eps != main[0].eps
                section.tables.append(table)
                continue
            for rate in rates if eps == main[0].eps else [lead]:
                table = _victim_table(study, images, shown, rate, f"{goal} attacks at {eps}/255")
                table.name, table.folded = f"{rate} eps {eps}", rate != lead or eps != main[0].eps
                section.tables.append(table)
        if 0 < len(main) <= MOST_BARS:
            chart = Chart(
                f"attacks {goal}", f"{goal.capitalize()} attacks at {main[0].eps}/255", _caption(main, lead)
            )
            section.figures.append(_bars(chart, images.by_victim(main), lead))
    section.tables.sort(key=lambda table: table.folded)
    return section


def by_budget(images: ImageSet) -> Section:
    section = Section("Budget", "The budget is the largest change to any pixel, in 8-bit levels.")
    for goal, results in images.goals().items():
        for victim, own in images.by_victim(undefended(results)).items():
            budgets = sorted({result.eps for result in own})
            if len(budgets) == 1:
                continue
            rate, name, words = own[0].success_rate, f"budget {goal} {victim}", f"{goal} attacks on {victim}"
            series = [
                Series(
                    marked(line[0].attack, line[0].white_box),
                    {one.eps: one.estimate(rate) for one in line},
                    CONTROL_COLOURS.get(line[0].kind),
                )
                for line in by_attack(own).values()
            ]
            chart = Chart(name, words[0].upper() + words[1:], _caption(own, rate))
            section.figures.append(chart.lines(series, "Budget (levels of 255)", title(rate)))
            columns = {f"{eps}/255": [result for result in own if result.eps == eps] for eps in budgets}
            rows = _matrix(own, columns, rate)
            section.tables.append(
                Table(name, f"{title(rate)} by budget: {words}", ["Attack", *columns], rows, folded=True)
            )
    return section


def by_defense(images: ImageSet) -> Section:
    section = Section(
        "Defences",
        "Clean images pass through each defence too. An attacker who knew of the defence could do better.",
    )
    for goal, results in images.goals().items():
        for victim, own in images.by_victim(results).items():
            budgets = grouped(own, lambda result: result.eps)
            defended = [eps for eps, shown in budgets.items() if any(result.defense for result in shown)]
            main = next(
                (result.eps for result in headline(own) if result.eps in defended), max(defended, default=0)
            )
            for eps in sorted(defended):
                shown, rate = budgets[eps], own[0].lead_rate
                columns = grouped(
                    sorted(shown, key=lambda result: result.defense),
                    lambda result: result.defense or "no defence",
                )
                name, words = f"defences {goal} {victim} eps {eps}", f"{victim}, {goal} attacks at {eps}/255"
                rows = _clean_row(columns, rate) + _matrix(shown, columns, rate)
                header, notes = ["Attack", *columns], [MEANINGS[rate]]
                section.tables.append(
                    Table(name, f"{title(rate)} by defence: {words}", header, rows, notes, eps != main)
                )
                if eps == main and len(shown) <= MOST_BARS:
                    section.figures.append(_bars(Chart(name, words, _caption(shown, rate)), columns, rate))
    section.tables.sort(key=lambda table: table.folded)
    return section


def by_target(images: ImageSet) -> Section:
    section = Section("Targets", "How often the victim answers with each class that was aimed at.")
    rate = "targeted_success"
    for victim, own in images.by_victim(images.goals().get("targeted", [])).items():
        results = headline(own)
        targets = list(dict.fromkeys(target for result in results for target in result.targets))
        if len(targets) < 2:
            continue
        found = {
            result: {
                target: estimate([mean_rate(rows, rate)], white_box=result.white_box)
                for target, rows in grouped(result.rows, target_of).items()
            }
            for result in results
        }
        name, words = f"targets {victim}", f"{victim} at {results[0].eps}/255"
        rows: list[list[Entry]] = [
            [target, *(Value(found[result].get(target)) for result in results)] for target in targets
        ]
        drawn = sum(map(len, found.values())) <= MOST_BARS
        header = ["Target", *(result.attack for result in results)]
        section.tables.append(
            Table(name, f"{title(rate)} by target: {words}", header, rows, [MEANINGS[rate]], drawn)
        )
        # The table is enough for a victim that the attacker had, unless it is the only one.
        if drawn and not (len(images.victims) > 1 and all(result.white_box for result in results)):
            series = [
                Series(result.attack, found[result], CONTROL_COLOURS.get(result.kind)) for result in results
            ]
            section.figures.append(Chart(name, words, _caption(results, rate)).bars(series, title(rate)))
    return section


def sheet(study: Study) -> pd.DataFrame:
    """Every rate of every result, one to a line."""
    lines = [
        {
            "split": images.name,
            "victim": result.victim,
            "attack": result.attack,
            "defense": result.defense,
            "eps": result.eps,
            "targets": len(result.targets),
            "images": images.first["images"],
            "rate": rate,
            **asdict(result.estimate(rate)),
        }
        for images in study.image_sets
        for result in images.results
        for rate in RATES
        if applies(rate, result.rows[0])
    ]
    return pd.DataFrame(lines).rename(columns={"spread": "sd"})


def _victim_table(study: Study, images: ImageSet, results: list[Result], rate: str, words: str) -> Table:
    columns = images.by_victim(results)
    rows = _matrix(results, columns, rate, lambda own: Label(own[0].attack, _remark(study, own)))
    for row, own in zip(rows, by_attack(results).values(), strict=True):
        row.append(_mean(own, rate, len(columns)))
    rows = [[*row, None] for row in _clean_row(columns, rate)] + rows
    header = ["Attack", *columns, "Black-box mean"]
    return Table("", f"{title(rate)}: {words}", header, rows, [MEANINGS[rate], _unlike_targets(results)])


def _rates_table(study: Study, results: list[Result], rates: list[str], words: str) -> Table:
    """With a single victim, there is room for every rate side by side."""
    rows: list[list[Entry]] = [
        [Label(result.attack, _remark(study, [result])), *(Value(result.estimate(rate)) for rate in rates)]
        for result in results
    ]
    if rates[0] == "adversarial_accuracy":
        rows.insert(0, [*_clean_row({"": results}, rates[0])[0], *(None for _ in rates[1:])])
    return Table(
        "", words[0].upper() + words[1:], ["Attack", *map(title, rates)], rows, [_unlike_targets(results)]
    )


def _unlike_targets(results: list[Result]) -> str:
    if len({frozenset(result.targets) for result in results}) == 1:
        return ""
    return "The rows have different targets: compare them target by target, or as a pair."


def _matrix(
    results: list[Result],
    columns: dict[str, list[Result]],
    rate: str,
    label: Callable[[list[Result]], Entry] = lambda own: own[0].attack,
) -> list[list[Entry]]:
    """A row for each attack."""
    values = [
        {result.attack: Value(result.estimate(rate)) for result in column} for column in columns.values()
    ]
    attacks = by_attack(results)
    return [[label(own), *(column.get(attack) for column in values)] for attack, own in attacks.items()]


def _clean_row(columns: dict[str, list[Result]], rate: str) -> list[list[Entry]]:
    firsts = [column[0] for column in columns.values()]
    if not firsts[0].labelled:
        return []
    label = (
        Label(CLEAN, "clean accuracy")
        if rate == "adversarial_accuracy"
        else Label("clean accuracy", "for reference")
    )
    return [[label, *(Value(result.estimate("clean_accuracy")) for result in firsts)]]


def _mean(results: list[Result], rate: str, victims: int) -> Value | None:
    means = [result.mean(rate) for result in results if not result.white_box]
    remark = f"{len(means)} of {victims} victims" if len(means) < victims else ""
    return Value(estimate(means), remark) if means else None


def _remark(study: Study, results: list[Result]) -> str:
    surrogates = dict.fromkeys(study.short(row["surrogate"]) for result in results for row in result.rows)
    source = " or ".join(surrogates) if len(surrogates) < 3 else count(len(surrogates), "surrogate")
    made = REMARKS.get(results[0].kind, "" if source in results[0].attack else f"on {source}")
    targets = {target for result in results for target in result.targets}
    return ", ".join(filter(None, [made, count(len(targets), "target") if targets else ""]))


def _bars(chart: Chart, columns: dict[str, list[Result]], rate: str) -> Figure:
    series = []
    for name, results in columns.items():
        clean = {CLEAN: results[0].estimate("clean_accuracy")} if rate == "adversarial_accuracy" else {}
        series.append(Series(name, clean | {result.attack: result.estimate(rate) for result in results}))
    if len(series) > 1:
        return chart.bars(series, title(rate))
    (results,) = columns.values()
    colours = {result.attack: COLOURS[1] for result in results if result.white_box}
    colours |= {result.attack: RED for result in results if result.kind == WORST_CASE}
    return chart.bars(series, title(rate), colours | {CLEAN: GREY, NOISE: GREY})


def _caption(results: list[Result], rate: str) -> str:
    lower = rate == "adversarial_accuracy"
    words = f"{'Lower' if lower else 'Higher'} is a stronger attack. Thin lines are 95% intervals."
    if any(result.white_box for result in results):
        words += f" {WHITE_BOX}\N{NO-BREAK SPACE}White-box."
    return words
