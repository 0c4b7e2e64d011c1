"""Loading and augmenting on CUDA: the CPU's results, and no wait for the device."""

from types import SimpleNamespace

import pytest
import torch

from blindside.core.transfer import from_levels
from blindside.datamodules import Batch, module
from blindside.datamodules.crops import RandomCrop, uniform_draws
from blindside.training.views import jitter, make_view
from tests.datamodules.test_crops import SIZES, assert_like_pillow, noise, packed, pillows
from tests.datamodules.test_held import PLACES
from tests.datamodules.test_views import with_crops
from tests.waits import no_waiting

DEVICE = torch.device("cuda", 0)
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def running_on(device):
    return SimpleNamespace(
        world_size=1,
        global_rank=0,
        num_devices=1,
        strategy=SimpleNamespace(root_device=device),
        state=SimpleNamespace(stopped=False),
        lightning_module=SimpleNamespace(views=["augmented"]),
    )


def test_every_level_is_the_cpus_float():
    levels = torch.arange(256).to(torch.uint8)
    assert torch.equal(from_levels(levels.to(DEVICE)).cpu(), levels.float() / 255)


@pytest.mark.parametrize("filter", ["bicubic", "bilinear"])
def test_crops_agree_with_pillow(filter):
    arrays, crop = noise([*SIZES, (500, 667), (667, 500)]), RandomCrop((224, 224), 0.08, True, filter)
    pictures, draws = packed(arrays, DEVICE), uniform_draws((0,), range(len(arrays)))
    with no_waiting(), torch.autocast("cuda", torch.bfloat16):
        crops = pictures.crop(crop, draws, torch.float16)
    assert_like_pillow(crops, pillows(arrays, crop, draws))


@pytest.mark.parametrize("augment", [True, False])
@pytest.mark.parametrize("place", PLACES)
def test_batches_arrive_on_the_gpu_without_a_wait(tree, monkeypatch, place, augment):
    tree.classes(cat=10, dog=10)
    monkeypatch.setattr(module, "memory_limits", lambda *_: PLACES[place])
    ours, cpus = (tree.open(batch_size=5, augment=augment, workers=1) for _ in range(2))
    ours.trainer, cpus.trainer = running_on(DEVICE), running_on(torch.device("cpu"))
    loader = ours.train_dataloader()
    list(loader)  # the first pass copies the split to the GPU
    with no_waiting(host_reads=True):
        batches = list(loader)
    for batch, expected in zip(batches, cpus.train_dataloader(), strict=True):
        assert {part.device for part in batch} == {DEVICE}
        tolerance = 2.01 / 255 if place == "device" else 0
        torch.testing.assert_close(batch, expected, atol=tolerance, rtol=0, check_device=False)


def test_views_make_no_wait_and_jitter_as_the_cpu_does():
    images, changes, places = torch.rand(8, 3, 32, 32), torch.rand(8, 4) - 0.5, torch.rand(8, 4).argsort(1)
    ours = jitter(images.to(DEVICE), changes.to(DEVICE), places.to(DEVICE))
    torch.testing.assert_close(ours.cpu(), jitter(images, changes, places), atol=2 / 255, rtol=0)
    batch = with_crops(ours)
    with no_waiting(host_reads=True), torch.autocast("cuda", torch.bfloat16):
        views = [make_view(view, one) for view in ("rotated", "augmented") for one in (batch, Batch(*batch))]
    assert {(view.shape, view.dtype) for view in views} == {(images.shape, torch.float32)}
