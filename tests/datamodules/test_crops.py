"""Random crops: their distribution against torchvision's, and their pixels against Pillow's."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import ks_2samp
from torchvision.transforms import RandomResizedCrop

from blindside.core.seeds import seed_for
from blindside.core.transfer import from_levels
from blindside.datamodules import resampling
from blindside.datamodules.crops import RandomCrop, uniform_draws
from blindside.datamodules.resampling import Pictures, spare_bytes
from tests.waits import no_waiting

SIZES = [(90, 120), (37, 21), (5, 7), (1, 1), (3, 200), (260, 190), (24, 24), (64, 33)]


def noise(sizes):
    generator = np.random.default_rng(0)
    return [generator.integers(256, size=(*size, 3), dtype=np.uint8) for size in sizes]


def packed(arrays, device="cpu"):
    sizes = np.array([array.shape[:2] for array in arrays])
    spare = np.full(spare_bytes(sizes[:, 1].max()), 255, np.uint8)
    levels = torch.from_numpy(np.concatenate([*(array.ravel() for array in arrays), spare]))
    return Pictures(levels.to(device), np.cumsum([0, *(array.size for array in arrays[:-1])]), sizes)


def pillows(arrays, crop, draws):
    boxes, results = crop.boxes(np.array([array.shape[:2] for array in arrays]), draws), []
    for array, top, left, height, width, flip in zip(arrays, *np.array(boxes).tolist(), strict=True):
        part = Image.fromarray(array).crop((left, top, left + width, top + height))
        # Rows first: for some shapes Pillow swaps its passes, and so clips other overshoots of noise.
        kernel = Image.Resampling[crop.filter.upper()]
        resized = np.array(part.resize((crop.shape[1], height), kernel).resize(crop.shape[::-1], kernel))
        results.append(resized[:, ::-1] if flip else resized)
    return torch.from_numpy(np.stack(results))


def assert_like_pillow(ours, theirs):
    errors = ours.cpu().float() - theirs
    assert errors.abs().max() <= 2
    assert errors.abs().mean() < 0.1


@pytest.mark.parametrize(("size", "min_area"), [((500, 667), 0.08), ((300, 120), 0.5), ((20, 900), 0.08)])
def test_boxes_are_distributed_as_torchvisions(size, min_area):
    torch.manual_seed(0)
    picture, count = torch.empty(3, *size), 2000
    theirs = [RandomResizedCrop.get_params(picture, (min_area, 1), (3 / 4, 4 / 3)) for _ in range(count)]
    crop = RandomCrop((8, 8), min_area, True, "bicubic")
    ours = crop.boxes(np.tile(size, (count, 1)), uniform_draws((0, 0), range(count)))
    for one, other in zip(ours[:4], np.array(theirs).T, strict=True):
        assert ks_2samp(one, other, method="asymp").statistic < 0.06
    assert (size >= np.array([ours.top + ours.height, ours.left + ours.width]).T).all()
    assert 0.46 < ours.flip.mean() < 0.54


@pytest.mark.parametrize("size", [(500, 667), (300, 120), (20, 900)])
def test_a_seed_gives_the_very_boxes_of_torchvision(size):
    """Stopped runs of every release go on with the crops that they would have had."""
    ours = RandomCrop((8, 8), 0.08, True, "bicubic").boxes(
        np.tile(size, (50, 1)), uniform_draws((1, 2), range(50))
    )
    for index, box in enumerate(np.array(ours).T.tolist()):
        torch.manual_seed(seed_for(1, 2, index))
        theirs = RandomResizedCrop.get_params(torch.empty(3, *size), (0.08, 1), (3 / 4, 4 / 3))
        assert box == [*theirs, torch.rand(()) < 0.5]


def test_draws_depend_on_the_seed_and_the_image_alone():
    draws = uniform_draws((1, 2), range(1000))
    assert np.array_equal(uniform_draws((1, 2), [700, 3]), draws[[700, 3]])
    assert len(np.unique([draws, uniform_draws((1, 3), range(1000))])) == 2 * draws.size
    assert np.abs(np.corrcoef(draws.T) - np.eye(draws.shape[1])).max() < 0.15


@pytest.mark.parametrize("shape", [(24, 24), (17, 30)])
@pytest.mark.parametrize("filter", ["bicubic", "bilinear"])
def test_both_ways_of_cutting_agree_with_pillow(filter, shape):
    arrays, crop = noise(SIZES * 3), RandomCrop(shape, 0.08, True, filter)
    draws, pictures = uniform_draws((0,), range(len(arrays))), packed(arrays)
    expected = pillows(arrays, crop, draws)
    assert_like_pillow(crop.cut([pictures[at] for at in range(len(arrays))], draws), expected)
    for dtype in (torch.float16, torch.float32):
        with torch.autocast("cpu"):
            assert_like_pillow(pictures.crop(crop, draws, dtype), expected)


def test_one_huge_picture_does_not_pad_the_whole_batch(monkeypatch):
    arrays, crop = (
        noise([(20, 20)] * 9 + [(200, 200)] + [(20, 20)] * 6),
        RandomCrop((8, 8), 1, True, "bicubic"),
    )
    draws, padded, bmm = uniform_draws((0,), range(16)), [], torch.Tensor.bmm
    monkeypatch.setattr(resampling, "MOST_PIXELS", 30_000)
    monkeypatch.setattr(torch.Tensor, "bmm", lambda one, other: padded.append(one.numel()) or bmm(one, other))
    assert_like_pillow(packed(arrays).crop(crop, draws, torch.float16), pillows(arrays, crop, draws))
    assert max(padded) == 3 * 200 * 200


def test_cutting_a_batch_does_not_wait_for_the_device():
    pictures, crop = packed(noise(SIZES)), RandomCrop((8, 8), 0.08, True, "bicubic")
    with no_waiting():
        from_levels(pictures.crop(crop, uniform_draws((0,), range(8)), torch.float16))
