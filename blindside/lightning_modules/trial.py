"""An attacker with the victims that its images are scored on, and the records that this gives."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from numpy.typing import NDArray

from blindside.attacks import Noise
from blindside.core.budget import levels
from blindside.core.seeds import run_seed
from blindside.datamodules import ImageDataModule
from blindside.lightning_modules import fairness, measures
from blindside.lightning_modules.attacker import Attacker
from blindside.models import Classifier, normalization
from blindside.records import Record


@dataclass(frozen=True)
class Trial:
    number: int
    attacker: Attacker
    victims: list[Classifier]

    @property
    def is_noise(self) -> bool:
        """Noise ignores its target, so it is crafted once and counted for each."""
        return isinstance(self.attacker.attack, Noise)

    def control(self, number: int, victims: list[Classifier]) -> "Trial":
        """Noise, in rows that mirror this trial's: the same targets, protocol and white-box cell."""
        control = replace(self.attacker, attack=Noise(), surrogate=None, details={})
        if (
            self.attacker.surrogate in victims
        ):  # the attack took each victim in turn; the run has no surrogate
            control = replace(control, known=[], origins=[])
        return Trial(number, control, victims)

    def records(
        self,
        seen: dict[Any, NDArray[Any]],
        data: ImageDataModule,
        budgets: Iterable[float],
        defenses: Iterable[str | None],
    ) -> Iterator[tuple[Hashable, Record]]:
        """Each record, after the key of its images in `seen`, which the evaluation's ledger collected."""
        attacker, scored, fitted = self.attacker, data.scored, self.attacker.fitted_images
        used = [] if self.is_noise else attacker.known
        shared = attacker.details | fairness.describe_protocol(scored, fitted)
        shared |= {
            "split": scored.name,
            "split_fingerprint": scored.fingerprint,
            "image_size": data.image_size,
        }
        shared |= {
            "framing": scored.frame.style,
            "batch_size": data.batch_size,
            "precision": data.trainer and data.trainer.precision,
        }
        shared |= {"seed": run_seed(), "surrogate_hash": " + ".join(model.hash for model in used) or None}
        for victim in self.victims:
            details = shared | {"victim_hash": victim.hash, "victim_code": victim.code or None}
            details |= fairness.describe_victim(victim, scored, fitted)
            details["normalization"] = normalization.describe(victim)
            for eps, defense, target in product(budgets, defenses, attacker.targets):
                key = self.number, eps, None if self.is_noise else target
                name = None if target is None else attacker.classes[target]
                yield (
                    key,
                    Record(
                        attack=attacker.attack.name,
                        surrogate=" + ".join(model.spec for model in used) or None,
                        victim=victim.spec,
                        defense=defense,
                        eps=levels(eps),
                        target=target,
                        white_box=attacker.knows(victim),
                        clean=seen["clean", defense, victim.spec],
                        adversarial=seen[key, defense, victim.spec],
                        labels=scored.labels if data.classes else None,
                        details=details | {"target_name": name} | measures.summarise(seen[key]),
                    ),
                )
