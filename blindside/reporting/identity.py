"""What makes two rows the same images, the same victim or the same attack. Nothing else is ever pooled."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from blindside.reporting.naming import MODEL_FILES
from blindside.reporting.rates import grouped
from blindside.reporting.runs import NOISE, Row, Run

Traits = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Images:
    fingerprint: str
    count: int
    size: str
    framing: str


@dataclass(frozen=True)
class Victim:
    spec: str  # empty for a weight file or an export, which is the same model wherever it lies
    hash: str
    normalization: str
    options: Traits


@dataclass(frozen=True)
class Attack:
    kind: str
    method: str = ""
    settings: Traits = ()
    weights: tuple[str, ...] = ()  # empty where the method's name vouches for several


@dataclass(frozen=True)
class Identity:
    images: Images
    victim: Victim
    attack: Attack
    defense: str
    eps: int
    targeted: bool


def identify(runs: list[Run]) -> dict[Row, Identity]:
    """The identity of every row. A folder that joins the results of others adopts theirs."""
    tests = [run for run in runs if "victims" in run.config["model"]]
    identities = {row: _identity(row) for run in tests for row in run.rows}
    originals = {_measurement(row): identity for row, identity in identities.items()}
    victims = {_model(row): identity.victim for row, identity in identities.items()}
    for row in (row for run in runs for row in run.rows if row not in identities):
        own = _identity(row)
        own = replace(own, victim=victims.get(_model(row), own.victim))
        identities[row] = originals.get(_measurement(row), own)
    return identities | _repeats(identities)


def _repeats(identities: dict[Row, Identity]) -> dict[Row, Identity]:
    """The generators that one method's name covers, as one attack."""
    named = {
        row: _unweighted(identity)
        for row, identity in identities.items()
        if identity.attack.method and row["generator_hash"]
    }
    repeats: dict[Row, Identity] = {}
    for rows in grouped(named, lambda row: (named[row].images, named[row].attack)).values():
        slots = grouped(rows, lambda row: (row.eps, row.target_name, row["seed"]))
        # A method may have weights for each budget, target and seed. Two for one of those are two attacks.
        if all(len(set(map(_weights, rivals))) == 1 for rivals in slots.values()):
            repeats |= {row: named[row] for row in rows}
    return repeats


def _measurement(row: Row) -> tuple[object, ...]:
    """What a copy of a row shares with it, whatever became of its paths and costs."""
    columns = ("attack", "method", "defense", "eps", "target", "seed", "split_fingerprint", "image_size")
    scores = row.clean.tobytes(), row.adversarial.tobytes()
    return *(row[column] for column in columns), *_model(row), *_weights(row), *scores


def _identity(row: Row) -> Identity:
    model = row.run.config["model"]
    whole = MODEL_FILES if row["victim_code"] else ".safetensors"  # an export's graph is in its code
    spec = "" if row["victim"].endswith(whole) and "@" not in row["victim"] else row["victim"]
    attack = Attack(NOISE)
    if row["attack"] != NOISE:
        settings = dict(_flatten(model.get("attack"), "attack"))
        settings |= {column: row[column] for column in ("labels", "protocol", "precision")}
        attack = Attack(row["attack"], row["method"], tuple(sorted(settings.items())), _weights(row))
    options = _options(row["victim"], model.get("victims"))
    options += (("code", row["victim_code"]),) * bool(row["victim_code"])
    return Identity(
        Images(row["split_fingerprint"], len(row.clean), row["image_size"], row["framing"]),
        Victim(spec, row["victim_hash"], row["normalization"], options),
        attack,
        row["defense"],
        row.eps,
        row.target is not None,
    )


def _model(row: Row) -> tuple[str, ...]:
    return row["victim"], row["victim_hash"], row["normalization"]


def _weights(row: Row) -> tuple[str, ...]:
    return row["generator_hash"], row["surrogate_hash"]


def _unweighted(identity: Identity) -> Identity:
    return replace(identity, attack=replace(identity.attack, weights=()))


def _options(name: str, victims: Any) -> Traits:
    """The input size and class order that the user gave a victim. They change its answers, not its hash."""
    spec, _, number = name.rpartition(" #") if name.rpartition(" #")[2].isdigit() else (name, "", "1")
    listed = [
        one if isinstance(one, dict) else {"spec": one}
        for one in (victims if isinstance(victims, list) else [victims])
    ]
    namesakes = [one for one in listed if one.get("spec") == spec]
    given = namesakes[int(number) - 1] if 0 < int(number or 0) <= len(namesakes) else {}
    classes = given.get("classes") and hashlib.sha256(repr(given["classes"]).encode()).hexdigest()[:6]
    return ("input size", str(given.get("size") or "")), ("class list", classes or "")


def _flatten(config: Any, path: str) -> Iterator[tuple[str, str]]:
    """Settings by dotted name, such as `update.decay`. The chunk size only decides how memory is used."""
    if isinstance(config, list):
        config = dict(enumerate(config))
    if not isinstance(config, dict):
        yield from [] if config is None else [(path.removeprefix("attack."), str(config))]
        return
    for key, value in config.items():
        if key != "chunk":
            yield from _flatten(value, path if key in ("class_path", "init_args") else f"{path}.{key}")
