"""DeCoWA, deformation-constrained warping (Lin et al., AAAI 2024)."""

from itertools import product

import torch
from scipy.interpolate import RBFInterpolator
from torch import Tensor
from torch.nn import functional as F

from blindside.attacks.gradients import Gradient, Probe, Sampler
from blindside.attacks.transforms.draws import send
from blindside.attacks.transforms.sampling import sample
from blindside.errors import InputError


class ConstrainedWarps(Sampler):
    """Thin-plate warps that move the image's centre. Each first takes a step that makes it harder to attack.

    Args:
        copies: The warps in a step. Each costs two passes.
        rate: The step size of a warp's own gradient step.
    """

    def __init__(self, copies: int = 20, rate: float = 0.01) -> None:
        if copies < 1 or rate < 0:
            raise InputError(f"copies must be at least 1 and rate at least 0; got {copies} and {rate}")
        self.copies, self.rate = copies, rate

    def bind(self, probe: Probe) -> Gradient:
        warp = Warp(probe.clean)

        def gradient(adversarial: Tensor) -> Tensor:
            shifts = adversarial.new_empty(self.copies, 2).uniform_(-1, 1)
            _, uphill = probe.in_parts(
                shifts, lambda shifts, part: [warp(adversarial, shifts[part])], self.copies
            )
            # The probe averages over the copies, and each shift is in only one of them.
            harder = shifts + self.rate * self.copies * uphill
            return probe.in_parts(
                adversarial, lambda images, part: [warp(images, harder[part])], self.copies
            )[1]

        return gradient


class Warp:
    """A spline through a 3 x 3 grid of which only the centre moves, for images the size of `like`.

    It is linear in that move, so one field, solved once, gives every warp.
    """

    def __init__(self, like: Tensor) -> None:
        grid = F.affine_grid(torch.eye(2, 3).double()[None], [1, *like.shape[1:]], align_corners=False)
        knots = list(product((-1, 0, 1), repeat=2))
        spline = RBFInterpolator(knots, [knot == (0, 0) for knot in knots], kernel="thin_plate_spline")
        field = spline(grid.view(-1, 2).numpy()).reshape(*grid.shape[:3], 1)
        self.grid, self.field = send(grid, like.device), send(field, like.device)

    def __call__(self, images: Tensor, shifts: Tensor) -> Tensor:
        """One copy of the batch after another, for each of K x 2 shifts: (x, y), in halves of the sides."""
        grids = self.grid.addcmul(self.field, shifts.view(-1, 1, 1, 2))
        return sample(images.expand(len(grids), *images.shape), grids).flatten(0, 1)
