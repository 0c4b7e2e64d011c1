"""What a test has found so far, image by image, and the form in which a stopped test saves it."""

from typing import Any, NamedTuple

import torch

from blindside.core.budget import levels
from blindside.evaluation.ledger import Entry, Ledger
from blindside.evaluation.measures import MEASURES

PREDICTION, EXAMPLE, LABEL, TARGET, PIXELS = "prediction", "example", "label", "target", "pixels"


class Key(NamedTuple):
    """One quantity in a test's ledger. The clean images' have no attacker.

    Attributes:
        quantity: A prediction, an example, one of the `MEASURES`, a label, a target or a digest of pixels.
        attacker: The attacker's position in the lineup.
        eps: The budget, in levels.
    """

    quantity: str
    attacker: int | None = None
    eps: int | None = None
    target: int | None = None
    victim: str | None = None
    defense: str | None = None
    step: int | None = None


Scores = dict[Key, Entry]


def pack(ledger: Ledger) -> dict[tuple[Any, ...], list[torch.Tensor]]:
    """The ledger in types that a checkpoint may hold. Every rank must call it."""
    return {tuple(key): list(map(torch.from_numpy, entry)) for key, entry in ledger.gather().items()}


def unpack(saved: dict[str, Any]) -> Ledger:
    """The ledger of a saved test. In format 1 it stood under `ledger`, with keys of four shapes."""
    ledger = Ledger()
    for key, (positions, values) in saved.get("scores", {}).items():
        ledger.add(Key(*key), positions, values)
    for key, (positions, values) in saved.get("ledger", {}).items():
        match key:
            case ("clean", defense, victim):
                ledger.add(Key(PREDICTION, victim=victim, defense=defense), positions, values)
            case ("examples", (attacker, eps, target)):
                ledger.add(Key(EXAMPLE, attacker, levels(eps), target), positions, values)
            case ((attacker, eps, target), defense, victim):
                ledger.add(Key(PREDICTION, attacker, levels(eps), target, victim, defense), positions, values)
            case (attacker, eps, target):
                for name, column in zip(MEASURES, values.T, strict=True):
                    ledger.add(Key(name, attacker, levels(eps), target), positions, column)
    return ledger
