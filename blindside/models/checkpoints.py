"""Other people's checkpoints: read without running their code, and loaded whole or not at all."""

import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from blindside.errors import InputError

WRAPPERS = ("state_dict", "model_state_dict", "model")  # where trainers keep the weights, the likeliest first
EXPORT = "torch.export.save(torch.export.export(model.eval(), (torch.rand(2, 3, 224, 224),)), 'model.pt2')"
OWN_LAYERS = f"If it has layers of your own, load it as your own class, and give model.pt2 from: {EXPORT}"


class _Inert(list[Any]):
    """Stands in for each class and function that a checkpoint names. It only keeps an object's `state`."""

    state: Any = None

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertMapping:
    """The same for a mapping. torch's safe unpickler puts items only into the built-in ones."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"weight file not found: {path}")


def is_torchscript(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def read_checkpoint(path: Path) -> Mapping[str, Any]:
    """A `.safetensors` or `torch.save` file. Its tensors and plain values are real, and its objects inert."""
    require_file(path)
    if is_torchscript(path):
        raise InputError(
            f"{path} is TorchScript, which holds its architecture: name the file alone, as a .pt"
        )
    try:
        content = load_file(path) if path.suffix.lower() == ".safetensors" else _unpickle(path)
    except Exception as error:
        raise InputError(
            f"cannot read {path}: it is damaged, or holds pickled objects that cannot be skipped; "
            "save the weights alone, with torch.save(model.state_dict(), FILE)"
        ) from error
    if isinstance(content, Mapping) and any(_tensors(content)):
        return content
    places = (
        {f"[{key!r}]": one for key, one in content.items()} if isinstance(content, Mapping) else {"": content}
    )
    for place, value in places.items():
        if isinstance(value, _Inert) and isinstance(value.state, dict) and "_modules" in value.state:
            raise InputError(
                f"{path} is a whole pickled model, and loading that runs its code. If you trust it, run this "
                f"where its class can be imported, with its input's shape, and give model.pt2: import torch; "
                f"model = torch.load({str(path)!r}, 'cpu', weights_only=False){place}; {EXPORT}"
            )
    raise InputError(f"{path} does not hold a state dict, and its pickled objects are never loaded")


def refuse_bare_checkpoint(path: Path) -> NoReturn:
    """Say what a file that was given as a whole model is instead."""
    if path.is_file():
        read_checkpoint(path)
    missing = "" if path.is_file() else f"{path} was not found. If it is a checkpoint, "
    raise InputError(f"{missing}{path} needs its architecture: write it like timm:resnet50@{path}")


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """The tensors of a file that holds one network, without the prefixes that wrappers gave them."""
    content = read_checkpoint(path)
    for wrapper in WRAPPERS:
        if isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    return {key.removeprefix("module."): value for key, value in _tensors(content)}


def weights_for(network: nn.Module, content: Mapping[str, Any], prefix: str | None) -> dict[str, Tensor]:
    """The tensors of a checkpoint that are meant for this architecture, under its own names.

    Args:
        prefix: A part of their names in the checkpoint, where it holds the architecture more than once.
    """
    tensors, names = dict(_tensors(content)), list(network.state_dict())
    places = [key.removesuffix(names[0]) for key in tensors if f".{key}".endswith(f".{names[0]}")]
    counts = {place: sum(place + name in tensors for name in names) for place in places}
    places = [place for place in places if counts[place] == max(counts.values())]
    if not places:
        raise InputError(
            f"its tensors do not fit: none is called {names[0]}, and the first is {next(iter(tensors))}"
        )
    chosen = (
        [one for one in places if f".{prefix.strip('.')}." in f".{one}"] if prefix else _likeliest(places)
    )
    copies = ([tensors.get(place + name) for place in chosen] for name in names)
    if not chosen or not all(first is None or _all_equal(first, rest) for first, *rest in copies):
        listed = " or ".join(place.rstrip(".") for place in places)
        raise InputError(
            f"it is unclear which of its weights are meant: set the model's `prefix` to {listed}"
        )
    state = {key.removeprefix(chosen[0]): one for key, one in tensors.items() if key.startswith(chosen[0])}
    # A loss's or a metric's tensors are left out. Those of a deeper network stay, and then do not fit.
    state = {key: value for key, value in state.items() if hasattr(network, key.partition(".")[0])}
    outputs = state[names[-1]].shape[:1] if names[-1] in state else None
    others = tuple(place for place in places if place != chosen[0])
    for key, value in {} if prefix else tensors.items():
        is_layer = key.endswith("weight") and value.dim() > 1 and key.removeprefix(chosen[0]) not in state
        is_joined = key.startswith(chosen[0]) or value.shape[1:] == outputs  # inside it, or after it
        if is_layer and is_joined and not key.startswith(others):
            raise InputError(f"its layer {key} is no part of that architecture. {OWN_LAYERS}")
    return state


def training_arguments(content: Mapping[str, Any]) -> dict[str, Any]:
    """The options that timm's training script keeps beside the weights."""
    state = getattr(content.get("args"), "state", None)
    return state if isinstance(state, dict) and "arch" in content else {}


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


def _unpickle(path: Path) -> Any:
    named = ["argparse.Namespace"]  # a file from before PyTorch 1.6 cannot be asked, and often has this
    if zipfile.is_zipfile(path):
        named += torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [
        (_InertMapping if re.search("(?i)dict|cfgnode", one) else _Inert, one) for one in named
    ]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, "cpu", weights_only=True)


def _tensors(content: Mapping[Any, Any], path: str = "") -> Iterator[tuple[str, Tensor]]:
    """Every tensor in nested mappings, by dotted name. `torch.compile` puts `_orig_mod` anywhere in one."""
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from _tensors(value, f"{path}{key}.")
        elif isinstance(value, Tensor):
            yield f"{path}{key}".replace("_orig_mod.", ""), value


def _likeliest(places: list[str]) -> list[str]:
    """The trained weights, and not their moving average."""
    places = [one for one in places if "ema" not in re.split(r"[._]", one.lower())] or places
    for wrapper in WRAPPERS:
        if wrapped := [one for one in places if one.startswith(f"{wrapper}.")]:
            return wrapped
    return places


def _all_equal(first: Tensor, others: list[Tensor | None]) -> bool:
    return all(other is not None and torch.equal(first, other) for other in others)
