"""The control that gives an attack's numbers a meaning."""

import torch
from torch import Tensor

from blindside.attacks.base import Attack, Task


class Noise(Attack):
    """Moves each value by the whole budget, up or down at random. An attack has to beat this."""

    needs_surrogate = False
    uses_labels = False

    def perturb(self, images: Tensor, task: Task) -> Tensor:
        # One stream per image, on the CPU: its noise is the same in any batch, process or device.
        seeds = task.seeds or torch.randint(2**31, (len(images),)).tolist()
        streams = [torch.Generator().manual_seed(seed) for seed in seeds]
        coins = torch.stack([torch.randint(2, images.shape[1:], generator=stream) for stream in streams])
        return images + task.eps * (2 * coins.to(images) - 1)
