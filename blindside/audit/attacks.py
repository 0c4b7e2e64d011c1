"""The attacks of an audit. All but the white-box control are made with no sight of the victims."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from blindside.attacks import Iterative, Noise, Task
from blindside.attacks.presets import resolve_attack
from blindside.attacks.updates import Momentum
from blindside.audit.plan import Plan
from blindside.core.precision import float32
from blindside.core.seeds import seed_for
from blindside.core.settings import as_list
from blindside.evaluation.setups import AttackSetup
from blindside.models.generators.targets import TargetChoice
from blindside.runs.results import NOISE

# The steps of `attacks/blindside`, untargeted and for each target.
PUBLIC_STEPS, SCRATCH_STEPS = (20, 40), (10, 20)
WHITE_BOX_STEPS = 10


class WhiteBox(Iterative):
    """PGD, in the precision that the victim is scored in. It shows what access to the victim would add."""

    def __init__(self) -> None:
        super().__init__(
            "pgd",
            update=Momentum(0),
            steps=WHITE_BOX_STEPS,
            step_size=0.25,
            random_start=True,
            white_box=True,
        )

    def perturb(self, images: Tensor, task: Task) -> Tensor:
        with float32(images.device.type):
            return super().perturb(images, task)


class MoreNoise(Noise):
    """Another draw of the control."""

    name = NOISE

    def __init__(self, draw: int) -> None:
        self.draw = draw

    def perturb(self, images: Tensor, task: Task) -> Tensor:
        return super().perturb(images, replace(task, seeds=[seed_for(one, self.draw) for one in task.seeds]))


def audit_attacks(plan: Plan, public: Sequence[str], scratch: Sequence[str]) -> list[AttackSetup]:
    """The attacks on the fitted surrogates' weight files, then the controls. Further noise comes last."""
    targets = plan.settings["targets"]
    setups = _both_goals("Public networks", public, PUBLIC_STEPS, targets)
    # Networks that were trained from scratch lean on colour.
    setups += _both_goals("Own network", scratch, SCRATCH_STEPS, targets, smoothing={"grey": 0})
    if plan.unfitted:
        attack = resolve_attack("blindside", changes={"steps": PUBLIC_STEPS[0]})
        setups.append(
            AttackSetup(
                attack, list(plan.unfitted), labels="predicted", method="ImageNet networks, without labels"
            )
        )
    tries = sum(len(as_list(setup.targets)) for setup in setups)
    if plan.white_boxes:
        setups.append(AttackSetup(WhiteBox(), method="White-box attack", victims=plan.white_boxes))
    draws = [AttackSetup(MoreNoise(draw), method=f"noise {draw}") for draw in range(2, tries + 2)]
    return [*setups, AttackSetup(Noise()), *draws]


def _both_goals(
    name: str, surrogates: Sequence[str], steps: tuple[int, int], targets: TargetChoice, **changes: Any
) -> list[AttackSetup]:
    if not surrogates:
        return []
    untargeted, targeted = (
        resolve_attack("blindside", changes=changes | {"steps": count}) for count in steps
    )
    return [
        AttackSetup(untargeted, list(surrogates), method=f"{name}, untargeted"),
        AttackSetup(targeted, list(surrogates), targets, method=f"{name}, targeted"),
    ]
