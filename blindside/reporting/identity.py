"""What makes two rows the same images, victim, attack or defence. Nothing else is ever pooled.

Each distinct thing gets a name of its own, so the rest of the report groups rows by name.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal

from blindside.reporting import older_rows
from blindside.reporting.naming import short_name, tell_apart
from blindside.reporting.rates import grouped
from blindside.reporting.run_info import NamedRow, victim_model
from blindside.runs.results import NOISE, parse_settings

NameColumn = Literal["image_set", "victim_name", "attack_name", "defense_name"]
Description = tuple[str, dict[str, str]]  # a name, and the traits that may tell it from its namesakes


def name_rows(rows: Sequence[NamedRow], labels: Mapping[str, str]) -> None:
    """Give every row its four names. `labels` are a grid's names for SPECs."""
    for alike in grouped(rows, _framed_split).values():
        older_rows.settle_images(alike)
    _name_images(rows)
    for scored in grouped(rows, lambda row: row["image_set"]).values():
        older_rows.settle_settings(scored)
        _name_victims(scored, labels)
        _name_defenses(scored)
        _name_attacks(scored, labels)


def attack_settings(row: NamedRow) -> dict[str, str]:
    """The attack's own settings, and those of its run that change its strength."""
    if row["attack"] == NOISE:
        return {}
    of_run = {"labels": row["labels"], "protocol": row["protocol"], "precision": row["precision"]}
    settings = parse_settings(row["attack_settings"]) | of_run
    return {name: value for name, value in sorted(settings.items()) if value}


def _framed_split(row: NamedRow) -> Hashable:
    return row["split_fingerprint"], row["images"], row["image_size"], row["framing"]


def _name_images(rows: Sequence[NamedRow]) -> None:
    image_sets = grouped(rows, lambda row: (_framed_split(row), row["pixels"])).values()
    descriptions = []
    for first, *_ in image_sets:
        traits = {"": f"{first['image_size']} px", "framing": first["framing"] or ""}
        pixels = first["pixels"] if first["pixels"].startswith(older_rows.STAND_IN) else first["pixels"][:8]
        traits |= {"fingerprint": first["split_fingerprint"], "pixels": pixels}
        descriptions.append((first["split"], traits))
    _assign("image_set", image_sets, descriptions)


def _name_victims(rows: Sequence[NamedRow], labels: Mapping[str, str]) -> None:
    victims = grouped(rows, lambda row: (victim_model(row), _frozen(row["victim_settings"]))).values()
    descriptions = []
    for first, *_ in victims:
        traits = {"weights": first["victim_hash"][:8], "normalisation": first["normalization"]}
        traits |= parse_settings(first["victim_settings"])
        traits |= {"code": first["victim_code"] or "", "": first["victim"]}
        descriptions.append((short_name(first["victim"], labels), traits))
    _assign("victim_name", victims, descriptions)


def _name_defenses(rows: Sequence[NamedRow]) -> None:
    defenses = grouped(rows, lambda row: (row["defense"], _frozen(row["defense_settings"]))).values()
    descriptions = [
        (first["defense"] or "", parse_settings(first["defense_settings"])) for first, *_ in defenses
    ]
    _assign("defense_name", defenses, descriptions)


def _name_attacks(rows: Sequence[NamedRow], labels: Mapping[str, str]) -> None:
    attacks: list[list[NamedRow]] = []
    for alike in grouped(rows, _recipe).values():
        attacks += [alike] if _are_repeats(alike) else grouped(alike, _weights).values()
    settings = sorted({name for first, *_ in attacks for name in attack_settings(first)})
    descriptions = []
    for first, *_ in attacks:
        generator = short_name(first["generator"], labels)
        traits = {"on": short_name(first["surrogate"], labels), "from": generator, "attack": first["attack"]}
        traits |= dict.fromkeys(settings, "") | attack_settings(first)
        traits |= {"weights": (first["generator_hash"] or first["surrogate_hash"] or "")[-8:]}
        name = NOISE if first["attack"] == NOISE else first["method"]
        descriptions.append((name or f"{first['attack']} {generator}".strip(), traits))
    _assign("attack_name", attacks, descriptions)


def _recipe(row: NamedRow) -> Hashable:
    """All that identifies an attack but its weights. Noise is one control, whichever run drew it."""
    if row["attack"] == NOISE:
        return NOISE
    return row["attack"], row["method"], tuple(attack_settings(row).items())


def _weights(row: NamedRow) -> Hashable:
    return row["generator_hash"], row["surrogate_hash"]


def _are_repeats(rows: Sequence[NamedRow]) -> bool:
    """Whether rows of one recipe are one attack, whatever their weights.

    A method may have a generator for each budget, target and seed. Two for one of those are two attacks.
    """
    if rows[0]["attack"] == NOISE:
        return True
    if not all(row["method"] and row["generator_hash"] for row in rows):
        return False
    slots = grouped(rows, lambda row: (row["eps"], row["target_name"], row["seed"]))
    return all(len(set(map(_weights, rivals))) == 1 for rivals in slots.values())


def _frozen(settings: str | None) -> Hashable:
    return frozenset(parse_settings(settings).items())


def _assign(
    column: NameColumn, groups: Iterable[list[NamedRow]], descriptions: Sequence[Description]
) -> None:
    for name, rows in zip(tell_apart(descriptions), groups, strict=True):
        for row in rows:
            row[column] = name
