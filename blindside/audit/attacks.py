"""The attacks of an audit. All but the white-box control are made with no sight of the victims."""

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
from blindside.runs.results import NOISE

# The steps of `attacks/blindside`, untargeted and for each target.
PUBLIC_STEPS, SCRATCH_STEPS = (20, 40), (10, 20)
WHITE_BOX_STEPS = 10
SMALL_IMAGES = 160  # px; below this, the gradient's usual blur is too coarse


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


def audit_attacks(plan: Plan, public: list[str], scratch: list[str], image_size: int) -> list[AttackSetup]:
    """The attacks on the fitted surrogates' weight files, then the controls. Further noise comes last."""

    def transfer(method: str, surrogates: list[str], steps: int, **setup: Any) -> AttackSetup:
        changes: dict[str, float] = {"steps": steps}
        if image_size < SMALL_IMAGES:
            changes["smoothing.size"] = 3
        if surrogates == scratch:  # networks that were trained from scratch lean on colour
            changes["smoothing.grey"] = 0
        return AttackSetup(
            resolve_attack("blindside", changes=changes), list(surrogates), method=method, **setup
        )

    setups = []
    for name, files, (untargeted, targeted) in (
        ("Public networks", public, PUBLIC_STEPS),
        ("Own network", scratch, SCRATCH_STEPS),
    ):
        if files:
            setups.append(transfer(f"{name}, untargeted", files, untargeted))
            setups.append(transfer(f"{name}, targeted", files, targeted, targets=plan.settings["targets"]))
    if len(public) > 1:  # a small CNN alone is cheap, and fools other CNNs on other images than the ensemble
        setups.append(transfer("One public network, untargeted", public[:1], PUBLIC_STEPS[0]))
    if plan.unfitted:
        name = "ImageNet networks, without labels"
        setups.append(transfer(name, plan.unfitted, PUBLIC_STEPS[0], labels="predicted"))
    tries = sum(len(as_list(setup.targets)) for setup in setups)
    if plan.white_boxes:
        setups.append(AttackSetup(WhiteBox(), method="White-box attack", victims=plan.white_boxes))
    draws = [AttackSetup(MoreNoise(draw), method=f"noise {draw}") for draw in range(2, tries + 2)]
    return [*setups, AttackSetup(Noise()), *draws]
