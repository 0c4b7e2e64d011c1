"""The table that `test` prints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from blindside.records import RATES, Record

Row = dict[str, Any]
PROTOCOLS = {
    "same-images": "the attack was fitted to all of these images",
    "held-out": "the attack was fitted to {seen_by_attacker} of these images",
    "mixed": "the attack was fitted to {seen_by_attacker} of these images",
}


def print_results(records: Sequence[Record]) -> None:
    """One line per victim and attack. A targeted attack's line is the mean over its targets."""
    rows = [record.row() for record in records]
    victims = list(dict.fromkeys(row["victim"] for row in rows))
    settings = [name for name in ("defense", "eps") if len({row[name] for row in rows}) > 1]
    rates = [rate for rate in RATES if any(row[rate] is not None for row in rows)]
    lines: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: victims.index(row["victim"])):
        victim = row["victim"] + (" *" if row["white_box"] else "")
        lines[
            victim, row["attack"], *("none" if row[name] is None else str(row[name]) for name in settings)
        ].append(row)

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in ("victim", "attack", *settings):
        table.add_column(name, overflow="fold")
    for rate in rates:
        table.add_column(rate.replace("_", "\n"), justify="right", no_wrap=True)
    for key, group in lines.items():
        values = [[row[rate] for row in group if row[rate] is not None] for rate in rates]
        table.add_row(*key, *(f"{fmean(some):.1f}" if some else "" for some in values))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 240  # a log file has no edge to fold at
    console.print(table, *_notes(rows), sep="\n")


def _notes(rows: list[Row]) -> Iterator[str]:
    first = rows[0]
    budgets = ", ".join(f"{eps}/255" for eps in dict.fromkeys(row["eps"] for row in rows))
    images = "{images} images of {split} at {image_size} px".format(**first)
    yield f"Percentages of {images}, for eps {budgets} and one seed."
    if first["protocol"]:
        yield f"Protocol {first['protocol']}: {PROTOCOLS[first['protocol']].format(**first)}."
    if targets := {row["target"] for row in rows} - {None}:
        yield (
            f"Means over {len(targets)} targets." if len(targets) > 1 else f"Target: {first['target_name']}."
        )
    if any(row["white_box"] for row in rows):
        yield "* White-box: the attack had access to this model, so the row says nothing about transfer."
    if first["generator"] and not first["surrogate"]:
        yield "No row is marked white-box, as the generator's surrogate is unknown: add --model.surrogate."
    shared = {row["victim"]: row["shared_training_images"] for row in rows if not row["white_box"]}
    for victim, count in shared.items():
        if count:
            yield f"{victim} shares {count} training images with the attacker."
