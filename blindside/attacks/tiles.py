"""A generator's attack on an image that is too large for one pass."""

import math
from itertools import pairwise, product

import torch
from torch import Tensor

from blindside.attacks.base import Task
from blindside.attacks.generative import GeneratorAttack
from blindside.core.pixels import to_bytes
from blindside.models.generators import GAP

STRIDE = 32  # tiles start at its multiples, so up to five halvings sample them as they would the whole image
MARGIN = 64  # read on each side of a seam; the packaged generators' convolutions reach about this far
FADE = 16  # the width over which one tile gives way to the next


def fits_one_pass(width: int, height: int, tile: int) -> bool:
    """Whether an image has no more pixels than a square of side `tile`."""
    return width * height <= tile**2


def attack_in_tiles(attack: GeneratorAttack, pixels: Tensor, task: Task, tile: int, device: str) -> Tensor:
    """Attack one image, in overlapping tiles unless it fits in one pass.

    Args:
        attack: The generator.
        pixels: 3 x H x W bytes on the CPU.
        task: The budget, and any target.
        tile: The longest side of a tile: at least 2 `MARGIN` + 2 `STRIDE`.
        device: Where the generator runs. It holds one tile at a time.

    Returns:
        3 x H x W bytes on the CPU, within the budget.
    """
    _, height, width = pixels.shape
    if fits_one_pass(width, height, tile):
        return to_bytes(attack(pixels.to(device)[None] / 255, task))[0].cpu()
    if type(attack.generator) is GAP:
        # It scales each channel by the whole image's peak. A budget of 1 leaves a tile unscaled.
        perturbation = _perturbation(attack, pixels, task, 1.0, tile, device)
        for channel in perturbation:
            lowest, highest = channel.aminmax()
            channel *= task.eps / highest.maximum(-lowest).clamp_min(max(task.eps, 1e-12))
    else:
        perturbation = _perturbation(attack, pixels, task, task.eps, tile, device)
    adversarial = torch.empty_like(pixels)
    strips = (whole.split(max(tile**2 // width, 1), 1) for whole in (pixels, perturbation, adversarial))
    for clean, change, result in zip(*strips, strict=True):  # rounding makes several float copies
        result.copy_(to_bytes(attack.finish(clean / 255 + change, clean / 255, task.eps)))
    return adversarial


def _perturbation(
    attack: GeneratorAttack, pixels: Tensor, task: Task, eps: float, tile: int, device: str
) -> Tensor:
    total = torch.zeros(pixels.shape)
    for (rows, down), (columns, across) in product(*(_spans(side, tile) for side in pixels.shape[1:])):
        part = attack.perturbation(pixels[None, :, rows, columns].to(device) / 255, task.goal, eps)
        total[:, rows, columns] += part[0].cpu() * down[:, None] * across
    return total


def _spans(length: int, tile: int) -> list[tuple[slice, Tensor]]:
    """The tiles along one side, each with its share of every pixel that it covers. The shares sum to 1."""
    if length <= tile:
        return [(slice(0, length), torch.ones(length))]
    # Every tile has the image's remainder, as that decides where a decoder crops its output.
    cells, remainder = divmod(length - 2 * MARGIN, STRIDE)
    count = math.ceil(cells / ((tile - 2 * MARGIN - remainder) // STRIDE))
    spans = []
    for start, end in pairwise(STRIDE * (cells * number // count) for number in range(count + 1)):
        stop = end + 2 * MARGIN + remainder
        positions = torch.arange(stop - start)
        shares = _fade_in(positions) if start else torch.ones(stop - start)
        if stop < length:
            shares = shares - _fade_in(positions - (end - start))
        spans.append((slice(start, stop), shares))
    return spans


def _fade_in(positions: Tensor) -> Tensor:
    """A tile's share of the pixels at these distances from its start."""
    return ((positions + 0.5 - MARGIN) / FADE + 0.5).clamp(0, 1)
