"""The attacking side of a test: what crafts the images, on which model, towards which classes, for whom."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from blindside.attacks import Attack, GeneratorAttack, Noise
from blindside.attacks.labels import Labels, settle_labels, untargeted_goal
from blindside.core.classes import find_class, name_key, numbered_apart
from blindside.core.settings import as_list
from blindside.datamodules import Batch, StageData
from blindside.errors import InputError
from blindside.evaluation.crafting import steps_to_score
from blindside.evaluation.image_files import ImageFiles
from blindside.evaluation.own_targets import with_listed_targets
from blindside.evaluation.settings import settings_of
from blindside.evaluation.setups import AttackSetup
from blindside.models import Classifier, Generator, ModelSource, load_classifier
from blindside.models.generators.targets import choose_targets
from blindside.models.probe import probe
from blindside.models.provenance import Parent, Provenance, hash_weights
from blindside.models.surrogates import Encoder
from blindside.models.weights import own_generator
from blindside.objectives import Goal
from blindside.runs.results import OWN_TARGET_NAME

OWN_TARGETS = -1


@dataclass
class Attacker:
    """An attack, ready to run.

    Attributes:
        victims: The models that its images are scored on.
        targets: Indices into the test's classes; None stands for the untargeted attack, and
            `OWN_TARGETS` for a target of each image's own.
        steps: Those at which it is scored; None stands for its end.
        surrogate: The model that it crafts on, if it needs one.
        labels: What it, or its generator's training, pushes away from.
        known: Every model that it had access to.
        origins: The provenance of what was fitted for it.
        generator: Its generator's file and hash, if it has one.
        settings: The `attack_settings` column.
        name: Its method or attack, numbered if another attack of the test has the same.
        float32: Whether it crafts in float32 under any Trainer.
    """

    attack: Attack
    victims: list[Classifier]
    targets: Sequence[int | None] = (None,)
    steps: Sequence[int | None] = (None,)
    surrogate: Classifier | None = None
    labels: Labels | None = None
    known: list[Parent] = field(default_factory=list)
    origins: list[Provenance] = field(default_factory=list)
    generator: Parent | None = None
    method: str | None = None
    settings: str = "{}"
    name: str = "noise"
    float32: bool = False

    @property
    def is_noise(self) -> bool:
        """Noise ignores its target, so it is crafted once and counted for each."""
        return type(self.attack) is Noise

    @property
    def fitted_images(self) -> NDArray[np.uint64] | None:
        """None if they are unknown: Blindside fitted nothing for this attack, or used a user's loader."""
        fitted = [origin.images for origin in self.origins if origin.split]
        if not fitted or any(origin.has_unknown_images for origin in self.origins):
            return None
        return np.unique(np.concatenate(fitted))

    def knows(self, victim: Classifier) -> bool:
        return any(parent.hash == victim.hash for parent in self.known)

    def goal(self, batch: Batch, targets: Tensor | None) -> Goal | None:
        """Towards `targets`, or else away from what the attack takes for each image's class."""
        if targets is not None:
            return Goal(targets, targeted=True)
        if self.surrogate and self.labels:
            return untargeted_goal(self.labels, self.surrogate, batch.images, batch.labels)
        return None


class Lineup:
    """The attackers of a test, with one noise control for all of them.

    Attributes:
        classes: What labels, targets and predictions index: the data's classes, then any other target.
        draws: How many further draws of noise the control takes, for the worst noise.
    """

    def __init__(
        self,
        setups: Sequence[AttackSetup],
        surrogate: Classifier | None,
        victims: list[Classifier],
        data: StageData,
        score_at: Sequence[int] = (),
        worst_case: bool = False,
    ) -> None:
        """`setups` come from `gather_setups`. `surrogate` serves those that have none of their own."""
        surrogates = _load_surrogates(setups, surrogate, data)
        generators = {
            number: own_generator(one.attack)
            for number, one in enumerate(setups)
            if not isinstance(one.attack, Attack)
        }
        if data.labelled and not data.classes:
            others = [model.classes for model in surrogates if model]
            others += [model.targets.classes for model, _ in generators.values() if model.targets]
            data.classes = _names_for_labels(victims, others, data.image_size)
        self.data, self.victims, self.classes = data, victims, data.classes
        self.attackers: list[Attacker] = []
        crafted_on = [
            model
            for one, model in zip(setups, surrogates, strict=True)
            if getattr(one.attack, "needs_surrogate", False)
        ]
        names = numbered_apart([one.method or getattr(one.attack, "name", "generator") for one in setups])
        for number, (setup, model) in enumerate(zip(setups, surrogates, strict=True)):
            scored = _chosen_victims(setup, victims)
            if not isinstance(setup.attack, Attack):
                attackers = [
                    self._generator(setup, *generators[number], model, check=model not in crafted_on)
                ]
            elif setup.attack.white_box and model is None:
                if setup.labels == "published":
                    raise InputError(
                        f"labels: published needs a surrogate, and {setup.attack.name} has none here"
                    )
                attackers = [self._attacker(setup, setup.attack, victim, [victim]) for victim in scored]
            else:
                attackers = [self._attacker(setup, setup.attack, model, scored)]
            for attacker in attackers:
                attacker.name, attacker.method, attacker.float32 = names[number], setup.method, setup.float32
                attacker.steps = steps_to_score(attacker.attack, score_at)
            self.attackers += attackers
        if score_at and all(one.steps[0] is None for one in self.attackers):
            raise InputError("`model.score_at` needs an attack that takes steps")
        transfers = [one for one in self.attackers if not (one.is_noise or all(map(one.knows, one.victims)))]
        self.draws = sum(len(one.targets) * len(one.steps) for one in transfers) if worst_case else 0
        self._add_control()

    def _attacker(
        self, setup: AttackSetup, attack: Attack, surrogate: Classifier | None, victims: list[Classifier]
    ) -> Attacker:
        members, size = surrogate.members if surrogate else [], self.data.image_size
        attacker = Attacker(attack, victims, known=[one.as_parent for one in members])
        if isinstance(attack, ImageFiles):
            attacker.settings = settings_of({"files": attack.digest}, "attack")
        elif not attacker.is_noise:
            attacker.settings = settings_of(attack, "attack")
        if setup.targets is not None:
            self.classes = self.classes or _first_named([*members, *self.victims]).output_names(size)
            if setup.targets == OWN_TARGET_NAME:
                attacker.targets = [OWN_TARGETS]
                attacker.settings = with_listed_targets(attacker.settings, self.data)
            else:
                attacker.targets = choose_targets(self.data.classes or self.classes, setup.targets)
        if not attack.needs_surrogate:
            return attacker

        surrogate = require_suitable(attack, surrogate)
        attack.check(surrogate, targeted=setup.targets is not None)
        attacker.surrogate, attacker.origins = surrogate, [member.provenance for member in members]
        if setup.targets is not None:
            surrogate.align(self.data.classes or self.classes, size)
        elif attack.uses_labels:
            attacker.labels = settle_labels(setup.labels or "dataset", surrogate, self.data.classes, size)
        else:
            attacker.labels = "predicted"
        return attacker

    def _generator(
        self, setup: AttackSetup, generator: Generator, name: str, named: Classifier | None, check: bool
    ) -> Attacker:
        """`named` is taken for the model that it trained against, if its card does not say.

        With `check`, no other attack crafts on `named`, so it must be the one that the card records.
        """
        origin, own = generator.provenance, generator.targets
        claimed = [member.as_parent for member in named.members] if named else []
        if (
            check
            and origin.surrogates
            and {one.hash for one in claimed} - {one.hash for one in origin.surrogates}
        ):
            raise InputError(
                f"{name} was trained against {origin.surrogates[0].spec}, not against {claimed[0].spec}"
            )
        if setup.targets == OWN_TARGET_NAME:
            raise InputError(f"{name} knows only the targets that it was trained for, not each image's own")
        targets: list[int | None] = [None]
        if own:
            indices = own.indices if setup.targets is None else choose_targets(own.classes, setup.targets)
            names = [own.classes[own.find(f"index:{index}")] for index in indices]
            self.classes = self.classes or own.classes
            present = set(map(name_key, self.classes))
            self.classes += tuple(target for target in names if name_key(target) not in present)
            targets = [find_class(self.classes, f"name:{target}") for target in names]
        elif setup.targets is not None:
            raise InputError(f"{name} is untargeted, so it cannot take `model.targets`")
        return Attacker(
            GeneratorAttack(generator, self.classes),
            _chosen_victims(setup, self.victims),
            targets,
            labels=cast(Labels | None, origin.labels),
            known=origin.surrogates or claimed,
            origins=[origin],
            generator=Parent(name, hash_weights(generator.state_dict())),
        )

    def _add_control(self) -> None:
        """Its rows mirror the attacks': every target, and the protocol and white-box cells they share."""
        others = [one for one in self.attackers if not one.is_noise]
        if not others:
            return
        asked = [number for number, one in enumerate(self.attackers) if one.is_noise]
        targets = list(dict.fromkeys(target for one in self.attackers for target in one.targets))
        control = Attacker(Noise(), self.victims, targets)
        first = others[0]
        if not any(one.surrogate in self.victims for one in others):  # or the run has no one surrogate
            control.known = [model for model in first.known if all(model in one.known for one in others)]
            if all(one.known == first.known and one.origins == first.origins for one in others):
                control.origins = first.origins
        others.insert(asked[0] if asked else len(others), control)
        self.attackers = others


def _load_surrogates(
    setups: Sequence[AttackSetup], default: Classifier | None, data: StageData
) -> list[Classifier | None]:
    """One for each setup. Attacks that name one surrogate, and match its classes by name, share a copy."""
    surrogates: list[Classifier | None] = []
    shared: dict[str, Classifier] = {}
    for setup in setups:
        if setup.surrogate is None:
            surrogates.append(default)
        elif isinstance(setup.attack, Attack) and setup.labels == "dataset" and _is_text(setup.surrogate):
            key = repr(setup.surrogate)
            shared[key] = shared.get(key) or load_surrogate(setup.surrogate, data)
            surrogates.append(shared[key])
        else:
            surrogates.append(load_surrogate(setup.surrogate, data))
    return surrogates


def _is_text(source: ModelSource | list[ModelSource]) -> bool:
    return all(isinstance(one, str) for one in as_list(source))


def _chosen_victims(setup: AttackSetup, victims: list[Classifier]) -> list[Classifier]:
    by_spec = {victim.spec: victim for victim in victims}
    if unknown := [spec for spec in setup.victims or () if spec not in by_spec]:
        raise InputError(f"an attack names {unknown[0]} as a victim, but the test has {', '.join(by_spec)}")
    return [by_spec[spec] for spec in setup.victims or by_spec]


def _names_for_labels(victims: list[Classifier], others: list[tuple[str, ...]], size: int) -> tuple[str, ...]:
    """Labels without names are a victim's outputs. If no victim names those, the attacker's models may."""
    victim = _first_named(victims)
    own = victim.output_names(size)
    return victim.classes or next((names for names in others if len(names) == len(own)), own)


def _first_named(models: Sequence[Classifier]) -> Classifier:
    """The first model that carries class names or, if none does, the first."""
    return next((model for model in models if model.classes), models[0])


def load_surrogate(source: ModelSource | list[ModelSource], data: StageData) -> Classifier:
    surrogate = load_classifier(source, data.classes, fold=True)
    probe(surrogate, data.shape)
    return surrogate


def require_suitable(attack: Attack, surrogate: Classifier | None) -> Classifier:
    """The surrogate, once it is known that this attack can craft on it."""
    if surrogate is None:
        raise InputError(f"attack {attack.name} needs a model to craft on: add `model.surrogate` SPEC")
    for member in surrogate.members:
        if attack.uses_labels and isinstance(member.network, Encoder):
            raise InputError(
                f"attack {attack.name} needs classes, and {member.spec} has none: use attacks/ags"
            )
    return surrogate
