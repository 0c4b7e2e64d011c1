"""The one module behind `test`. It crafts each batch once, and scores it on every victim and defence."""

from collections import Counter
from functools import partial
from itertools import product
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities import rank_zero_warn
from torch import Tensor, nn

from blindside.attacks import Attack, Noise
from blindside.attacks.labels import Labels
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.core.precision import float32
from blindside.datamodules import Batch, ImageDataModule
from blindside.defenses import Defense
from blindside.errors import InputError
from blindside.lightning_modules import fairness, measures
from blindside.lightning_modules.attacker import from_attack, from_generator
from blindside.lightning_modules.ledger import Ledger, spread
from blindside.lightning_modules.trial import Trial
from blindside.models import Classifier, ModelSource, ModelSpec, load_classifier
from blindside.models.generators.targets import TargetChoice
from blindside.models.normalization import Normalization, impose
from blindside.models.probe import probe
from blindside.records import Examples, Record

SHOWN_TARGETS = 3


class Evaluation(LightningModule):
    def __init__(
        self,
        victims: ModelSource | list[ModelSource] | None = None,
        attack: Attack | None = None,
        generator: str | None = None,
        surrogate: ModelSource | list[ModelSource] | None = None,
        eps: str | float | list[str | float] = DEFAULT_EPS,
        targets: TargetChoice | None = None,
        labels: Labels = "dataset",
        defenses: list[Defense] | None = None,
        normalization: Normalization = "own",
        min_clean_accuracy: float | None = None,
        allow_overlap: bool = False,
        method: str | None = None,
    ) -> None:
        """Score one attack, beside the noise control.

        Args:
            victims: The model SPECs to score.
            attack: The attack, by class path. None runs `generator`.
            generator: The weight file of a trained generator.
            surrogate: The model SPEC that the attack crafts on, or a list for an ensemble.
            eps: The budget, such as 16/255, or a list of them.
            targets: Classes to aim at in turn, by name or index, or `standard`. By default an attack is
                untargeted, and a targeted generator takes all of its own.
            labels: What an untargeted attack on a surrogate pushes away from.
            defenses: Input defences, by class path. Undefended rows are always there too.
            normalization: Each victim's own mean and std, or ImageNet's for all, as CGNC published.
            min_clean_accuracy: Stop if a victim's is below this percentage; by default, if near chance.
            allow_overlap: Score a victim on images that it was trained on.
            method: The attack's name in reports. Runs that share it and differ in seed are repeats.
        """
        super().__init__()
        self.budgets = list(dict.fromkeys(map(parse_eps, eps if isinstance(eps, list) else [eps])))
        self.defenses: dict[str | None, Defense | None] = {None: None} | {
            one.name: one for one in defenses or []
        }
        victims = victims if isinstance(victims, list) else [] if victims is None else [victims]
        if not victims or not self.budgets:
            raise InputError("nothing to score: give --model.victims '[SPEC, ...]' and at least one eps")
        if attack is None and generator is None:
            raise InputError(
                "no trained generator to score: add --model.generator FILE, or choose another attack"
            )
        if attack is not None and generator is not None:
            raise InputError(f"attack {attack.name} does not use --model.generator: use -c attacks/generator")
        if labels != "dataset" and not (
            attack and attack.needs_surrogate and attack.uses_labels and targets is None
        ):
            raise InputError(
                f"labels: {labels} only affects an untargeted attack that takes labels from a surrogate"
            )
        if len(self.defenses) <= len(defenses or []):
            raise InputError("two defences have the same name")
        if normalization != "own" and any(
            isinstance(one, ModelSpec) and (one.mean or one.std) for one in victims
        ):
            raise InputError(
                f"normalization: {normalization} would override a victim's mean and std: drop one"
            )
        self.attack, self.generator, self.wanted = attack, generator, targets
        self.labels: Labels = labels
        self.normalization: Normalization = normalization
        self.min_clean_accuracy, self.allow_overlap = min_clean_accuracy, allow_overlap
        self.method = method
        self._specs = victims, surrogate
        self.ledger = Ledger()
        self.records: list[Record] = []
        self.gallery: dict[int, Examples] = {}  # by the number of the record that scored them
        self._resumed_inputs: set[str] | None = None

    @property
    def data(self) -> ImageDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def shown(self) -> Tensor:
        """The indices of the images that go into the gallery."""
        return spread(len(self.data.scored))

    @property
    def examples(self) -> Examples | None:
        return next(iter(self.gallery.values()), None)

    def setup(self, stage: str) -> None:
        if self.trainer.test_loop.inference_mode:
            raise InputError("attacks need gradients: use Trainer(inference_mode=False)")
        if self.data.fraction < 1:
            raise InputError(
                "data.fraction only affects training: to score fewer images, use --data.test_limit"
            )
        data, (victim_specs, surrogate_spec) = self.data, self._specs
        surrogate = (
            None if surrogate_spec is None else load_classifier(surrogate_spec, data.classes, fold=True)
        )
        victims = [load_classifier(spec, data.classes) for spec in victim_specs]
        for victim in victims:
            impose(self.normalization, victim)
        _name_apart(victims)
        for model in (*victims, *([] if surrogate is None else [surrogate])):
            probe(model, data.image_size)
        self.trials = self.plan(surrogate, victims)
        self.classes = self.trials[0].attacker.classes
        for trial in self.trials:
            trial.attacker.details.setdefault("method", self.method)
            for victim in trial.victims if self.classes else ():
                victim.align(self.classes, data.image_size)
                if not self.allow_overlap and not trial.attacker.knows(victim):
                    fairness.require_unseen(victim, data.scored)
        if not isinstance(self.attack, Noise):
            self.trials.append(self.trials[0].control(len(self.trials), victims))
        self.victims = victims
        surrogates = [trial.attacker.surrogate for trial in self.trials if trial.attacker.surrogate]
        self.models = nn.ModuleList([*victims, *surrogates])  # so that Lightning moves them
        if self._resumed_inputs not in (None, self.inputs):
            raise InputError("the weights or images changed since this run began: choose a new --run_dir")

    def plan(self, surrogate: Classifier | None, victims: list[Classifier]) -> list[Trial]:
        if self.attack is None:
            return [Trial(0, from_generator(str(self.generator), surrogate, self.data, self.wanted), victims)]
        against = partial(from_attack, self.attack, data=self.data, wanted=self.wanted, labels=self.labels)
        if self.attack.white_box and surrogate is None:
            if self.labels == "published":
                raise InputError(f"labels: published needs a surrogate, and {self.attack.name} has none here")
            attackers = [against(victim, classes=victims[0].classes) for victim in victims]
            return [Trial(number, attackers[number], [victim]) for number, victim in enumerate(victims)]
        return [Trial(0, against(surrogate), victims)]

    @property
    def inputs(self) -> set[str]:
        """The hashes of all weights and the split's fingerprint, as the results will hold them."""
        attackers = [trial.attacker for trial in self.trials]
        hashes = {one for victim in self.victims for one in (victim.hash, victim.code)}
        hashes |= {self.data.scored.fingerprint}
        hashes |= {model.hash for attacker in attackers for model in attacker.known}
        return hashes | {attacker.details.get("generator_hash", "") for attacker in attackers}

    def progress(self) -> dict[str, Any]:
        """All that has been scored so far, for `resume`. Every rank must call it."""
        entries = {key: list(map(torch.from_numpy, entry)) for key, entry in self.ledger.gather().items()}
        return {"inputs": sorted(self.inputs), "ledger": entries}

    def resume(self, progress: dict[str, Any]) -> None:
        """Call it before `setup`. Ranks take turns at the batches, so the first images are done."""
        self._resumed_inputs = set(progress["inputs"])
        for key, (indices, values) in progress["ledger"].items():
            self.ledger.add(key, indices, values)
            self.data.already_scored = max(self.data.already_scored, len(indices))

    def on_test_start(self) -> None:
        if done := self.data.already_scored:
            if self.trainer.is_global_zero:
                step = done // self.data.batch_size
                print(f"\nResuming from step {step}: {done} images are scored", flush=True)
            return
        for victim in self.victims:
            if 2 * min(victim.preprocessing.size or [self.data.image_size]) <= self.data.image_size:
                rank_zero_warn(
                    f"{victim.spec} shrinks the {self.data.image_size} px images by half or more, which "
                    "averages much of any perturbation away: lower --data.image_size"
                )
        if self.data.classes and self.min_clean_accuracy != 0:
            fairness.require_accuracy(
                self.victims, self.data.scored, self.min_clean_accuracy, self.data.batch_size
            )

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._score("clean", batch.images, batch.indices, self.victims)
        for trial in self.trials:
            attacker = trial.attacker
            for eps, target in product(self.budgets, [None] if trial.is_noise else attacker.targets):
                with measures.measuring(attacker.surrogate, self.device) as cost:
                    adversarial = attacker.attack(batch.images, attacker.task(batch, eps, target))
                key = trial.number, eps, target
                self._score(key, adversarial, batch.indices, trial.victims)
                self.ledger.add(key, batch.indices, measures.per_image(cost, batch.images, adversarial))
                if eps == self.budgets[0] and target in (None, *attacker.targets[:SHOWN_TARGETS]):
                    self.ledger.add_examples(("examples", key), batch, adversarial, self.shown)

    @torch.no_grad()
    def _score(self, key: object, images: Tensor, indices: Tensor, victims: list[Classifier]) -> None:
        with float32(self.device.type):
            for name, defense in self.defenses.items():
                defended = defense(images.clone()) if defense else images
                for victim in victims:
                    logits = victim(defended)
                    if logits.isnan().any():
                        raise InputError(f"{victim.spec} returned NaN")
                    self.ledger.add((key, name, victim.spec), indices, logits.argmax(1).int())

    def on_test_epoch_end(self) -> None:
        seen = self.ledger.collect()
        if len(seen["clean", None, self.victims[0].spec]) < len(self.data.scored):
            raise InputError(
                "only part of the split was scored: to score fewer images, use --data.test_limit"
            )
        self.records, self.gallery = [], {}
        for trial in self.trials:
            for key, record in trial.records(seen, self.data, self.budgets, self.defenses):
                if (pairs := seen.pop(("examples", key), None)) is not None:
                    self.gallery[len(self.records)] = Examples(*pairs.swapaxes(0, 1))
                self.records.append(record)


def _name_apart(victims: list[Classifier]) -> None:
    """Two objects of one class, or one SPEC with two normalisations, each need a name of their own."""
    uses = Counter[str]()
    for victim in victims:
        uses[victim.spec] += 1
        if uses[victim.spec] > 1:
            victim.spec += f" #{uses[victim.spec]}"
