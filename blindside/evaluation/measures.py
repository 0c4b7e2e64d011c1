"""What an attack costs, and how visible it is."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from blindside.core import memory
from blindside.core.pixels import to_bytes
from blindside.core.precision import float32
from blindside.models import Classifier
from blindside.runs.results import Row

MEASURES = ("seconds", "passes", "peak_mb", "linf", "l2", "squared_error", "ssim")


@dataclass(frozen=True)
class Cost:
    seconds: float
    passes: int  # images through any member of the surrogate, whole or in part
    peak_bytes: int


@contextmanager
def measuring(surrogate: Classifier | None, device: torch.device) -> Iterator[Callable[[], Cost]]:
    """Yield a function that gives the cost so far.

    Peak memory is the GPU's allocation or, on a CPU, the process's resident size. Loaded models count.
    """
    passes = 0

    def count(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        nonlocal passes
        passes += len(inputs[0])

    def cost_so_far() -> Cost:
        if device.type != "cuda":
            return Cost(time.perf_counter() - start, passes, memory.peak_bytes())
        torch.cuda.synchronize(device)
        return Cost(time.perf_counter() - start, passes, torch.cuda.max_memory_allocated(device))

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
        yield cost_so_far


def per_image(cost: Cost, clean: Tensor, adversarial: Tensor) -> dict[str, Tensor]:
    """Each of the `MEASURES`, for each image of a batch."""
    change, count = ((adversarial - clean) * 255).round().flatten(1), len(clean)
    return {
        "seconds": torch.full((count,), cost.seconds / count),
        "passes": torch.full((count,), cost.passes / count),
        "peak_mb": torch.full((count,), cost.peak_bytes / 2**20),
        "linf": change.abs().amax(1),
        "l2": change.norm(dim=1) / 255,
        "squared_error": change.square().mean(1),
        "ssim": ssim(clean, adversarial),
    }


def summarise(measured: Mapping[str, NDArray[np.float32]]) -> Row:
    """A row's columns, from the `MEASURES` of all its images."""
    error = measured["squared_error"].mean(dtype=float)
    return Row(
        seconds=float(measured["seconds"].sum(dtype=float)),
        surrogate_passes=float(measured["passes"].mean(dtype=float)),
        peak_memory_mb=round(float(measured["peak_mb"].max())) or None,
        linf=int(measured["linf"].max()),
        l2=float(measured["l2"].mean(dtype=float)),
        psnr=float(10 * np.log10(255**2 / error)) if error else None,
        ssim=float(measured["ssim"].mean(dtype=float)),
    )


def digests(images: Tensor) -> Tensor:
    """64 bits for each image that tell its 8-bit pixels from any other's."""
    hashed = (hashlib.sha256(image.tobytes()).digest() for image in to_bytes(images).cpu().numpy())
    return torch.tensor([int.from_bytes(digest[:8], signed=True) for digest in hashed])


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
