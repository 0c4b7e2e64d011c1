"""The table that `test` prints."""

from collections.abc import Iterator, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from blindside.reporting.content import decimal
from blindside.runs.results import NOISE, OWN_TARGET_NAME, RATES


def print_results(results: pd.DataFrame, attack_names: Sequence[str]) -> None:
    """One line per victim and attack. A targeted attack's line is the mean over its targets."""
    results = results.assign(name=list(attack_names), defense=results["defense"].fillna("none"))
    results["step"] = results["step"].astype("string").fillna("")
    settings = [name for name in ("defense", "eps", "step") if results[name].nunique() > 1]
    rates = [rate for rate in RATES if results[rate].notna().any()]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in ("victim", "attack", *settings):
        table.add_column(name, overflow="fold")
    for rate in rates:
        table.add_column(rate.replace("_", "\n"), justify="right", no_wrap=True)
    for victim, rows in results.groupby("victim", sort=False):
        means = rows.groupby(["white_box", "name", *settings], sort=False)[rates].mean()
        for (white_box, *names), values in means.iterrows():
            figures = ["" if pd.isna(value) else decimal(value) for value in values]
            table.add_row(f"{victim} *" if white_box else victim, *map(str, names), *figures)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 240  # a log file has no edge to fold at
    console.print(table, *_notes(results), sep="\n")


def _notes(results: pd.DataFrame) -> Iterator[str]:
    budgets = ", ".join(f"{eps}/255" for eps in results["eps"].unique())
    images = "{images} images of {split} at {image_size} px".format(**results.iloc[0])
    yield f"Percentages of {images}, for eps {budgets} and one seed."
    attacks = results[results["attack"] != NOISE]
    for row in attacks.dropna(subset="protocol").drop_duplicates("name").itertuples():
        seen = "all" if row.protocol == "same-images" else row.seen_by_attacker
        yield f"Protocol {row.protocol}: {row.name} was fitted to {seen} of these images."
    targets = results["target_name"].dropna().unique()
    if list(targets) == [OWN_TARGET_NAME]:
        yield "Each image has a target of its own."
    elif len(targets) == 1:
        yield f"Target: {targets[0]}."
    elif len(targets) > 1:
        yield f"Means over {len(targets)} targets."
    if results["white_box"].any():
        yield "* White-box: the attack had access to this model, so the row says nothing about transfer."
    if (results["generator"].notna() & results["surrogate"].isna()).any():
        yield "A generator's surrogate is unknown, so its rows are not marked white-box: name the surrogate."
    black_box = results[~results["white_box"]]
    for victim, count in (
        black_box.groupby("victim", sort=False)["shared_training_images"].max().dropna().items()
    ):
        if count:
            yield f"{victim} shares {count} training images with the attacker."
