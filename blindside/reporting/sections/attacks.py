"""Each attack's result by victim, by budget, by defence and by target."""

from collections.abc import Mapping
from dataclasses import asdict

import pandas as pd

from blindside.reporting.charts import COLOURS, GREY, RED, Chart, Series
from blindside.reporting.content import WHITE_BOX, Entry, Figure, Label, Section, Table, Value, marked
from blindside.reporting.naming import count, count_targets, short_name
from blindside.reporting.rates import MEANINGS, estimate, title
from blindside.reporting.study import Study, by_goal, by_victim, headline, undefended
from blindside.runs.results import NOISE, RATES, WORST_CASE, WORST_NOISE

Columns = Mapping[str, pd.DataFrame]  # the results under each heading of a table

MOST_BARS = 64  # beyond this, the table is easier to read than the chart
CLEAN = "no attack"
CONTROL_COLOURS = {NOISE: GREY, WORST_NOISE: GREY, WORST_CASE: RED}
REMARKS = {
    NOISE: "random control",
    WORST_NOISE: "per image, over as many tries of noise",
    WORST_CASE: "per image, over all transfer attacks",
}


def victims(study: Study, results: pd.DataFrame) -> Section:
    section = Section("Attacks", "Random noise of the same size is the control that an attack has to beat.")
    for goal, aimed in by_goal(results):
        main, lead = headline(aimed), aimed["lead_rate"].iloc[0]
        main_eps = main["eps"].max()
        rates = [lead, "accuracy_drop", "fooling_rate"] if lead == "adversarial_accuracy" else [lead]
        for eps, shown in undefended(aimed).groupby("eps"):
            if shown["victim"].nunique() == 1:
                section.tables.append(_rates_table(study, shown, rates, folded=eps != main_eps))
                continue
            for rate in rates if eps == main_eps else [lead]:
                section.tables.append(_victim_table(study, shown, rate, rate != lead or eps != main_eps))
        if 0 < len(main) <= MOST_BARS:
            words = f"{goal.capitalize()} attacks at {main_eps}/255"
            chart = Chart(f"attacks {goal}", words, _caption(main, lead))
            section.figures.append(_bars(chart, by_victim(main), lead))
    section.sheets["all-rates"] = _sheet(results)
    return section


def budgets(results: pd.DataFrame) -> Section:
    section = Section("Budget", "The budget is the largest change to any pixel, in 8-bit levels.")
    for goal, aimed in by_goal(results):
        for victim, own in by_victim(undefended(aimed)).items():
            if own["eps"].nunique() == 1:
                continue
            rate, name = own["success_rate"].iloc[0], f"budget {goal} {victim}"
            series = [
                Series(
                    marked(attack, line["white_box"].iloc[0]),
                    line.set_index("eps")[rate].to_dict(),
                    CONTROL_COLOURS.get(line["kind"].iloc[0]),
                )
                for attack, line in own.groupby("attack", sort=False)
            ]
            chart = Chart(name, f"{goal.capitalize()} attacks on {victim}", _caption(own, rate))
            section.figures.append(chart.lines(series, "Budget (levels of 255)", title(rate)))
            columns = {f"{eps}/255": shown for eps, shown in own.groupby("eps")}
            words = f"{title(rate)} by budget: {goal} attacks on {victim}"
            section.tables.append(
                Table(name, words, ["Attack", *columns], _attack_rows(own, columns, rate), folded=True)
            )
    return section


def defenses(results: pd.DataFrame) -> Section:
    section = Section(
        "Defences",
        "Clean images pass through each defence too. An attacker who knew of the defence could do better.",
    )
    for goal, aimed in by_goal(results):
        for victim, own in by_victim(aimed).items():
            rate, defended = own["lead_rate"].iloc[0], set(own["eps"][own["defense"] != ""])
            main_eps = max(defended & set(headline(own)["eps"]) or defended, default=None)
            for eps, shown in own[own["eps"].isin(defended)].groupby("eps"):
                columns = {defense or "no defence": column for defense, column in shown.groupby("defense")}
                name, words = f"defences {goal} {victim} eps {eps}", f"{victim}, {goal} attacks at {eps}/255"
                rows = _clean_row(columns, rate) + _attack_rows(shown, columns, rate)
                header, notes = ["Attack", *columns], [MEANINGS[rate]]
                section.tables.append(
                    Table(name, f"{title(rate)} by defence: {words}", header, rows, notes, eps != main_eps)
                )
                if eps == main_eps and len(shown) <= MOST_BARS:
                    section.figures.append(_bars(Chart(name, words, _caption(shown, rate)), columns, rate))
    return section


def targets(study: Study, results: pd.DataFrame) -> Section:
    section = Section("Targets", "How often the victim answers with each class that was aimed at.")
    rate = "targeted_success"
    for victim, own in by_victim(results[results["goal"] == "targeted"]).items():
        main = headline(own)
        aims = main["targets"].explode().unique()
        if len(aims) < 2:
            continue
        series = []
        for _, result in main.iterrows():
            by_aim = study.rows_of(result).groupby("aim", sort=False)
            points = {aim: estimate(rows, rate, result.white_box) for aim, rows in by_aim}
            series.append(Series(result.attack, points, CONTROL_COLOURS.get(result.kind)))
        name, words = f"targets {victim}", f"{victim} at {main['eps'].max()}/255"
        rows: list[list[Entry]] = [[aim, *(Value(one.points.get(aim)) for one in series)] for aim in aims]
        header, drawn = ["Target", *main["attack"]], sum(len(one.points) for one in series) <= MOST_BARS
        section.tables.append(
            Table(name, f"{title(rate)} by target: {words}", header, rows, [MEANINGS[rate]], drawn)
        )
        # The table is enough for a victim that the attacker had, unless it is the only one.
        if drawn and not (results["victim"].nunique() > 1 and main["white_box"].all()):
            section.figures.append(Chart(name, words, _caption(main, rate)).bars(series, title(rate)))
    return section


def _sheet(results: pd.DataFrame) -> pd.DataFrame:
    """Every rate of every result, one to a line."""
    index = ["split", "victim", "attack", "defense", "eps", "targets", "images"]
    rates = results.assign(targets=results["targets"].map(len)).set_index(index)[list(RATES)]
    found = rates.rename_axis(columns="rate").stack(future_stack=True).dropna()
    return pd.DataFrame(map(asdict, found), found.index).rename(columns={"spread": "sd"}).reset_index()


def _victim_table(study: Study, results: pd.DataFrame, rate: str, folded: bool) -> Table:
    columns, first = by_victim(results), results.iloc[0]
    rows = [[*row, None] for row in _clean_row(columns, rate)]
    for attack, *values in _attack_rows(results, columns, rate):
        own = results[results["attack"] == attack]
        black_box = own[~own["white_box"]]
        remark = f"{len(black_box)} of {len(columns)} victims" if len(black_box) < len(columns) else ""
        mean = None if black_box.empty else Value(estimate(study.rows_of(black_box), rate), remark)
        rows.append([_label(study, own), *values, mean])
    words = f"{title(rate)}: {first.goal} attacks at {first.eps}/255"
    header, notes = ["Attack", *columns, "Black-box mean"], [MEANINGS[rate], _unlike_targets(results)]
    return Table(f"{rate} eps {first.eps}", words, header, rows, notes, folded)


def _rates_table(study: Study, results: pd.DataFrame, rates: list[str], folded: bool) -> Table:
    """With a single victim, there is room for every rate side by side."""
    first = results.iloc[0]
    rows: list[list[Entry]] = [
        [_label(study, own), *map(Value, own.iloc[0][rates])]
        for _, own in results.groupby("attack", sort=False)
    ]
    if rates[0] == "adversarial_accuracy":
        rows.insert(0, [Label(CLEAN, "clean accuracy"), Value(first.clean_accuracy), None, None])
    words = f"{first.goal.capitalize()} attacks on {first.victim} at {first.eps}/255"
    header, notes = ["Attack", *map(title, rates)], [_unlike_targets(results)]
    return Table(f"{first.goal} eps {first.eps}", words, header, rows, notes, folded)


def _unlike_targets(results: pd.DataFrame) -> str:
    if results["targets"].map(frozenset).nunique() == 1:
        return ""
    return "The rows have different targets: compare them target by target, or as a pair."


def _attack_rows(results: pd.DataFrame, columns: Columns, rate: str) -> list[list[Entry]]:
    values = [column.set_index("attack")[rate].map(Value) for column in columns.values()]
    return [[attack, *(column.get(attack) for column in values)] for attack in results["attack"].unique()]


def _clean_row(columns: Columns, rate: str) -> list[list[Entry]]:
    clean = [column["clean_accuracy"].iloc[0] for column in columns.values()]
    is_baseline = rate == "adversarial_accuracy"
    label = Label(CLEAN, "clean accuracy") if is_baseline else Label("clean accuracy", "for reference")
    return [[label, *map(Value, clean)]] if clean[0] else []


def _label(study: Study, results: pd.DataFrame) -> Label:
    """One attack's name, with what it was crafted on and aimed at."""
    first, aims = results.iloc[0], results["targets"].explode().dropna().unique()
    surrogates = dict.fromkeys(
        short_name(one, study.grids.labels) for one in study.rows_of(results)["surrogate"]
    )
    source = " or ".join(surrogates) if len(surrogates) < 3 else count(len(surrogates), "surrogate")
    made = REMARKS.get(first.kind, "" if source in first.attack else f"on {source}")
    return Label(first.attack, ", ".join(filter(None, [made, count_targets(aims) if len(aims) else ""])))


def _bars(chart: Chart, columns: Columns, rate: str) -> Figure:
    series = []
    for name, results in columns.items():
        clean = {CLEAN: results["clean_accuracy"].iloc[0]} if rate == "adversarial_accuracy" else {}
        series.append(Series(name, clean | results.set_index("attack")[rate].to_dict()))
    if len(series) > 1:
        return chart.bars(series, title(rate))
    (results,) = columns.values()
    colours = dict.fromkeys(results["attack"][results["white_box"]], COLOURS[1])
    for kind, colour in CONTROL_COLOURS.items():
        colours |= dict.fromkeys(results["attack"][results["kind"] == kind], colour)
    return chart.bars(series, title(rate), colours | {CLEAN: GREY})


def _caption(results: pd.DataFrame, rate: str) -> str:
    lower = rate == "adversarial_accuracy"
    words = f"{'Lower' if lower else 'Higher'} is a stronger attack. Thin lines are 95% intervals."
    return f"{words} {WHITE_BOX}\N{NO-BREAK SPACE}White-box." if results["white_box"].any() else words
