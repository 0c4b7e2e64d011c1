"""How long an audit will take on this machine. The estimate decides nothing but the count for `minutes`."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import torch
from torch import Tensor

from blindside.attacks import Iterative
from blindside.audit import surrogates
from blindside.audit.attacks import audit_attacks
from blindside.audit.plan import Plan
from blindside.audit.victims import Victim
from blindside.core.precision import autocast, device_type, fastest_precision
from blindside.core.settings import as_list
from blindside.datamodules import Selection
from blindside.models import Classifier
from blindside.runs.folder import RunDir

# In forward passes: one step of an attack, and one of training.
ATTACK_STEP, TRAINING_STEP = 2.5, 3.0
OVERHEAD = 8  # seconds to load and to save, for each stage and for the report


def expected_seconds(
    plan: Plan,
    networks: Mapping[str, Classifier],
    victims: Sequence[Victim],
    fitted: Selection,
    run: RunDir,
) -> tuple[float, float]:
    """The time of the work that is done once, and of that for each attacked image.

    `networks` are by stage, and `fitted` are the attacker's images.
    """
    device, start = device_type(), time.perf_counter()
    images = torch.stack([fitted[position % len(fitted)][0] for position in range(plan.batch_size)])
    decoding = (time.perf_counter() - start) / plan.batch_size
    seconds = {victim.model.spec: _seconds_an_image(victim.scores, images) for victim in victims}
    scoring = sum(seconds.values())
    once = OVERHEAD * (len(plan.stages) + 1) + plan.held_out * (decoding + scoring)
    for stage, network in networks.items():
        network.freeze().to(device).to(memory_format=torch.channels_last)
        with autocast(device, fastest_precision(device)):
            own = _seconds_an_image(network, images.to(device))
        seconds[network.spec] = seconds[surrogates.weight_file(run, stage)] = own
        if stage in plan.stages and stage == surrogates.SCRATCH:
            seen = surrogates.scratch_steps(len(fitted)) * surrogates.SCRATCH_BATCH
            once += seen * (decoding + TRAINING_STEP * own)
        elif stage in plan.stages:
            once += surrogates.head_images(len(fitted), len(victims[0].outputs)) * (decoding + own)

    each = scoring  # of the noise control
    for setup in audit_attacks(plan, run, fitted.frame.size):
        assert isinstance(setup.attack, Iterative)
        passes = [seconds[model] for model in setup.victims or as_list(setup.surrogate)]
        step = ATTACK_STEP * (sum(passes) if setup.victims else fmean(passes))  # an ensemble takes turns
        each += len(as_list(setup.targets)) * (setup.attack.steps * step + 2 * scoring)  # and a draw of noise
    return once, len(plan.settings["eps"]) * each


@torch.no_grad()
def _seconds_an_image(model: Callable[[Tensor], Tensor], images: Tensor) -> float:
    """The better of two passes, since the first prepares its kernels."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        model(images).cpu()
        times.append(time.perf_counter() - start)
    return min(times) / len(images)
