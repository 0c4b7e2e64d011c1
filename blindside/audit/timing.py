"""How long an audit will take on this machine. The estimate decides nothing but the count for `minutes`."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import torch
from torch import Tensor

from blindside.audit import attacks, surrogates
from blindside.audit.plan import Plan
from blindside.audit.victims import Victim
from blindside.core.precision import autocast, device_type, fastest_precision
from blindside.core.settings import as_list
from blindside.datamodules import ImageDataModule
from blindside.models import Classifier

# In forward passes: one step of an attack, and one of training.
ATTACK_STEP, TRAINING_STEP = 2.5, 3.0
OVERHEAD = 8  # seconds to load and to save, for each stage and for the report


def expected_seconds(
    plan: Plan,
    networks: Mapping[str, Classifier],
    victims: Sequence[Victim],
    data: ImageDataModule,
    images: Tensor,
    decoding: float,
) -> tuple[float, float]:
    """The time of the work that is done once, and of that for each attacked image.

    `images` is one batch, and `decoding` the seconds that each of them took to load.
    """
    device = device_type()
    public = {}
    for stage, network in networks.items():
        network.freeze().to(device).to(memory_format=torch.channels_last)
        with autocast(device, fastest_precision(device)):
            public[stage] = _seconds_an_image(network, images.to(device))
    scratch = public.pop(surrogates.SCRATCH) * (surrogates.SCRATCH in plan.stages)
    scoring = {victim.model.spec: _seconds_an_image(victim.scores, images) for victim in victims}

    once = OVERHEAD * (len(plan.stages) + 1) + plan.held_out * (decoding + sum(scoring.values()))
    once += surrogates.head_images(data) * sum(decoding + public.get(stage, 0) for stage in plan.stages)
    once += (
        surrogates.scratch_steps(data)
        * surrogates.SCRATCH_BATCH
        * (TRAINING_STEP * scratch + (decoding if scratch else 0))
    )

    targets = len(as_list(plan.settings["targets"]))
    steps = attacks.WHITE_BOX_STEPS * sum(scoring[spec] for spec in plan.white_boxes)
    steps += attacks.PUBLIC_STEPS[0] * fmean(public.values()) if plan.unfitted else 0
    steps += attacks.PUBLIC_STEPS[0] * next(iter(public.values()))
    for (untargeted, targeted), seconds in (
        (attacks.PUBLIC_STEPS, fmean(public.values())),
        (attacks.SCRATCH_STEPS, scratch),
    ):
        steps += (untargeted + targets * targeted) * seconds
    tries = 2 * (4 + 2 * targets)  # of the attacks and the controls, and as many of noise
    return once, len(plan.settings["eps"]) * (ATTACK_STEP * steps + tries * sum(scoring.values()))


@torch.no_grad()
def _seconds_an_image(model: Callable[[Tensor], Tensor], images: Tensor) -> float:
    """The better of two passes, since the first prepares its kernels."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        model(images).cpu()
        times.append(time.perf_counter() - start)
    return min(times) / len(images)
