"""Training a generator against a frozen surrogate: MF-CLIP's second stage, and CGNC."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.utilities import rank_zero_warn
from torch import Tensor, nn

from blindside.attacks import GeneratorAttack, Task
from blindside.attacks.labels import Labels, settle_labels, untargeted_goal
from blindside.core.budget import DEFAULT_EPS, parse_eps
from blindside.datamodules import Batch, ImageDataModule
from blindside.errors import InputError
from blindside.lightning_modules.backward import settled
from blindside.lightning_modules.health import collapse
from blindside.lightning_modules.ledger import spread
from blindside.lightning_modules.training import Training
from blindside.lightning_modules.views import View, make_view
from blindside.models import Classifier, Generator, ModelSource, load_classifier
from blindside.models.generators.targets import TEXT_ENCODER, TargetChoice, aim
from blindside.models.speedups import speed_up
from blindside.models.weights import save_generator
from blindside.objectives import CrossEntropy, Goal, Objective
from blindside.records import Counts, Examples


class GeneratorTraining(Training):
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
            network: The generator, by class path.
            surrogate: The model SPEC to train against, or a list for an ensemble.
            eps: The budget, such as 16/255.
            targets: The surrogate's classes to aim at, by name or index, or `standard`. None is untargeted.
            labels: What an untargeted generator pushes away from.
            objective: The loss, by class path; cross-entropy by default.
            views: The views of each batch whose losses are summed; `plain` by default.
            text_encoder: The CLIP model that encodes the targets' prompts.
        """
        super().__init__(**training)
        network.eps = parse_eps(eps)
        if not network.eps:
            raise InputError("a generator cannot learn with eps=0")
        if surrogate is None:
            raise InputError("a generator needs a model to train against: add --model.surrogate SPEC")
        if labels != "dataset" and (targets is not None or (objective and not objective.uses_labels)):
            raise InputError(f"labels: {labels} has no effect on a targeted or label-free objective")
        if text_encoder != TEXT_ENCODER and network.condition != "text":
            raise InputError("this generator is not conditioned on text, so it cannot take a text_encoder")
        if views == []:
            raise InputError("views cannot be empty")
        self.generator, self.wanted, self.text_encoder = speed_up(network), targets, text_encoder
        self.labels: Labels = labels
        self.objective = objective or CrossEntropy()
        self.views: list[View] = views or ["plain"]
        self.examples: Examples | None = None
        # In a list, the surrogate is no submodule: checkpoints, the optimiser and DDP never see it.
        self._surrogate: list[Any] = [surrogate]

    @property
    def surrogate(self) -> Classifier:
        return self._surrogate[0]

    @property
    def trained(self) -> nn.Module:
        return self.generator

    def build(self, data: ImageDataModule) -> list[nn.Module]:
        self._surrogate = [load_classifier(self.surrogate, data.classes, fold=True)]
        for number, member in enumerate(self.surrogate.members):
            self.parents[f"surrogate {number + 1}" if number else "surrogate"] = member.as_parent
            self.inherited.append(member.provenance)
        self.choose_goal(data)
        self.objective.check(self.surrogate, targeted=self.generator.targets is not None)
        return [self.generator, self.surrogate]

    def choose_goal(self, data: ImageDataModule) -> None:
        """Settle the labels of an untargeted generator, or the targets of a targeted one."""
        if self.wanted is None:
            if self.generator.condition:
                raise InputError(f"{self.generator.architecture()} is conditional: give it --model.targets")
            labels = self.labels if self.objective.uses_labels else "predicted"
            self.labels = settle_labels(labels, self.surrogate, data.classes, data.image_size)
            return
        if not self.surrogate.classes:
            self.surrogate.align(data.classes, data.image_size)
        aim(self.generator, self.surrogate.classes, self.wanted, self.text_encoder)

    def on_fit_start(self) -> None:
        self.surrogate.to(self.device)

    def loss(self, batch: Batch) -> Tensor:
        draws = torch.randint(2**31, (len(batch.images),), device=self.device)
        goal = self.goal(batch, draws)
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        scaler = getattr(self._trainer and self.trainer.precision_plugin, "scaler", None)
        losses: list[Tensor] = []
        for view in self.views:
            losses[-1:] = [
                settled(loss, weights, scaler) for loss in losses[-1:]
            ]  # one view's graph at a time
            losses.append(self.view_loss(make_view(view, batch.images), goal))
        return torch.stack(losses).sum()

    def view_loss(self, images: Tensor, goal: Goal) -> Tensor:
        return self.objective.bind(self.surrogate, images, goal)(self.perturb(images, goal)).mean()

    def perturb(self, images: Tensor, goal: Goal) -> Tensor:
        """The adversarial images of a training step: differentiable, so not rounded."""
        return (images + self.perturbation(images, goal)).clamp(0, 1)

    def perturbation(self, images: Tensor, goal: Goal) -> Tensor:
        return self.generator(images, goal.labels if goal.targeted else None)

    def goal(self, batch: Batch, draws: Tensor) -> Goal:
        """`draws` holds an integer per image, which picks its target."""
        if self.generator.targets is None:
            if not self.objective.uses_labels:
                return Goal(batch.labels)
            return untargeted_goal(self.labels, self.surrogate, batch.images, batch.labels)
        indices = draws.new_tensor(self.generator.targets.indices)
        return Goal(indices[draws % len(indices)], targeted=True)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        goal, attack = self.goal(batch, batch.indices), GeneratorAttack(self.generator)
        adversarial = attack(batch.images, Task(self.generator.eps, goal=goal))
        self.ledger.add("goal", batch.indices, goal.labels)
        self.ledger.add("clean", batch.indices, self.surrogate(batch.images).argmax(1))
        self.ledger.add("adversarial", batch.indices, self.surrogate(adversarial).argmax(1))
        self.ledger.add("levels", batch.indices, (adversarial - batch.images).abs().mean((1, 2, 3)) * 255)
        self.ledger.add_examples("examples", batch, adversarial, spread(len(self.data.validation)))
        if batch_idx == 0:
            fault = collapse(self.generator, batch.images[:8])
            self.report({"collapsed": float(fault is not None)})
            if fault and not self.trainer.sanity_checking:
                rank_zero_warn(f"the generator looks collapsed after step {self.global_step}: {fault}")

    def on_validation_epoch_end(self) -> None:
        if not (seen := self.ledger.collect()):
            return
        goal, clean, adversarial = seen["goal"], seen["clean"], seen["adversarial"]
        self.examples = Examples(*seen["examples"].swapaxes(0, 1))
        self.report({"mean_levels": seen["levels"].mean()})
        if self.generator.targets is None:
            counts = Counts.of(clean, adversarial, labels=goal if self.labels == "dataset" else None)
            rates = {"fooling_rate": counts.fooling_rate, "accuracy_drop": counts.accuracy_drop}
            self.report({name: rate for name, rate in rates.items() if rate is not None}, prog_bar=True)
            return
        hits = 100.0 * (adversarial == goal)
        self.report({"targeted_success": hits.mean()}, prog_bar=True)
        self.report(
            {f"targeted_success/{target}": hits[goal == target].mean() for target in sorted(set(goal))}
        )

    def export(self, path: Path) -> None:
        uses_labels = self.generator.targets is None and self.objective.uses_labels
        save_generator(
            path, self.generator, replace(self.provenance, labels=self.labels if uses_labels else None)
        )
