"""The views of a batch that a generator trains on. CGNC's release sums its loss over all three."""

from functools import cache
from typing import Literal

import torch
from torch import Tensor

from blindside.core.pixels import to_bytes
from blindside.core.transfer import from_levels, send
from blindside.datamodules.batches import Batch, CroppedBatch
from blindside.datamodules.crops import DRAWS, view_crop
from blindside.datamodules.resampling import Pictures
from blindside.errors import InputError
from blindside.models.classifier import LUMA

View = Literal["plain", "rotated", "augmented"]


def make_view(view: View, batch: Batch) -> Tensor:
    """That view of a batch's images, in their shape and with a fresh draw for each. The host never waits."""
    if view == "rotated":
        return _rotated(batch.images)
    if view == "augmented":
        with torch.autocast(batch.images.device.type, enabled=False):
            return _augmented(batch.crops if isinstance(batch, CroppedBatch) else _cropped(batch.images))
    return batch.images


def jitter(images: Tensor, changes: Tensor, places: Tensor) -> Tensor:
    """torchvision's `ColorJitter`, with its own amounts and its own order for each image.

    Args:
        images: N x 3 x H x W in [0, 1].
        changes: N x 4: the factors of brightness, contrast and saturation less 1, and the hue's turn.
        places: N x 4: where each of those comes in the image's order, from 0 to 3.
    """
    # All hues turn at step 3 of 7. The other changes are linear, and take the steps before and after it.
    steps = places[:, :3] - places[:, 3:] + 3
    amounts = changes.new_zeros(7, len(images), 3).scatter_(0, steps[None], changes[None, :, :3])
    amounts, luma = amounts[..., None, None], _luma(images.device)
    mixes = (1 + amounts.sum(2)) * torch.eye(3, device=images.device) - amounts[:, :, 2] * luma
    shifts = -amounts[:, :, 1] * luma  # contrast blends with the image's mean grey
    pixels = images.flatten(2)
    for step, (mix, shift) in enumerate(zip(mixes, shifts, strict=True)):
        if step == 3:
            pixels = _turn_hue(pixels, changes[:, 3, None, None])
        else:
            pixels = shift.bmm(pixels.mean(2, keepdim=True)).baddbmm(mix, pixels).clamp_(0, 1)
    return pixels.view_as(images)


def _rotated(images: Tensor) -> Tensor:
    if images.shape[2] != images.shape[3]:
        raise InputError(f"the rotated view needs square images, not {list(images.shape[2:])}")
    quarter, half = torch.rand(2, len(images), 1, 1, 1, device=images.device) < 0.5
    images = torch.where(quarter, images.rot90(1, (2, 3)), images)
    return torch.where(half, images.flip(2, 3), images).contiguous()


def _cropped(images: Tensor) -> Tensor:
    """For a loader that does not give crops of the whole pictures."""
    draws = torch.rand(len(images), DRAWS, dtype=torch.float64).numpy()
    crop = view_crop((images.shape[2], images.shape[3]))
    levels = Pictures.of_batch(to_bytes(images)).crop(crop, draws, torch.float32)
    return from_levels(levels.permute(0, 3, 1, 2).contiguous())


def _augmented(crops: Tensor) -> Tensor:
    """A flip at p = 0.5, `ColorJitter(0.8, 0.8, 0.8, 0.2)` at p = 0.8, and grey at p = 0.2."""
    count, device = len(crops), crops.device
    flip, jittered, grey = torch.rand(3, count, 1, 1, 1, device=device)
    changes = crops.new_empty(count, 4).uniform_(-0.8, 0.8) * (jittered.flatten(1) < 0.8)
    changes[:, 3].div_(4)
    places = torch.rand(count, 4, device=device).argsort(1)
    images = jitter(torch.where(flip < 0.5, crops.flip(3), crops), changes, places)
    images = torch.where(grey < 0.2, (images * _luma(device)[:, None, None]).sum(1, keepdim=True), images)
    return from_levels((255 * images).round_())


def _turn_hue(pixels: Tensor, turns: Tensor) -> Tensor:
    """N x 3 x pixels, with each hue moved on by that share of the colour wheel."""
    value, brightest = pixels.max(1, keepdim=True)
    chroma = value - pixels.amin(1, keepdim=True)
    lean = (pixels.roll(-1, 1) - pixels.roll(1, 1)).gather(1, brightest) / chroma.clamp(min=1e-12)
    # In sixths of the wheel, red lies at 0, green at 2 and blue at 4. A channel is darkest opposite its own.
    primaries = torch.arange(0, 6, 2, device=pixels.device)[:, None]
    from_opposite = ((lean + 2 * brightest + 6 * turns - primaries) % 6 - 3).abs_()
    return value - chroma * (2 - from_opposite).clamp_(0, 1)


@cache
def _luma(device: torch.device) -> Tensor:
    """The shares of red, green and blue in grey (ITU-R 601)."""
    return send(torch.tensor(LUMA), device)
