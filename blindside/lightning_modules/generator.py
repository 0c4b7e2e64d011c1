"""Training a generator against a frozen surrogate: MF-CLIP's second stage, and CGNC."""

from dataclasses import replace
from typing import Any, ClassVar

import torch
from lightning.pytorch.utilities import rank_zero_warn
from numpy.typing import NDArray
from torch import Tensor, nn

from blindside.attacks import GeneratorAttack, Task
from blindside.attacks.labels import GivenTargets, Labels, generator_goal, settle_labels, untargeted_goal
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.core.seeds import seeded
from blindside.datamodules import Batch, StageData
from blindside.errors import InputError
from blindside.lightning_modules.training import Training
from blindside.models import Classifier, Generator, ModelSource, load_classifier
from blindside.models.generators.targets import TEXT_ENCODER, TargetChoice, aim
from blindside.models.image_size import natural_size
from blindside.models.probe import probe
from blindside.models.provenance import Provenance
from blindside.models.speedups import speed_up
from blindside.models.weights import Card, build_generator, describe_generator
from blindside.objectives import CrossEntropy, Goal, Objective
from blindside.runs.gallery import Examples
from blindside.runs.results import count_outcomes
from blindside.training.backward import settled
from blindside.training.health import collapse
from blindside.training.lineage import load_recorded_surrogate, with_surrogate
from blindside.training.stepping import are_known
from blindside.training.views import View, make_view


class GeneratorTraining(Training):
    """Trains `generator` to fool a frozen surrogate.

    Attributes:
        examples: A few images of the latest validation, with their adversarial versions.
    """

    network_argument: ClassVar[str] = "network"  # the constructor's name for the generator

    def __init__(
        self,
        network: Generator,
        surrogate: ModelSource | list[ModelSource] | None = None,
        eps: str | float = DEFAULT_EPS,
        targets: TargetChoice | None = None,
        labels: Labels = "dataset",
        objective: Objective | None = None,
        views: list[View] | None = None,
        text_encoder: str = TEXT_ENCODER,
        **training: Any,
    ) -> None:
        """Train any generator against any surrogate.

        Args:
            network: The generator, by class path. One that is already trained keeps its weights and targets.
            surrogate: The model to train against, or a list for an ensemble.
            eps: The budget, such as 8/255. If it is not given, a trained network keeps its own.
            targets: The surrogate's classes to aim at, by name or index, or `standard`. None is untargeted.
            labels: What an untargeted generator pushes away from.
            objective: The loss, by class path; cross-entropy by default.
            views: The views of each batch whose losses are summed; `plain` by default.
            text_encoder: The CLIP model that encodes the targets' prompts.
        """
        super().__init__(**training)
        self._eps_is_given = eps != DEFAULT_EPS or "eps" in self.plain_arguments
        if self._eps_is_given:
            network.eps = parse_eps(eps)
        if not network.eps:
            raise InputError("a generator cannot learn with eps=0")
        if labels != "dataset" and (targets is not None or (objective and not objective.uses_labels)):
            raise InputError(f"labels: {labels} has no effect on a targeted or label-free objective")
        if text_encoder != TEXT_ENCODER and network.condition != "text":
            raise InputError("this generator is not conditioned on text, so it cannot take a text_encoder")
        if views == []:
            raise InputError("views cannot be empty")
        self.generator, self.wanted_targets, self.text_encoder = speed_up(network), targets, text_encoder
        self.labels: Labels = labels
        self.objective = objective or CrossEntropy()
        self.views: list[View] = views or ["plain"]
        self.examples: Examples | None = None
        # In a dict, the surrogate is no submodule: checkpoints, the optimiser and DDP never see it.
        self._frozen: dict[str, Any] = {"source": surrogate}

    def forward(self, images: Tensor, targets: GivenTargets | None = None) -> Tensor:
        """Adversarial images, as a PNG would hold them.

        Args:
            images: N x 3 x H x W in [0, 1].
            targets: For a targeted generator, one class by name or index, or an index for each image. By
                default the images take the generator's targets in turn.
        """
        self.require_built()
        goal = generator_goal(self.generator, images, targets)
        return GeneratorAttack(self.generator)(images, Task(self.generator.eps, goal=goal))

    @property
    def surrogate(self) -> Classifier:
        """The frozen model that the generator trains against. It is loaded when a stage first needs it."""
        return self._frozen["model"]

    @property
    def model(self) -> Generator:
        return self.generator

    @property
    def image_size(self) -> int:
        return natural_size(self.generator, self._frozen["source"])

    def build(self, data: StageData) -> None:
        self._load_surrogate(data)
        if self.wanted_targets is not None:
            surrogate = self.surrogate
            if not surrogate.classes:
                surrogate.align(data.classes or surrogate.output_names(data.image_size), data.image_size)
            aim(self.generator, surrogate.classes, self.wanted_targets, self.text_encoder)
        elif self.generator.condition and self.generator.targets is None:
            raise InputError(f"{self.generator.architecture()} is conditional: give it `model.targets`")

    def prepare(self, data: StageData) -> list[nn.Module]:
        self._load_surrogate(data)
        if self.generator.targets:
            self.surrogate.align(self.generator.targets.classes, data.image_size)
        elif self.objective.uses_labels:
            data.name_classes(self.surrogate)
            settle_labels(self.labels, self.surrogate, data.classes, data.image_size)
        self.objective.check(self.surrogate, targeted=self.generator.targets is not None)
        return [self.generator, self.surrogate]

    def provenance_after(self, data: StageData) -> Provenance:
        members = self.surrogate.members
        self.parents = with_surrogate(self.parents, self.provenance, members)
        self.inherited = [member.provenance for member in members]
        uses_labels = self.generator.targets is None and self.objective.uses_labels
        return replace(super().provenance_after(data), labels=self._labels_on(data) if uses_labels else None)

    def _load_surrogate(self, data: StageData) -> None:
        if "model" in self._frozen:
            return
        self.require_arguments("surrogate")
        classes = self.generator.targets.classes if self.generator.targets else data.classes
        if self._frozen["source"] is None:
            self._frozen["model"] = load_recorded_surrogate(self.provenance, classes)
        else:
            self._frozen["model"] = load_classifier(self._frozen["source"], classes, fold=True)
        probe(self.surrogate, data.shape)

    def _labels_on(self, data: StageData) -> Labels:
        return self.labels if data.labelled and self.objective.uses_labels else "predicted"

    def on_fit_start(self) -> None:
        self.surrogate.to(self.device)

    def can_be_recorded(self) -> bool:
        return super().can_be_recorded() and are_known(self.objective.parts())

    def loss(self, batch: Batch) -> Tensor:
        goal = self.goal(batch, self._draw_for_each_image(batch), self.data)
        weights, scale = self.learning_weights(), self.loss_scale(batch)
        *earlier_views, last_view = self.views
        losses = []
        for view in earlier_views:  # differentiated at once, so that memory holds one view's graph at a time
            losses.append(settled(self.view_loss(make_view(view, batch), goal), weights, scale))
        losses.append(self.view_loss(make_view(last_view, batch), goal))
        return torch.stack(losses).sum()

    def _draw_for_each_image(self, batch: Batch) -> Tensor:
        """An integer for each, which is the same however many processes share the batch."""
        count, world = len(batch.images), self.world_size
        if world == 1:
            return torch.randint(2**31, (count,), device=self.device)
        with seeded(self.step_seed(), self.device):
            return torch.randint(2**31, (count * world,), device=self.device)[self.global_rank :: world]

    def view_loss(self, images: Tensor, goal: Goal) -> Tensor:
        """The objective's mean over one view of a batch."""
        return self.objective.bind(self.surrogate, images, goal)(self.perturb(images, goal)).mean()

    def perturb(self, images: Tensor, goal: Goal) -> Tensor:
        """The adversarial images of a training step: differentiable, so not rounded."""
        return (images + self.perturbation(images, goal)).clamp(0, 1)

    def perturbation(self, images: Tensor, goal: Goal) -> Tensor:
        """What a training step adds to the images."""
        return self.generator(images, goal.labels if goal.targeted else None, check=False)

    def goal(self, batch: Batch, draws: Tensor, data: StageData) -> Goal:
        """The goal of a batch of `data`. `draws` holds an integer per image, which picks its target."""
        if (indices := self.generator.target_indices) is not None:
            return Goal(indices[draws % len(indices)], targeted=True)
        if not self.objective.uses_labels:
            return Goal(batch.labels)
        return untargeted_goal(self._labels_on(data), self.surrogate, batch.images, batch.labels)

    def score(self, batch: Batch) -> None:
        if self.ledger.is_empty():
            self._look_for_collapse(batch)
        goal = self.goal(batch, batch.indices, self.held_out)
        adversarial = self(batch.images, goal.labels if goal.targeted else None)
        self.ledger.add("goal", batch.indices, goal.labels)
        self.ledger.add("clean", batch.indices, self.surrogate(batch.images).argmax(1))
        self.ledger.add("adversarial", batch.indices, self.surrogate(adversarial).argmax(1))
        self.ledger.add("levels", batch.indices, (adversarial - batch.images).abs().mean((1, 2, 3)) * 255)
        self.ledger.add_examples("examples", batch, adversarial, self.held_out.shown)

    def _look_for_collapse(self, batch: Batch) -> None:
        fault = collapse(self.generator, batch.images[:8])
        self.ledger.add("collapsed", batch.indices[:1], torch.tensor([fault is not None]))
        if fault and not self.trainer.sanity_checking:
            rank_zero_warn(f"the generator looks collapsed after step {self.global_step}: {fault}")

    def metrics(self, outcomes: dict[str, NDArray[Any]]) -> dict[str, float]:
        goal, adversarial, pairs = outcomes["goal"], outcomes["adversarial"], outcomes["examples"]
        self.examples = Examples(self.held_out.shown[: len(pairs)].numpy(), pairs[:, 0], pairs[:, 1])
        rates: dict[str, float] = {}
        if self.generator.targets:
            hits = 100.0 * (adversarial == goal)
            rates["targeted_success"] = hits.mean()
            for target in sorted(set(goal)):
                rates[f"targeted_success/{target}"] = hits[goal == target].mean()
        else:
            has_truth = self._labels_on(self.held_out) == "dataset"
            counted = count_outcomes(outcomes["clean"], adversarial, goal if has_truth else None)
            if (drop := counted.get("accuracy_drop")) is not None:
                rates["accuracy_drop"] = drop
            rates["fooling_rate"] = counted["fooling_rate"]
        return rates | {"mean_levels": outcomes["levels"].mean(), "collapsed": outcomes["collapsed"].any()}

    def card(self) -> Card:
        return describe_generator(self.generator)

    def restore(self, card: Card) -> None:
        described = build_generator(card)
        if not self._eps_is_given:
            self.generator.eps = described.eps
        if described.targets:
            self.generator.aim(described.targets, described.embeddings)

    @classmethod
    def restored_arguments(cls, card: Card, saved: dict[str, Any], objects: set[str]) -> dict[str, Any]:
        # The provenance names the surrogate too, and with the hash to check it by.
        arguments = {name: value for name, value in saved.items() if name != "surrogate"}
        if cls.network_argument in {*saved, *objects}:
            arguments[cls.network_argument] = build_generator(card)
        return arguments
