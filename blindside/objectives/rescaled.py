"""An objective on randomly zoomed and shifted images."""

import torch
from torch import Tensor
from torch.nn import functional as F

from blindside.errors import InputError
from blindside.models import Classifier
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.wrapper import Wrapper


class Rescaled(Wrapper):
    """Each pass zooms and shifts each adversarial image anew, so a pattern cannot rely on one pixel grid.

    Its clean image moves with it, which lets a feature loss compare like with like.

    Args:
        objective: The loss on the moved images; cross-entropy by default.
        ratio: The greatest zoom, in or out. 1 leaves the images alone.
    """

    def __init__(self, objective: Objective | None = None, ratio: float = 1.25) -> None:
        if not 1 <= ratio <= 4:
            raise InputError(f"ratio must be from 1 to 4; got {ratio}")
        super().__init__(objective)
        self.ratio = ratio

    def bind(self, model: Classifier, clean: Tensor, goal: Goal) -> Loss:
        def loss(adversarial: Tensor) -> Tensor:
            with torch.autocast(clean.device.type, enabled=False):  # bf16 would round the coordinates
                grid = self._grid(adversarial)
                moved_clean, moved = (
                    F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
                    for images in (clean.repeat(len(adversarial) // len(clean), 1, 1, 1), adversarial)
                )
            each = Goal(goal.labels_for(adversarial), goal.targeted)
            return self.objective.bind(model, moved_clean, each)(moved)

        return loss if self.ratio > 1 else self.objective.bind(model, clean, goal)

    def _grid(self, images: Tensor) -> Tensor:
        draws = images.new_empty(len(images), 3, 1).uniform_(-1, 1)
        zoom = self.ratio ** draws[:, :1]
        shift = draws[:, 1:] * ((1 - zoom).abs() + 0.05)
        matrices = torch.cat([zoom * torch.eye(2, device=images.device), shift], 2)
        return F.affine_grid(matrices, list(images.shape), align_corners=False)
