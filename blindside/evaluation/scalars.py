"""A results table as named numbers, for a logger, a sweep and the value of `trainer.test`."""

from collections.abc import Sequence

import pandas as pd

from blindside.runs.results import NOISE, RATES


def scalars(table: pd.DataFrame, attack_names: Sequence[str]) -> dict[str, float]:
    """Each row's rates, their means for each attack, and their means over all attacks.

    A row's name is `test/ATTACK/VICTIM/RATE`, with its defence, its budget if there are several, its target
    and its step before the rate. The means, `test/ATTACK/RATE` and `test/RATE`, are over the undefended rows
    at the last step. They leave out white-box rows unless there are no others, and the last leaves out noise.
    """
    table = table.assign(name=list(attack_names))
    attacks = table[table["attack"] != NOISE]
    named = _means("test", table if attacks.empty else attacks)
    for name, rows in table.groupby("name", sort=False):
        named |= _means(f"test/{name}", rows)
    has_budgets = table["eps"].nunique() > 1
    for _, row in table.iterrows():
        parts = ["test", row["name"], row["victim"], row["defense"]]
        parts += [f"eps-{row['eps']}" if has_budgets else None, row["target_name"]]
        parts += [f"step-{row['step']}" if pd.notna(row["step"]) else None]
        named |= _rates("/".join(part for part in parts if pd.notna(part)), row[list(RATES)])
    return named


def _means(prefix: str, rows: pd.DataFrame) -> dict[str, float]:
    undefended = rows[rows["defense"].isna() & (rows["step"] == rows["step"].max()).fillna(True)]
    black_box = undefended[~undefended["white_box"]]
    return _rates(prefix, (undefended if black_box.empty else black_box)[list(RATES)].mean())


def _rates(prefix: str, rates: pd.Series) -> dict[str, float]:
    return {f"{prefix}/{rate}": float(value) for rate, value in rates.dropna().items()}
