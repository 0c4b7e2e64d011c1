"""Rows written before results held their whole identity. They take it from others only on evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from blindside.runs.results import parse_settings

STAND_IN = "as in "  # before a run's name, it stands in for an `images_hash` that was not recorded


def settle_images(rows: pd.DataFrame) -> pd.Series:
    """Each row's `images_hash`, or a stand-in. The rows are of one split, whose files may have changed.

    An older run joins the one recorded copy on which a victim of its own gives the same clean predictions.
    Failing that, it joins the one older copy that nothing tells from it, or else stands alone.
    """
    pixels = rows["images_hash"].copy()
    for run, own in rows[pixels == ""].groupby("run", sort=False):
        copies = {name: _same_images(own, theirs) for name, theirs in rows.groupby(pixels) if name}
        matches = [name for name, same in copies.items() if same and not name.startswith(STAND_IN)]
        if len(matches) != 1:
            older = [name for name, same in copies.items() if same is not False and name.startswith(STAND_IN)]
            matches = [name for name in older if copies[name]] or older
        pixels[own.index] = matches[0] if len(matches) == 1 else STAND_IN + run.name
    return pixels


def settle_settings(rows: pd.DataFrame) -> None:
    """Complete the settings of the older rows, from their namesakes on the same images."""
    attack, trial = ["attack", "method", "surrogate_hash"], ["model", "defense", "eps", "aim", "seed"]
    for column, namesakes, conditions, answers in (
        ("victim_settings", ["model"], ["defense"], "clean_answers"),
        ("defense_settings", ["defense"], ["model"], "clean_answers"),
        ("attack_settings", attack, trial, "attacked_answers"),
    ):
        for _, own in rows.groupby(["image_set", *namesakes]):
            if (own["images_hash"] == "").any():
                rows.loc[own.index, column] = _adopted(own, column, own.set_index(conditions)[answers])


def _same_images(one: pd.DataFrame, other: pd.DataFrame) -> bool | None:
    """Judged by the galleries and by each victim's clean predictions. None if nothing tells."""
    pairs = _clean_answers(one).merge(_clean_answers(other), on="model")
    same = pairs["clean_answers_x"] == pairs["clean_answers_y"]
    # A victim that older runs gave different settings may answer differently on the same pixels.
    may_be_set_alike = (pairs["given_x"] == pairs["given_y"]) | (pairs[["given_x", "given_y"]] == "").any(
        axis=1
    )
    contradicting = set(pairs["model"][may_be_set_alike]) - set(pairs["model"][same])
    if contradicting or not _agree(_pictures(one), _pictures(other)):
        return False
    return True if same.any() else None


def _clean_answers(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(given=rows["victim_settings"].where(rows["images_hash"] == "", ""))
    return rows.loc[rows["defense"] == "", ["model", "given", "clean_answers"]].drop_duplicates()


def _pictures(rows: pd.DataFrame) -> dict[int, int]:
    return {at: picture for run in rows["run"].unique() for at, picture in run.clean_pictures.items()}


def _adopted(rows: pd.DataFrame, column: str, answers: pd.Series) -> pd.Series:
    """Rows take the one better-known setting that fits theirs and gave the same answers.

    A setting is unknown, or else taken from a configuration, or best of all recorded. `answers` has an entry
    for each row, under the conditions in which it was scored.
    """
    settings = rows[column].copy()
    certainty = np.select([settings == "", rows["images_hash"] == ""], [0, 1], 2)
    variants = sorted(rows.groupby([certainty, column]).indices.items(), reverse=True)
    for (level, text), own in variants:
        matches = {
            settings.iloc[theirs[0]]
            for (their_level, their_text), theirs in variants
            if their_level > level
            and _agree(parse_settings(text), parse_settings(their_text))
            and answers.index[own].isin(answers.index[theirs]).any()
            and _agree(answers.iloc[own].to_dict(), answers.iloc[theirs].to_dict())
        }
        if len(matches) == 1:
            settings.iloc[own] = matches.pop()
    return settings


def _agree(one: Mapping[Any, object], other: Mapping[Any, object]) -> bool:
    return all(one[key] == other[key] for key in one.keys() & other.keys())
