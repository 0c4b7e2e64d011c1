"""Rows written before results held their whole identity. They take it from others only on evidence."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from blindside.reporting.rates import grouped
from blindside.reporting.run_info import NamedRow, victim_model
from blindside.runs.results import parse_settings

SettingsColumn = Literal["victim_settings", "defense_settings", "attack_settings"]

STAND_IN = "as in "  # before a run's name, it stands in for an `images_hash` that was not recorded


@dataclass
class _Pixels:
    """What is known of one copy of a split: its galleries' images, and each victim's clean predictions."""

    rows: list[NamedRow]
    pictures: dict[int, bytes]  # by position
    answers: dict[Hashable, set[int]]  # hashes, by model
    given: dict[Hashable, set[str | None]]  # the settings that older runs gave each model, None if unknown

    @classmethod
    def of(cls, rows: list[NamedRow]) -> Self:
        pixels = cls(rows, {}, {}, {})
        for row in rows:
            if not row["defense"]:
                model, given = victim_model(row), None if row["images_hash"] else row["victim_settings"]
                pixels.answers.setdefault(model, set()).add(hash(row["clean_predictions"].tobytes()))
                pixels.given.setdefault(model, set()).add(given)
        for run in grouped(rows, lambda row: row["run"]):
            pixels.pictures |= run.clean_pictures()
        return pixels

    def absorb(self, other: Self) -> None:
        self.rows += other.rows
        self.pictures |= other.pictures
        for model in other.answers:
            self.answers.setdefault(model, set()).update(other.answers[model])
            self.given.setdefault(model, set()).update(other.given[model])

    def confirms(self, other: Self) -> bool:
        return any(answers & other.answers.get(model, set()) for model, answers in self.answers.items())

    def contradicts(self, other: Self) -> bool:
        for model in self.answers.keys() & other.answers.keys():
            ours, theirs = self.given[model], other.given[model]
            may_be_set_alike = None in ours | theirs or ours & theirs
            if may_be_set_alike and self.answers[model].isdisjoint(other.answers[model]):
                return True
        return not _agree(self.pictures, other.pictures)


def settle_images(rows: Sequence[NamedRow]) -> None:
    """Give each row its `pixels`. The rows are of one split, whose files may have changed between runs.

    An older run joins the one recorded copy on which a victim of its own gives the same clean predictions.
    Failing that, it joins the one older copy that nothing tells from it, or else stands alone.
    """
    copies = grouped(rows, lambda row: row["images_hash"] or "")
    unrecorded = copies.pop("", [])
    if unrecorded:
        recorded = [_Pixels.of(own) for own in copies.values()]
        older: list[_Pixels] = []
        for run, own in grouped(unrecorded, lambda row: row["run"]).items():
            pixels = _Pixels.of(own)
            matches = [copy for copy in recorded if copy.confirms(pixels) and not copy.contradicts(pixels)]
            if len(matches) != 1:
                possible = [copy for copy in older if not copy.contradicts(pixels)]
                matches = [copy for copy in possible if copy.confirms(pixels)] or possible
            if len(matches) == 1:
                matches[0].absorb(pixels)
            else:
                older.append(pixels)
                copies[STAND_IN + run.name] = pixels.rows
    for name, own in copies.items():
        for row in own:
            row["pixels"] = name


def settle_settings(rows: Sequence[NamedRow]) -> None:
    """Complete the settings of the older among these rows, which are all on the same images."""
    for own in grouped(rows, victim_model).values():
        _adopt(own, "victim_settings", _clean_answers)
    for own in grouped(rows, lambda row: row["defense"]).values():
        _adopt(own, "defense_settings", _clean_answers)
    for own in grouped(rows, lambda row: (row["attack"], row["method"], row["surrogate_hash"])).values():
        _adopt(own, "attack_settings", _attacked_answers)


def _adopt(
    rows: Sequence[NamedRow], column: SettingsColumn, answers: Callable[[list[NamedRow]], dict[Hashable, int]]
) -> None:
    """Rows take the one better-known setting among their namesakes' that gave the same predictions."""

    def certainty(row: NamedRow) -> int:
        """2 if recorded, 1 if taken from a configuration, and 0 if unknown."""
        if row[column] is None:
            return 0
        return 2 if row["images_hash"] else 1

    variants = grouped(rows, lambda row: (certainty(row), row[column]))
    for level, text in sorted(variants, key=lambda variant: variant[0], reverse=True):
        own = variants[level, text]
        matches = {
            theirs[0][column]
            for (their_level, their_text), theirs in variants.items()
            if their_level > level
            and _agree(parse_settings(text), parse_settings(their_text))
            and _overlap_and_agree(answers(own), answers(theirs))
        }
        if len(matches) == 1 and (adopted := matches.pop()):
            for row in own:
                row[column] = adopted


def _clean_answers(rows: list[NamedRow]) -> dict[Hashable, int]:
    return {(victim_model(row), row["defense"]): hash(row["clean_predictions"].tobytes()) for row in rows}


def _attacked_answers(rows: list[NamedRow]) -> dict[Hashable, int]:
    answers: dict[Hashable, int] = {}
    for row in rows:
        trial = victim_model(row), row["defense"], row["eps"], row["target"], row["seed"]
        answers[trial] = hash(row["adversarial_predictions"].tobytes())
    return answers


def _agree(one: Mapping[Any, object], other: Mapping[Any, object]) -> bool:
    return all(one[key] == other[key] for key in one.keys() & other.keys())


def _overlap_and_agree(one: Mapping[Any, object], other: Mapping[Any, object]) -> bool:
    return not one.keys().isdisjoint(other) and _agree(one, other)
