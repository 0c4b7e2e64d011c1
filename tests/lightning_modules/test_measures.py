import sys

import pytest
import torch
from scipy.ndimage import gaussian_filter

from blindside.core.memory import reuse_freed_memory
from blindside.evaluation import measures
from tests import toys


def test_ssim_matches_its_definition():
    first = toys.random_images(1)
    second = (first + 0.3 * toys.random_images(1, seed=1)).clamp(0, 1)
    x, y = first[0].double().numpy(), second[0].double().numpy()

    def local(values):
        return gaussian_filter(values, (0, 1.5, 1.5), radius=(0, 5, 5))[:, 5:-5, 5:-5]

    mx, my = local(x), local(y)
    vx, vy, cov = local(x * x) - mx**2, local(y * y) - my**2, local(x * y) - mx * my
    expected = (2 * mx * my + 1e-4) * (2 * cov + 9e-4) / ((mx**2 + my**2 + 1e-4) * (vx + vy + 9e-4))
    assert measures.ssim(first, second).item() == pytest.approx(expected.mean(), abs=1e-4)


def test_cost_and_visibility_on_a_worked_example():
    model, clean = toys.tiny_classifier(), torch.zeros(2, 3, 4, 4)
    adversarial = clean + torch.tensor([1, 7]).view(2, 1, 1, 1) / 255
    with measures.measuring(model, torch.device("cpu")) as cost_so_far:
        model(clean.repeat(3, 1, 1, 1))
        cost = cost_so_far()
    measured = measures.per_image(cost, clean, adversarial)
    summary = measures.summarise({name: measured[name].numpy() for name in measures.MEASURES})

    assert (summary["surrogate_passes"], summary["linf"]) == (3, 7)
    assert summary["l2"] == pytest.approx(4 / 255 * 48**0.5)
    assert summary["psnr"] == pytest.approx(34.1514, abs=1e-3)  # a mean squared error of 25
    assert summary["seconds"] == pytest.approx(cost.seconds)
    assert not model.network._forward_pre_hooks


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_an_attacks_peak_memory_is_its_own():
    reuse_freed_memory()
    with measures.measuring(None, torch.device("cpu")) as cost_so_far:
        torch.ones(100 * 2**20)
        large = cost_so_far()
    with measures.measuring(None, torch.device("cpu")) as cost_so_far:
        small = cost_so_far()
    assert large.peak_bytes - small.peak_bytes == pytest.approx(400 * 2**20, rel=0.2)
