"""Running one attack on one batch, and keeping its images at the steps that are to be scored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from torch import Tensor

from blindside.attacks import Attack, Task
from blindside.errors import InputError
from blindside.evaluation.measures import Cost


@dataclass(frozen=True)
class Crafted:
    """Adversarial images, and what they had cost by this `step`. None stands for the attack's end."""

    step: int | None
    images: Tensor
    cost: Cost


class _LastStepReached(Exception):
    """Ends an attack whose further steps nobody would score."""


def craft(
    attack: Attack, images: Tensor, task: Task, steps: Sequence[int | None], cost_so_far: Callable[[], Cost]
) -> list[Crafted]:
    """The images after each of the rising `steps` of one run or, for [None], the attack's result."""
    if steps[0] is None:
        return [Crafted(None, attack(images, task), cost_so_far())]
    crafted = []

    def keep(step: int, adversarial: Tensor) -> None:
        if step in steps:
            crafted.append(Crafted(step, attack.finish(adversarial, images, task.eps), cost_so_far()))
        if step == steps[-1]:
            raise _LastStepReached

    with suppress(_LastStepReached):
        attack(images, replace(task, after_step=keep))
    if len(crafted) < len(steps):
        raise InputError(f"attack {attack.name} did not report step {steps[len(crafted)]} to task.after_step")
    return crafted


def steps_to_score(attack: Attack, score_at: Sequence[int]) -> Sequence[int | None]:
    """`score_at` for an attack that takes steps, and otherwise only its end."""
    if not score_at or attack.steps is None:
        return [None]
    if max(score_at) > attack.steps:
        raise InputError(
            f"attack {attack.name} takes {attack.steps} steps, so it has no step {max(score_at)}: "
            "raise `model.attack.steps`"
        )
    return sorted(set(score_at))
