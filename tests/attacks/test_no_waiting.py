"""No step of an attack makes the host wait for the device."""

import pytest
import torch

from blindside.attacks import transforms as T
from blindside.attacks.gradients import Probe
from blindside.attacks.l2t import published_operations
from tests import toys
from tests.attacks.presets import CASES, DEVICES, quick, surrogate_for, task_for
from tests.waits import no_waiting


@pytest.fixture(autouse=True)
def _usual_kernels():
    """A Trainer of an earlier test may have left the deterministic ones on, which are free to wait."""
    before = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(False)
    torch.manual_seed(0)
    yield
    torch.use_deterministic_algorithms(before, warn_only=warn_only)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "targeted"), CASES)
def test_no_attack_waits(name, targeted, device):
    # Enough steps for those with one copy to meet each of their random branches.
    attack = quick(name, steps=25 if name == "s4st" else 4, step_size=0.4)
    if name == "l2t":  # to learn, it must read its losses once a step
        attack.transform.rate = 0
    if name in ("cfm", "ftm"):
        attack.objective.probability = 0.5
    model, images = surrogate_for(name).to(device), toys.random_images(2, 16).to(device)
    task = task_for(model, images, targeted)
    with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"), no_waiting(host_reads=True):
        adversarial = attack.perturb(images, task)
    assert not torch.equal(adversarial, images)


@pytest.mark.parametrize("device", DEVICES)
def test_none_of_l2ts_operations_waits(device):
    images = toys.random_images(2, 14).to(device)
    probe = Probe(lambda batch: batch.sum((1, 2, 3)), images, 8)
    with no_waiting(host_reads=True):
        for operation in published_operations():
            T.Chain([operation]).bind(probe)(images)
