"""Getting a batch onto a device, and from 8-bit levels to floats there, without making the host wait."""

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """The tensor on `device`. Only a copy from pinned memory leaves the host free to run ahead of a GPU."""
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type != "mps")  # where that can read freed memory


def from_levels(levels: Tensor) -> Tensor:
    """Whole 8-bit levels as float32 in [0, 1], to the same bit on every device."""
    # Given a Python number, CUDA would multiply by its reciprocal, which rounds differently.
    highest = torch.full((), 255, dtype=torch.float32, device=levels.device)
    return levels.to(torch.float32, copy=True).div_(highest)
