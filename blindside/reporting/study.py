"""The two tables that a report is drawn from: the rows of all its runs, and those rows pooled."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from blindside.reporting.identity import name_rows
from blindside.reporting.inputs import find_inputs
from blindside.reporting.intervals import Scores
from blindside.reporting.rates import Trial, estimate, image_scores
from blindside.reporting.run_info import RunInfo
from blindside.runs.reader import read_rows
from blindside.runs.results import (
    COLUMNS,
    CONTROLS,
    DTYPES,
    NOISE,
    PER_IMAGE,
    RATES,
    WORST_CASE,
    WORST_NOISE,
    as_table,
)

USUAL_EPS = 16
CONDITION = ["image_set", "attack_name", "victim_name", "defense_name", "eps", "goal"]  # of one result
MEASUREMENT = [*CONDITION, "aim", "seed", "clean_answers", "attacked_answers"]


class Study:
    """All that one report covers.

    Attributes:
        runs: Each run, by its folder.
        grids: The grids' tables, and their names for SPECs.
        copies: Every run's table in one, with the columns that `_read` adds. Missing text is empty.
            The index is the number of the result that a row belongs to.
        rows: The same with each measurement once, however many folders hold it.
        image_sets: The results on each set of images, by its name. `_pool` lists their columns.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self.runs, self.grids = find_inputs(folders)
        self.copies = _read(self.runs.values(), self.grids.labels)
        self.rows = distinct(self.copies)
        self.image_sets = {name: _results(own) for name, own in self.copies.groupby("image_set", sort=False)}

    def rows_of(self, results: pd.DataFrame | pd.Series) -> pd.DataFrame:
        """The rows behind one result or several."""
        return self.rows.loc[np.atleast_1d(results["number"])]

    def scores(self, number: int, rate: str, targets: frozenset[str] = frozenset()) -> Scores:
        """Each image's score in one result, over these of its targets or, given none, over all."""
        rows = self.rows.loc[[number]]
        if rate == "clean_accuracy":  # of the first row alone, as in `estimate`
            rows = rows.head(1)
        return image_scores(rows[rows["aim"].isin(targets)] if targets else rows, rate)


def distinct(rows: pd.DataFrame) -> pd.DataFrame:
    """Each measurement once."""
    return rows[~rows["measurement"].duplicated()]


def is_white_box(rows: pd.DataFrame) -> bool:
    """Noise mirrors its run's white-box rows, so it is marked only for a victim that every run knew."""
    return bool(rows["white_box"].all() if rows["attack"].iloc[0] == NOISE else rows["white_box"].any())


def members(specs: str, hashes: str) -> list[tuple[str, str]]:
    """The SPEC and hash of each model in a row's `surrogate`, which may be an ensemble."""
    return list(zip(specs.split(" + "), hashes.split(" + "), strict=False)) if specs else []


def by_goal(results: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The untargeted results and then the targeted ones, where there are any."""
    return list(results.groupby("goal"))[::-1]


def by_victim(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The victims come in the order in which the runs list them."""
    return dict(list(results.groupby("victim", observed=True)))


def undefended(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["defense"] == ""]


def headline(results: pd.DataFrame) -> pd.DataFrame:
    """The undefended results at one budget: the largest with a worst case, or else the most studied."""
    results = undefended(results)
    budgets = results["eps"]
    if with_worst_case := list(budgets[results["kind"] == WORST_CASE]):
        return results[budgets == max(with_worst_case)]
    studied = list(budgets[results["is_transfer"]])
    main = max(set(budgets), key=lambda eps: (studied.count(eps), eps == USUAL_EPS, eps), default=None)
    return results[budgets == main]


def strongest(results: pd.DataFrame) -> pd.Series | None:
    """The worst case if there is one, or else the most successful black-box attack."""
    is_worst_case = results["kind"] == WORST_CASE
    attacks = results[is_worst_case if is_worst_case.any() else results["is_transfer"]]
    return None if attacks.empty else attacks.loc[attacks["success"].idxmax()]


def _read(runs: Iterable[RunInfo], labels: Mapping[str, str]) -> pd.DataFrame:
    """The runs' tables, joined. It gains the names of `name_rows`, and these columns.

    `run` and `line` say where a row stands. `goal` is `targeted` or `untargeted`, and `aim` is the target's
    name. The `_answers` are hashes of the predictions. Copies of one row share a `measurement` number.
    """
    finished = [run for run in runs if run.files.results.is_file()]
    if not finished:
        return pd.DataFrame(columns=[*COLUMNS, "run", "image_set", "measurement"])
    read = {run: read_rows(run.files.path, per_image=True) for run in finished}
    rows = as_table([row for own in read.values() for row in own], COLUMNS + PER_IMAGE)
    rows["run"] = [run for run, own in read.items() for _ in own]
    rows["line"] = [line for own in read.values() for line in range(len(own))]
    rows["aim"] = rows["target_name"].fillna(rows["target"].astype("string")).fillna("")
    rows["goal"] = np.where(rows["aim"] == "", "untargeted", "targeted")
    rows["clean_answers"] = [hash(one.tobytes()) for one in rows["clean_predictions"]]
    rows["attacked_answers"] = [hash(one.tobytes()) for one in rows["adversarial_predictions"]]
    rows = rows.fillna({name: "" for name, dtype in DTYPES.items() if dtype == "string"})
    name_rows(rows, labels)
    rows["trial"] = [Trial((one.image_set, one.victim_name), one.aim, one.seed) for one in rows.itertuples()]
    rows["measurement"] = rows.groupby(MEASUREMENT, dropna=False).ngroup()
    # The report takes thousands of small slices, which is several times faster if all columns have one type.
    return rows.astype(object).copy().set_index(rows.groupby(CONDITION, sort=False).ngroup())


def _results(copies: pd.DataFrame) -> pd.DataFrame:
    """In order: noise, black-box attacks from weak to strong, their worst case, and white-box attacks."""
    results = pd.DataFrame([_pool(own) for _, own in copies.groupby(level=0)], dtype=object)
    results = results.astype({"white_box": bool, "is_transfer": bool, "success": float, "passes": float})
    results["victim"] = pd.Categorical(results["victim"], copies["victim_name"].unique())
    for _, own in results.groupby(["attack", "goal"]):
        main = own if undefended(own).empty else headline(own)
        black_box = main["success"][~main["white_box"]]
        tier = {NOISE: 0, WORST_NOISE: 0, WORST_CASE: 2}.get(own["kind"].iloc[0], 3 if black_box.empty else 1)
        results.loc[own.index, ["tier", "strength"]] = tier, 0.0 if black_box.empty else black_box.mean()
    return results.sort_values(["tier", "strength", "attack", "eps"])


def _pool(copies: pd.DataFrame) -> dict[str, object]:
    """A result: one attack on one victim, under one defence and budget, over all its targets and seeds."""
    rows, first, white_box = distinct(copies), copies.iloc[0], is_white_box(copies)
    estimates = {rate: estimate(rows, rate, white_box) for rate in RATES if pd.notna(first[rate])}
    harm = "fooling_rate" if first.true_labels is None else "accuracy_drop"
    success_rate = "targeted_success" if first.goal == "targeted" else harm
    return {
        "number": first.name,
        "split": first.image_set,
        "images": first.images,
        "attack": first.attack_name,
        "victim": first.victim_name,
        "defense": first.defense_name,
        "eps": first.eps,
        "goal": first.goal,
        "targets": [aim for aim in rows["aim"].unique() if aim],
        "milliseconds": 1000 * rows["seconds"].dropna().mean() / first.images,  # to craft one image
        "passes": rows["surrogate_passes"].dropna().mean(),
        "step": first.step,
        "curve": first.curve,  # the name that its steps share
        "kind": first.attack,  # whatever the attack is named
        "white_box": white_box,
        "is_transfer": not white_box and first.attack not in (*CONTROLS, WORST_CASE),  # one black-box attack
        "success_rate": success_rate,  # the rate that grows with the attack's strength
        "success": estimates[success_rate].value,
        # The rate that says most plainly how the victim fared.
        "lead_rate": "adversarial_accuracy" if success_rate == "accuracy_drop" else success_rate,
        **{rate: estimates.get(rate) for rate in RATES},
    }
