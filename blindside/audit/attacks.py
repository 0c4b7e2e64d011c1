"""The attacks of an audit. All but the white-box control are made with no sight of the victims."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from blindside.attacks import Iterative, Noise, Task
from blindside.attacks.presets import resolve_attack
from blindside.attacks.updates import Momentum
from blindside.audit.plan import Plan
from blindside.core.precision import float32
from blindside.core.seeds import seed_for
from blindside.core.settings import as_list
from blindside.evaluation.setups import AttackSetup
from blindside.models import ModelSource
from blindside.runs.results import NOISE

# The steps of `attacks/blindside`, untargeted and for each target.
PUBLIC_STEPS, SCRATCH_STEPS = (20, 40), (10, 20)
WHITE_BOX_STEPS = 10
PUBLIC_CHANGES: dict[str, float] = {}
SCRATCH_CHANGES = {"smoothing.grey": 0.0}  # networks that were trained from scratch lean on colour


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
    setups = []
    for name, files, steps, changes in (
        ("Public networks", public, PUBLIC_STEPS, PUBLIC_CHANGES),
        ("Own network", scratch, SCRATCH_STEPS, SCRATCH_CHANGES),
    ):
        if files:
            setups.append(_transfer(f"{name}, untargeted", files, steps[0], changes))
            setups.append(replace(_transfer(f"{name}, targeted", files, steps[1], changes), targets=targets))
    if plan.unfitted:
        setup = _transfer("ImageNet networks, without labels", plan.unfitted, PUBLIC_STEPS[0], PUBLIC_CHANGES)
        setups.append(replace(setup, labels="predicted"))
    tries = sum(len(as_list(setup.targets)) for setup in setups)
    if plan.white_boxes:
        setups.append(AttackSetup(WhiteBox(), method="White-box attack", victims=plan.white_boxes))
    draws = [AttackSetup(MoreNoise(draw), method=f"noise {draw}") for draw in range(2, tries + 2)]
    return [*setups, AttackSetup(Noise()), *draws]


def _transfer(
    method: str, surrogates: Sequence[ModelSource], steps: int, changes: dict[str, float]
) -> AttackSetup:
    attack = resolve_attack("blindside", changes=changes | {"steps": steps})
    return AttackSetup(attack, list(surrogates), method=method)
