"""One batch of a test: crafting it once for each attack, budget and target, and classifying the result."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import compress, product
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from blindside.attacks import Noise, Task
from blindside.core.budget import levels
from blindside.core.precision import float32
from blindside.core.seeds import same_draws, seed_for
from blindside.datamodules import Batch
from blindside.defenses import Defense
from blindside.errors import InputError
from blindside.evaluation import measures
from blindside.evaluation.attackers import OWN_TARGETS, Attacker, Lineup
from blindside.evaluation.crafting import Crafted, craft
from blindside.evaluation.image_files import ImageFiles, file_names, folder_name, write_images
from blindside.evaluation.ledger import Ledger
from blindside.evaluation.own_targets import own_targets
from blindside.evaluation.scores import EXAMPLE, LABEL, PIXELS, PREDICTION, TARGET, Key
from blindside.models import Classifier

SHOWN_TARGETS = 3
SavedImages = Literal["all", "fooled"]
Answers = dict[str, Tensor]  # each victim's undefended predictions, by its name


class Scorer:
    """Fills `ledger`, batch by batch.

    Args:
        saved: Which adversarial images to write below the `folder` that `score` is given, if any.
    """

    def __init__(
        self,
        lineup: Lineup,
        budgets: Sequence[float],
        defenses: Mapping[str | None, Defense | None],
        seed: int,
        saved: SavedImages | None,
    ) -> None:
        self.lineup, self.budgets, self.defenses = lineup, budgets, defenses
        self.seed, self.saved = seed, saved
        self.data, self.ledger = lineup.data, Ledger()
        readers = [one.attack for one in lineup.attackers if isinstance(one.attack, ImageFiles)]
        self.names: list[str] = []
        if self.data.selection is not None and (readers or saved):
            self.names = file_names(self.data.selection.keys)
        for reader in readers:
            reader.require_all(self.names)  # so that a missing file costs no scoring time

    def score(self, batch: Batch, folder: Path) -> None:
        if self.data.selection is None:  # a user's loader has no files that say this
            self.ledger.add(Key(LABEL), batch.indices, batch.labels)
            self.ledger.add(Key(PIXELS), batch.indices, measures.digests(batch.images))
        clean = self._classify(Key(PREDICTION), batch.images, batch.indices, self.lineup.victims)
        own = None
        if any(OWN_TARGETS in attacker.targets for attacker in self.lineup.attackers):
            own = own_targets(self.data, batch, len(self.data.classes or self.lineup.classes))
            self.ledger.add(Key(TARGET), batch.indices, own)
        for number, attacker in enumerate(self.lineup.attackers):
            for eps, target in product(self.budgets, [None] if attacker.is_noise else attacker.targets):
                targets = own if target == OWN_TARGETS else _same_target(batch, target)
                for crafted in self._craft(attacker, batch, eps, targets):
                    key = Key(PREDICTION, number, levels(eps), target, step=crafted.step)
                    self._measure(key, attacker, batch, crafted)
                    answers = self._classify(key, crafted.images, batch.indices, attacker.victims)
                    is_control = isinstance(attacker.attack, Noise) and len(self.lineup.attackers) > 1
                    if self.saved and not is_control:
                        kept = _fooled(attacker, clean, answers, batch.labels, targets)
                        kept |= self.saved == "all"
                        names = list(compress(self._names(batch), kept.tolist()))
                        write_images(folder / self.subfolder(key, attacker), names, crafted.images[kept])
        self._draw_more_noise(batch)

    def _draw_more_noise(self, batch: Batch) -> None:
        """The control is draw 1. In the ledger, the further draws are numbered on from the attackers."""
        for draw, eps in product(range(self.lineup.draws), self.budgets):
            task = Task(eps, seeds=[seed_for(seed, draw + 2) for seed in self._seeds(batch)])
            key = Key(PREDICTION, len(self.lineup.attackers) + draw, levels(eps))
            self._classify(key, Noise()(batch.images, task), batch.indices, self.lineup.victims)

    def _seeds(self, batch: Batch) -> list[int]:
        return [seed_for(self.seed, position) for position in batch.indices.tolist()]

    def _names(self, batch: Batch) -> list[str]:
        return [self.names[position] if self.names else str(position) for position in batch.indices.tolist()]

    def _craft(self, attacker: Attacker, batch: Batch, eps: float, targets: Tensor | None) -> list[Crafted]:
        seeds, device = self._seeds(batch), batch.images.device
        precision = float32(device.type) if attacker.float32 else nullcontext()
        with precision, measures.measuring(attacker.surrogate, device) as cost_so_far:
            task = Task(eps, attacker.surrogate, attacker.goal(batch, targets), seeds, self._names(batch))
            return craft(attacker.attack, batch.images, task, attacker.steps, cost_so_far)

    def _measure(self, key: Key, attacker: Attacker, batch: Batch, crafted: Crafted) -> None:
        for name, values in measures.per_image(crafted.cost, batch.images, crafted.images).items():
            self.ledger.add(key._replace(quantity=name), batch.indices, values)
        shown_targets = [target for target in attacker.targets if target is not None][:SHOWN_TARGETS]
        is_shown = key.eps == levels(self.budgets[0]) and key.step == attacker.steps[-1]
        if is_shown and key.target in (None, *shown_targets):
            self.ledger.add_examples(key._replace(quantity=EXAMPLE), batch, crafted.images, self.data.shown)

    @torch.no_grad()
    def _classify(self, key: Key, images: Tensor, positions: Tensor, victims: list[Classifier]) -> Answers:
        undefended = {}
        # A random victim or defence treats a batch alike each time, so only an attack can change an answer.
        draws = partial(same_draws, seed_for(self.seed, int(positions[0]), 1), images.device)
        with float32(images.device.type):
            for name, defense in self.defenses.items():
                with draws() if defense else nullcontext():
                    defended = defense(images.clone()) if defense else images
                for victim in victims:
                    with draws() if victim.randomized else nullcontext():
                        logits = victim(defended)
                    if logits.isnan().any():
                        raise InputError(f"{victim.spec} returned NaN")
                    answers = logits.argmax(1).int()
                    self.ledger.add(key._replace(victim=victim.spec, defense=name), positions, answers)
                    if defense is None:
                        undefended[victim.spec] = answers
        return undefended

    def subfolder(self, key: Key, attacker: Attacker) -> Path:
        """Where the images behind a key are saved, below the run's folder of images."""
        # Numbered, since two names may differ only in what a folder's name cannot hold.
        folder = Path(f"{(key.attacker or 0) + 1}-{folder_name(attacker.name)}", f"eps-{key.eps}")
        if key.target not in (None, OWN_TARGETS):
            folder /= f"target-{key.target}"
        return folder if key.step is None else folder / f"step-{key.step}"


def _same_target(batch: Batch, target: int | None) -> Tensor | None:
    return None if target is None else torch.full_like(batch.labels, target)


def _fooled(
    attacker: Attacker, clean: Answers, answers: Answers, labels: Tensor, targets: Tensor | None
) -> Tensor:
    """The images that fooled any victim. Black boxes come first."""
    victims = [one for one in attacker.victims if not attacker.knows(one)] or attacker.victims
    fooled = torch.zeros_like(labels, dtype=torch.bool)
    for victim in victims:
        fooled |= is_fooled(clean[victim.spec], answers[victim.spec], labels, targets)
    return fooled


def is_fooled(before: Any, after: Any, labels: Any, targets: Any = None) -> Any:
    """Which answers changed to the target or, without one, to a wrong class. For tensors or for arrays."""
    return (after != before) & (after != labels if targets is None else after == targets)
