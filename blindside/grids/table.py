"""A grid's table: which results make each cell, beside the paper's figure. `blindside report` draws it."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, get_args

from blindside.core.files import replacing
from blindside.errors import InputError
from blindside.grids.planner import NAMED_SETS, Plan, PlannedTest, Point
from blindside.grids.quoted import read_quoted
from blindside.grids.schema import Axis
from blindside.runs.job import Job

AVERAGED: tuple[Axis, ...] = ("datasets", "victims", "targets")
AVERAGE = "Average"
SMALL = "Small scale: these figures show the grid working, and are not comparable with any quoted ones."


@dataclass(frozen=True)
class CellPart:
    """The rows of one test's results that have this victim, defence, budget, target and step.

    A target or step of None stands for all.
    """

    test: PlannedTest
    victim: str
    defense: str
    budget: str
    target: str | None
    step: int | None


class GridTable:
    """Lays a plan out. It needs no results, so a bad layout is refused before any job runs."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.grid = plan, plan.grid
        self.axes = self._axes()
        self.columns = self.grid.columns
        varied = [axis for axis, labels in self.axes.items() if len(labels) > 1 or axis == "attacks"]
        self.rows = self.grid.rows or [axis for axis in varied if axis not in (*self.columns, "targets")]
        self._check(varied)
        self.quoted = read_quoted(self.grid.quoted) if self.grid.quoted else {}
        self.cells = self._cells()  # by row and column

    def describe(self, out: Path, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
        """Its entry in `folder`'s `comparison.json`, and its names for SPECs."""
        grid, notes = self.grid, [*self.grid.notes, *self.plan.not_run]
        if self.plan.scale == "small":
            notes.insert(0, SMALL)
        results = _GridResults(self.plan, out)
        if unfinished := [job for job in self.plan.jobs if job.name not in results.finished]:
            notes.append(f"Cells that need these unfinished jobs are empty: {_some(unfinished)}.")
        if self.quoted and all(self._quote(*cell) is None for cell in self.cells):
            row, column = next(iter(self.cells))
            notes.append(f"No quoted figure has a cell's labels, such as {row} and {column}.")
        is_targeted = grid.targets or any(variant.targets for variant in grid.variants.values())
        table = {
            "title": grid.title,
            "source": grid.source,
            "metric": grid.metric or ("targeted_success" if is_targeted else "accuracy_drop"),
            "chart": grid.chart,
            "x_label": grid.x_label,
            "notes": notes,
            "cells": [
                {"row": row, "column": column, "quoted": self._quote(row, column)}
                | results.select(parts, folder)
                for (row, column), parts in self.cells.items()
            ],
        }
        return table, results.labels()

    def _axes(self) -> dict[Axis, list[str]]:
        grid, plan = self.grid, self.plan
        return {
            "datasets": [str(plan.names.dataset(name).label) for name in grid.datasets],
            "surrogates": grid.surrogates,
            "attacks": grid.attacks,
            "steps": [str(step) for step in grid.steps],
            "variants": list(grid.variants),
            "victims": list(plan.victims),
            "defenses": list(plan.defenses),
            "budgets": grid.budgets,
            "targets": [str(target) for target in grid.targets if [target] not in NAMED_SETS],
        }

    def _check(self, varied: list[Axis]) -> None:
        shown = [*self.rows, *self.columns]
        for axis in get_args(Axis):
            if shown.count(axis) > 1:
                raise InputError(f"{axis} cannot be in both rows and columns")
            if axis in shown and not self.axes[axis]:
                raise InputError(f"rows or columns has {axis}, and the grid lists none")
            if axis in varied and len(self.axes[axis]) > 1 and axis not in (*shown, *AVERAGED):
                raise InputError(f"the table would average over {axis}: add it to rows or columns")
        if "targets" in shown and any(variant.targets for variant in self.grid.variants.values()):
            raise InputError("targets cannot be in rows or columns when variants change them")
        if self.grid.average and (len(self.columns) > 1 or self.columns[0] not in AVERAGED):
            raise InputError(f"average needs columns of one of {', '.join(AVERAGED)}")

    def _cells(self) -> dict[tuple[str, str], list[CellPart]]:
        by_target = "targets" in (*self.rows, *self.columns)
        targets: list[str | None] = [*self.axes["targets"]] if by_target else [None]
        steps: list[int | None] = [*self.grid.steps] or [None]
        cells = defaultdict[tuple[str, str], list[CellPart]](list)
        order: dict[tuple[str, str], list[int]] = {}
        for (point, tests), victim, defense, budget, target, step in product(
            self.plan.tests.items(), self.plan.victims, self.plan.defenses, self.grid.budgets, targets, steps
        ):
            place = self._place(point)
            place |= {"victims": victim, "defenses": defense, "budgets": budget, "targets": target}
            own_step = None
            if step is not None:
                place["steps"], own_step = str(step), step - self.plan.names.attack(point.attack).setup_steps
            row, column = (
                " / ".join(filter(None, map(place.get, axes))) for axes in (self.rows, self.columns)
            )
            ranks = [
                self.axes[axis].index(label) if (label := place[axis]) else len(self.axes[axis])
                for axis in (*self.rows, *self.columns)
            ]
            parts = [
                CellPart(test, victim, defense, budget, target, own_step)
                for test in tests
                if victim in self.plan.scored and (target is None or target in map(str, test.targets))
            ]
            cells[row, column] += parts
            order[row, column] = ranks
            if self.grid.average and len(self.axes[self.columns[0]]) > 1:
                cells[row, AVERAGE] += parts
                order[row, AVERAGE] = [*ranks[:-1], len(self.axes[self.columns[0]])]
        return {cell: cells[cell] for cell in sorted(cells, key=order.__getitem__)}

    def _place(self, point: Point) -> dict[Axis, str | None]:
        return {
            "datasets": self.plan.names.dataset(point.dataset).label,
            "surrogates": point.surrogate,
            "attacks": point.attack,
            "variants": point.variant,
        }

    def _quote(self, row: str, column: str) -> float | None:
        """The paper's average only goes beside an average over the same columns."""
        figures = self.quoted.get(row, {})
        if column == AVERAGE and figures.keys() != {AVERAGE, *self.axes[self.columns[0]]}:
            return None
        return figures.get(column)


def write_tables(tables: Sequence[GridTable], out: Path, folder: Path) -> None:
    """Write `comparison.json` into `folder`, for the runs in `out` as they stand."""
    content: dict[str, Any] = {"format": 1, "tables": [], "labels": {}}
    for table in tables:
        entry, labels = table.describe(out, folder)
        content["tables"].append(entry)
        content["labels"] |= labels
    with replacing(folder / "comparison.json") as scratch:
        scratch.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")


class _GridResults:
    """Translates the grid's cells into the runs, and the rows of their results, that make them."""

    def __init__(self, plan: Plan, out: Path) -> None:
        from blindside.grids.matching import RecordedNames  # pandas would slow down a dry run

        self.plan, self.out = plan, out
        self.finished = {job.name for job in plan.jobs if job.finished(out)}
        tests = {test.job.name: test for tests in plan.tests.values() for test in tests}
        self.names = {name: RecordedNames(plan, tests[name], out) for name in tests if name in self.finished}

    def select(self, parts: list[CellPart], folder: Path) -> dict[str, Any]:
        """A cell's runs and filter. With a run unfinished it has none, since the rest would mislead."""
        jobs = {part.test.job.name: part.test.job for part in parts}
        if not jobs or not jobs.keys() <= self.finished:
            return {"runs": [], "where": {}}
        where = defaultdict[str, set[str]](set)
        for part in parts:
            names = self.names[part.test.job.name]
            where["method"].add(part.test.job.settings["model.method"])
            where["victim"].add(names.victims[part.victim])
            where["defense"].add(names.defenses[part.defense])
            where["eps"].add(part.budget.removesuffix("/255"))
            if part.step is not None:
                where["step"].add(str(part.step))
            if part.target is not None:
                where["target_name"].add(names.target(part.target))
        if len({part.victim for part in parts}) == len(self.plan.scored) > 1:
            del where["victim"]
        return {
            "runs": [Path(os.path.relpath(job.folder(self.out), folder)).as_posix() for job in jobs.values()],
            "where": {column: sorted(one) if len(one) > 1 else one.pop() for column, one in where.items()},
        }

    def labels(self) -> dict[str, str]:
        """The grid's name for each SPEC."""
        labels = {model.spec: name for name, model in self.plan.names.define.models.items() if model.spec}
        labels |= {str(job.product(self.out)): job.label for job in self.plan.jobs if job.command == "fit"}
        for names in self.names.values():
            labels |= {spec: name for name, spec in names.victims.items()}
        return labels


def _some(jobs: list[Job]) -> str:
    more = f"; and {len(jobs) - 5} more" if len(jobs) > 5 else ""
    return "; ".join(f"{job.command} {job.label}" for job in jobs[:5]) + more
