"""Other people's checkpoints: read without unpickling code, and loaded whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from blindside.errors import InputError


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"weight file not found: {path}")


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """The tensors of a `.safetensors` or `torch.save` file, without DataParallel's or compile's prefix."""
    require_file(path)
    try:
        state = (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except Exception as error:
        raise InputError(
            f"cannot read {path}: it is damaged, or holds pickled objects instead of a plain state dict"
        ) from error
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
            state = state[wrapper]
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(f"{path} does not hold a state dict")
    return {key.removeprefix("module.").removeprefix("_orig_mod."): value for key, value in state.items()}


def load_strictly(network: nn.Module, state: Mapping[str, Tensor], source: str) -> None:
    """`load_state_dict`, with an error of one line."""
    expected = network.state_dict()
    required = (key for key in expected if not key.endswith("num_batches_tracked"))  # absent in old files
    faults = [f"{key} is missing" for key in required if key not in state]
    for key, value in state.items():
        if key not in expected:
            faults.append(f"{key} is unexpected")
        elif value.shape != expected[key].shape:
            faults.append(f"{key} has shape {list(value.shape)}, not {list(expected[key].shape)}")
    if faults:
        raise InputError(f"cannot load {source}: {len(faults)} tensors do not fit; the first: {faults[0]}")
    network.load_state_dict(expected | dict(state))
