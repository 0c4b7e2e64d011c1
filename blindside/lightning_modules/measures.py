"""What an attack costs, and how visible it is."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.core import memory
from blindside.core.precision import float32
from blindside.models import Classifier


@dataclass
class Cost:
    seconds: float = 0
    passes: int = 0  # images through any member of the surrogate, whole or in part
    peak_bytes: int = 0


@contextmanager
def measuring(surrogate: Classifier | None, device: torch.device) -> Iterator[Cost]:
    """Peak memory is the GPU's allocation or, on a CPU, the process's resident size; loaded models count."""
    cost = Cost()

    def count(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        cost.passes += len(inputs[0])

    if device.type == "cuda":
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
    else:
        memory.reset_peak()
    with ExitStack() as hooks:
        for member in surrogate.members if surrogate else ():
            if not isinstance(member.network, torch.jit.ScriptModule):  # it takes no hooks
                hooks.enter_context(member.network.register_forward_pre_hook(count))
        start = time.perf_counter()
        yield cost
    if device.type == "cuda":
        torch.cuda.synchronize(device)
        cost.peak_bytes = torch.cuda.max_memory_allocated(device)
    else:
        cost.peak_bytes = memory.peak_bytes()
    cost.seconds = time.perf_counter() - start


def per_image(cost: Cost, clean: Tensor, adversarial: Tensor) -> Tensor:
    """A row for each image, in the order that `summarise` reads."""
    change = ((adversarial - clean) * 255).round().flatten(1)
    shares = change.new_tensor([cost.seconds / len(clean), cost.passes / len(clean), cost.peak_bytes / 2**20])
    seen = [change.abs().amax(1), change.norm(dim=1) / 255, change.square().mean(1), ssim(clean, adversarial)]
    return torch.cat([shares.expand(len(clean), 3), torch.stack(seen, 1)], 1)


def summarise(rows: NDArray[np.float32]) -> dict[str, Any]:
    seconds, passes, peak, linf, l2, squared_error, similarity = rows.astype(float).T
    return {
        "seconds": float(seconds.sum()),
        "surrogate_passes": float(passes.mean()),
        "peak_memory_mb": round(peak.max()) or None,
        "linf": int(linf.max()),
        "l2": float(l2.mean()),
        "psnr": float(10 * np.log10(255**2 / squared_error.mean())) if squared_error.any() else None,
        "ssim": float(similarity.mean()),
    }


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Per image, as Wang et al. (2004) define it: an 11 x 11 Gaussian window, σ = 1.5, with no padding.

    torchmetrics convolves with the full window, which costs more than a small victim's forward pass.
    """
    size = min(11, *first.shape[-2:])
    window = (-((torch.arange(size, device=first.device) - (size - 1) / 2) ** 2) / 4.5).softmax(0)
    planes = torch.cat([first, second, first**2 + second**2, first * second], 1)
    with float32(first.device.type):
        for shape in ((size, 1), (1, size)):
            planes = F.conv2d(planes, window.view(shape).expand(12, 1, *shape), groups=12)
    one, other, squares, product = planes.chunk(4, 1)
    luminance = (2 * one * other + 0.01**2) / (one**2 + other**2 + 0.01**2)
    structure = (2 * (product - one * other) + 0.03**2) / (squares - one**2 - other**2 + 0.03**2)
    return (luminance * structure).mean((1, 2, 3))
