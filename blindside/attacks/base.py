"""The contract that every attack keeps, whatever its subclass does."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor

from blindside.core.pixels import deliver, require_pixels
from blindside.core.seeds import seeded
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives import Goal


@dataclass(frozen=True)
class Task:
    """All that an attack may know about a batch.

    Attributes:
        seeds: One for each image. Without them, the attack draws from torch's stream as it stands.
        names: Each image's path in its dataset, without the extension.
        after_step: An attack that has `steps` calls it after each, with the step's number from 1 and the
            images so far. That is how a test scores along one run.
    """

    eps: float
    surrogate: Classifier | None = None
    goal: Goal | None = None
    seeds: Sequence[int] = ()
    names: Sequence[str] = ()
    after_step: Callable[[int, Tensor], None] = lambda step, images: None

    def __post_init__(self) -> None:
        if not 0 <= self.eps < 1:
            raise InputError(
                f"eps is a share of the pixel range [0, 1], so it cannot be {self.eps:g}: "
                f"for {self.eps:g} levels write {self.eps:g}/255"
            )


class Attack(ABC):
    """Subclasses write `perturb`."""

    needs_surrogate = True
    uses_labels = True  # False lets an untargeted attack use a surrogate that knows other classes
    white_box = False  # True: given no surrogate, the evaluation hands it each victim in turn
    steps: int | None = None  # set it if `perturb` calls `task.after_step`

    @property
    def name(self) -> str:
        """The `attack` column: by default the class name, in lower case with hyphens."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", type(self).__name__).lower()

    def check(self, surrogate: Classifier, targeted: bool) -> None:  # noqa: B027
        """Raise an `InputError` if the attack cannot run like this. Called before the first batch."""

    def require_surrogate(self, task: Task) -> tuple[Classifier, Goal]:
        """The task's surrogate and goal, checked, for an attack that cannot do without them."""
        if task.surrogate is None or task.goal is None:
            raise InputError(f"attack {self.name} needs a task with a surrogate and a goal")
        self.check(task.surrogate, task.goal.targeted)
        return task.surrogate, task.goal

    @abstractmethod
    def perturb(self, images: Tensor, task: Task) -> Tensor:
        """Adversarial versions of N x 3 x H x W images in [0, 1]. They need not be bounded or rounded."""

    @final
    def __call__(self, images: Tensor, task: Task) -> Tensor:
        """Attack N x 3 x H x W images in [0, 1]. Equal seeds give equal results.

        Returns:
            Float32 images of whole 8-bit levels, within the budget.
        """
        require_pixels(images)
        with _outside_inference_mode(), seeded(task.seeds[0], images.device) if task.seeds else nullcontext():
            # Copies, because a tensor that was made in inference mode can take no part in a gradient.
            goal = task.goal and replace(task.goal, labels=task.goal.labels.clone())
            adversarial = self.perturb(images.detach().float().clone(), replace(task, goal=goal))
        return self.finish(adversarial, images, task.eps)

    @final
    def finish(self, adversarial: Tensor, images: Tensor, eps: float) -> Tensor:
        """What `perturb` made of `images`, checked, bounded and rounded."""
        if adversarial.shape != images.shape:
            raise InputError(
                f"attack {self.name} returned {list(adversarial.shape)} for {list(images.shape)}"
            )
        if not adversarial.isfinite().all():
            raise InputError(f"attack {self.name} produced NaN or infinite pixels")
        return deliver(adversarial.detach(), images.detach(), eps)


@contextmanager
def _outside_inference_mode() -> Iterator[None]:
    """A stock Trainer tests in inference mode, where `enable_grad` has no effect."""
    had_gradients = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(had_gradients):
        yield
