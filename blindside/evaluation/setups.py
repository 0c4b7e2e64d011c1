"""The attacks that a test was asked for, as one list."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from blindside.attacks import Attack, BoundAttack, GeneratorAttack
from blindside.attacks.labels import Labels
from blindside.attacks.presets import resolve_attack
from blindside.core.settings import as_list
from blindside.errors import InputError
from blindside.models import Generator, ModelSource
from blindside.models.generators.targets import TargetChoice


@dataclass(frozen=True)
class AttackSetup:
    """One attack of a test, with the settings in which it differs from the others.

    Args:
        attack: A packaged name, a YAML file, a generator's weight file, an attack or a generator. One
            from `load_attack` brings its surrogate, and takes the test's budget.
        surrogate: The model that it crafts on, or a list for an ensemble.
        targets: The classes that it aims at in turn.
        labels: What it pushes away from, if it is untargeted.
        method: Its name in reports.
        victims: The SPECs of the victims that it is scored on, if not all of them.
        float32: Craft in float32, as victims are scored, whatever the Trainer's precision.
    """

    attack: str | Attack | Generator
    surrogate: ModelSource | list[ModelSource] | None = None
    targets: TargetChoice | None = None
    labels: Labels | None = None
    method: str | None = None
    victims: list[str] | None = None
    float32: bool = False


def gather_setups(
    attack: Attack | None,
    attacks: Sequence[str | Attack | AttackSetup] | str | None,
    generator: str | None,
    targets: TargetChoice | None,
    labels: Labels,
    method: str | None,
) -> list[AttackSetup]:
    """From `Evaluation`'s arguments. In the result, an attack that is still text is a generator's file."""
    listed = [*([] if attack is None else [attack]), *as_list(attacks or [])]
    if any(isinstance(one, str) and listed.count(one) > 1 for one in listed):
        raise InputError("`model.attacks` lists one attack twice")
    setups = []
    for entry in listed or ["generator"]:
        setup = entry if isinstance(entry, AttackSetup) else AttackSetup(entry)
        source: Any = setup.attack
        surrogate = setup.surrogate
        if isinstance(source, BoundAttack):
            source, surrogate = source.attack, source.surrogate if surrogate is None else surrogate
        if isinstance(source, GeneratorAttack):
            source = source.generator
        wanted: Any = targets if setup.targets is None else setup.targets
        setups.append(
            AttackSetup(
                resolve_attack(source, generator),
                surrogate,
                wanted if wanted is None or isinstance(wanted, int | str) else as_list(wanted),
                setup.labels or labels,
                setup.method or method,
                setup.victims,
                setup.float32,
            )
        )
    if generator is not None and not any(one.attack == os.fspath(generator) for one in setups):
        name = getattr(setups[0].attack, "name", "generator")
        raise InputError(f"attack {name} does not use `model.generator`: add the attack `generator` for that")
    if labels != "dataset" and not any(map(_takes_labels, setups)):
        raise InputError(
            f"labels: {labels} only affects an untargeted attack that takes labels from a surrogate"
        )
    if method is not None and len(setups) > 1:
        raise InputError(f"`model.method` names one attack, and this test has {len(setups)}")
    return setups


def _takes_labels(setup: AttackSetup) -> bool:
    attack = setup.attack
    return (
        isinstance(attack, Attack) and attack.needs_surrogate and attack.uses_labels and setup.targets is None
    )
