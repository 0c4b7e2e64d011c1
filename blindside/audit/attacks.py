"""Which of the packaged `attacks/audit` configs an audit runs, and on which surrogates."""

from typing import Any

from blindside.attacks.presets import resolve_attack
from blindside.audit.plan import Plan
from blindside.audit.surrogates import SCRATCH, weight_file
from blindside.evaluation.setups import AttackSetup
from blindside.runs.folder import RunDir

SMALL_IMAGES = 160  # px; below this, the gradient's usual blur is too coarse


def audit_attacks(plan: Plan, run: RunDir, image_size: int) -> list[AttackSetup]:
    """The attacks that are made with no sight of the victims, and then the white-box control."""
    public = [weight_file(run, stage) for stage in plan.stages if stage != SCRATCH]
    scratch = [weight_file(run, SCRATCH)] if SCRATCH in plan.stages else []
    # A small CNN alone is cheap, and fools other CNNs on other images than the ensemble.
    alone = public[:1] if len(public) > 1 else []
    aimed = {"targets": plan.settings["targets"]}
    transfers: list[tuple[str, str, list[Any], dict[str, Any]]] = [
        ("Public networks, untargeted", "public", public, {}),
        ("Public networks, targeted", "public-targeted", public, aimed),
        ("Own network, untargeted", "scratch", scratch, {}),
        ("Own network, targeted", "scratch-targeted", scratch, aimed),
        ("One public network, untargeted", "public", alone, {}),
        ("ImageNet networks, without labels", "public", plan.unfitted, {"labels": "predicted"}),
    ]
    blur = {"smoothing.size": 3} if image_size < SMALL_IMAGES else {}
    setups = [
        AttackSetup(resolve_attack(f"attacks/audit/{config}", changes=blur), surrogates, method=name, **goal)
        for name, config, surrogates, goal in transfers
        if surrogates
    ]
    if plan.white_boxes:
        pgd = resolve_attack("attacks/audit/white-box")
        setups.append(AttackSetup(pgd, method="White-box attack", victims=plan.white_boxes, float32=True))
    return setups
