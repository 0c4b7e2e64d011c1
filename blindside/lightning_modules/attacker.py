"""The attacking side of an evaluation: what crafts the images, against which model, towards which classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindside.attacks import Attack, GeneratorAttack, Task
from blindside.attacks.labels import Labels, settle_labels, untargeted_goal
from blindside.core.classes import find_class, name_key
from blindside.core.seeds import seed_for
from blindside.datamodules import Batch, ImageDataModule
from blindside.errors import InputError
from blindside.models import Classifier, load_generator
from blindside.models.generators.targets import TargetChoice, choose_targets
from blindside.models.provenance import Parent, Provenance, hash_weights
from blindside.models.surrogates import Encoder
from blindside.objectives import Goal


@dataclass
class Attacker:
    """An attack, ready to run.

    Labels and `targets` index `classes`: the data's classes, followed by any target that the data lacks.
    `known` lists every model that the attack had access to, and `origins` what was fitted for it.
    """

    attack: Attack
    classes: tuple[str, ...]
    targets: Sequence[int | None] = (None,)
    surrogate: Classifier | None = None
    labels: Labels | None = None
    known: list[Parent] = field(default_factory=list)
    origins: list[Provenance] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def knows(self, victim: Classifier) -> bool:
        return any(parent.hash == victim.hash for parent in self.known)

    @property
    def fitted_images(self) -> NDArray[np.uint64] | None:
        """None if Blindside fitted nothing for this attack, so that its training data is unknown."""
        fitted = [origin.images for origin in self.origins if origin.split]
        return np.unique(np.concatenate(fitted)) if fitted else None

    def task(self, batch: Batch, eps: float, target: int | None) -> Task:
        goal = None
        if target is not None:
            goal = Goal(batch.labels.new_full(batch.labels.shape, target), targeted=True)
        elif self.surrogate and self.labels:
            goal = untargeted_goal(self.labels, self.surrogate, batch.images, batch.labels)
        return Task(eps, self.surrogate, goal, [seed_for(index) for index in batch.indices.tolist()])


def from_attack(
    attack: Attack,
    surrogate: Classifier | None,
    data: ImageDataModule,
    wanted: TargetChoice | None,
    labels: Labels,
    classes: tuple[str, ...] = (),
) -> Attacker:
    """Targets are chosen from the data's classes or, if it has none, from `classes` or the surrogate's."""
    if attack.needs_surrogate and surrogate is None:
        raise InputError(f"attack {attack.name} needs a model to craft on: add --model.surrogate SPEC")
    members = surrogate.members if surrogate else []
    if surrogate and attack.needs_surrogate:
        for member in members:
            if attack.uses_labels and isinstance(member.network, Encoder):
                raise InputError(
                    f"attack {attack.name} needs classes, and {member.spec} has none: use attacks/ags"
                )
        attack.check(surrogate, targeted=wanted is not None)
    attacker = Attacker(attack, data.classes, known=[member.as_parent for member in members])
    if wanted is not None:
        attacker.classes = data.classes or classes or (surrogate.classes if surrogate else ())
        if not attacker.classes:
            raise InputError("targets need class names, and neither the data nor the surrogate has any")
        attacker.targets = choose_targets(attacker.classes, wanted)
    if surrogate and attack.needs_surrogate:
        attacker.surrogate, attacker.origins = surrogate, [member.provenance for member in members]
        if wanted is not None:
            surrogate.align(attacker.classes, data.image_size)
        elif attack.uses_labels:
            attacker.labels = attacker.details["labels"] = settle_labels(
                labels, surrogate, data.classes, data.image_size
            )
        else:
            attacker.labels = "predicted"
    return attacker


def from_generator(
    file: str, surrogate: Classifier | None, data: ImageDataModule, wanted: TargetChoice | None
) -> Attacker:
    """`surrogate` is optional. It names the training model of a converted generator, whose card cannot."""
    generator = load_generator(file)
    origin = generator.provenance
    named = [member.as_parent for member in surrogate.members] if surrogate else []
    if origin.surrogates and not {parent.hash for parent in named} <= {
        parent.hash for parent in origin.surrogates
    }:
        raise InputError(
            f"{file} was trained against {origin.surrogates[0].spec}, not against {named[0].spec}"
        )

    classes, targets = data.classes, list[int | None]([None])
    if own := generator.targets:
        indices = own.indices if wanted is None else choose_targets(own.classes, wanted)
        names = [own.classes[own.find(f"index:{index}")] for index in indices]
        classes = classes or own.classes
        present = set(map(name_key, classes))
        classes = (*classes, *(name for name in names if name_key(name) not in present))
        targets = [find_class(classes, f"name:{name}") for name in names]
    elif wanted is not None:
        raise InputError(f"{file} is untargeted, so it cannot take --model.targets")
    details = {
        "generator": file,
        "generator_hash": hash_weights(generator.state_dict()),
        "labels": origin.labels,
    }
    attack = GeneratorAttack(generator, classes)
    return Attacker(
        attack, classes, targets, known=origin.surrogates or named, origins=[origin], details=details
    )
