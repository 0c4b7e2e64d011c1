"""Success against surrogate passes, for attacks that were scored along their run."""

import pandas as pd

from blindside.reporting.charts import Chart, Series
from blindside.reporting.content import Entry, Label, Section, Table, Value, marked
from blindside.reporting.rates import title
from blindside.reporting.study import by_goal, by_victim, headline

TEXT = "A pass is one image through one surrogate. It measures an attack's work on any hardware."


def section(results: pd.DataFrame) -> Section:
    found = Section("Passes", TEXT)
    for goal, aimed in by_goal(results):
        main = headline(aimed)
        for victim, own in by_victim(main[main["passes"] > 0]).items():
            if own["step"].isna().all():
                continue
            own, rate = own.sort_values("passes"), own["success_rate"].iloc[0]
            series = []
            rows: list[list[Entry]] = []
            for curve, points in own.groupby("curve"):
                name = marked(curve, points["white_box"].all())
                series.append(Series(name, points.set_index("passes")[rate].to_dict()))
                for _, point in points.iterrows():
                    step = "" if pd.isna(point.step) else f"step {point.step}"
                    rows.append([Label(name, step), point.passes, point.milliseconds, Value(point[rate])])
            name, words = f"passes {goal} {victim}", f"{goal.capitalize()} attacks on {victim}"
            chart = Chart(
                name, words, "Up and left is better for the attacker. Thin lines are 95% intervals."
            )
            found.figures.append(chart.lines(series, "Surrogate passes for each image", title(rate)))
            header = ["Attack", "Passes", "Crafting (ms per image)", title(rate)]
            found.tables.append(Table(name, f"{words}, by passes", header, rows, folded=True))
    return found
