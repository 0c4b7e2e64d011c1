"""CGNC's views of a whole batch, against torchvision's of one image."""

from itertools import permutations

import torch
from scipy.stats import ks_2samp
from torchvision import transforms
from torchvision.transforms import functional as F

from blindside.datamodules.batches import Batch, Parcel
from blindside.training.views import jitter, make_view
from tests.waits import no_waiting


def with_crops(crops):
    positions = torch.arange(len(crops), device=crops.device)
    return Parcel(torch.zeros_like(crops), positions, positions, crops).unpack()


def test_jitter_is_torchvisions_in_every_order():
    torch.manual_seed(0)
    places = torch.tensor(list(permutations(range(4))))
    images, changes = (
        torch.rand(24, 3, 6, 5),
        (2 * torch.rand(24, 4) - 1) * torch.tensor([0.8, 0.8, 0.8, 0.2]),
    )
    images[:, :, 0] = images[:, :1, 0]  # grey has no hue
    adjust = F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue
    for ours, image, change, place in zip(
        jitter(images, changes, places), images, changes, places, strict=True
    ):
        expected = image
        for kind in place.argsort().tolist():
            expected = adjust[kind](expected, change[kind].item() + (kind < 3))
        torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


def test_the_augmented_view_is_distributed_as_the_releases():
    torch.manual_seed(0)
    crop = torch.tensor([[[200, 40]], [[120, 60]], [[30, 150]]]) / 255
    release = transforms.Compose(
        [
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([transforms.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8),
            transforms.RandomGrayscale(p=0.2),
        ]
    )
    theirs = (torch.stack([release(crop) for _ in range(2000)]) * 255).round() / 255
    with torch.autocast("cpu"):
        ours = make_view("augmented", with_crops(crop.repeat(2000, 1, 1, 1)))
    assert torch.equal(ours, (ours * 255).round() / 255)
    for one, other in zip(ours.flatten(1).T, theirs.flatten(1).T, strict=True):
        assert ks_2samp(one, other, method="asymp").statistic < 0.06
    assert 0.17 < (ours == ours[:, :1]).flatten(1).all(1).float().mean() < 0.23


def test_no_view_waits_for_the_device():
    batch = with_crops(torch.rand(4, 3, 8, 8))
    with no_waiting():
        make_view("rotated", batch), make_view("augmented", batch)
    with no_waiting(host_reads=True):  # without crops, the boxes are drawn on the host
        make_view("augmented", Batch(*batch))
