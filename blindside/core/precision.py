"""Which arithmetic runs where: mixed precision for crafting and training, float32 for scoring."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

Precision = Literal["bf16-mixed", "16-mixed", "32-true"]


def device_type(accelerator: object = "auto") -> str:
    """The kind of device that a Trainer with this `accelerator` will use."""
    if accelerator in ("auto", "gpu"):
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    return str(accelerator)


def fastest_precision(device_type: str) -> Precision:
    """Mixed precision where the hardware has instructions for it; emulated, it is slower than float32."""
    if device_type == "cuda" and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bf16-mixed" if device_type == "cpu" and native else "32-true"


def autocast(device_type: str, precision: str) -> torch.autocast:
    dtype = torch.float16 if precision == "16-mixed" else torch.bfloat16
    return torch.autocast(device_type, dtype, enabled=precision != "32-true")


@contextmanager
def float32(device_type: str) -> Iterator[None]:
    """Full float32, whatever the Trainer's precision. CUDA would otherwise convolve in TF32."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32
    cudnn.allow_tf32 = matmul.allow_tf32 = False
    try:
        with torch.autocast(device_type, enabled=False):
            yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32 = before
