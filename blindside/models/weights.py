"""Blindside's weight file: one network's tensors, with a JSON card in the safetensors header.

Loading one imports nothing, unpickles nothing and downloads nothing.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from blindside.core.files import replacing
from blindside.errors import InputError, first_line
from blindside.models.checkpoints import load_strictly
from blindside.models.classifier import Classifier, Preprocessing
from blindside.models.clip import build_tower
from blindside.models.generators import Generator, Targets
from blindside.models.margin import MarginHead, MarginNetwork
from blindside.models.provenance import Parent, Provenance, hash_weights, versions
from blindside.models.zoo import Architecture

FORMAT = 1
Card = dict[str, Any]


def save_classifier(path: Path, classifier: Classifier, architecture: Card, provenance: Provenance) -> None:
    """`architecture` is an `Architecture`'s fields or, for a margin network, its `tower` and `head`."""
    card = {
        "kind": "classifier",
        "architecture": architecture,
        "classes": classifier.classes,
        "preprocessing": asdict(classifier.preprocessing),
    }
    _write(path, classifier.network, card, provenance)


def load_saved_classifier(path: Path) -> Classifier:
    with _reading(path, "classifier") as (card, state, provenance):
        architecture = card["architecture"]
        if "tower" in architecture:
            tower, head = build_tower(**architecture["tower"]), MarginHead(**architecture["head"])
            network: nn.Module = MarginNetwork(tower, head)
        else:
            network = Architecture(**architecture).build()
        load_strictly(network, state, str(path))
        preprocessing = Preprocessing(**{key: tuple(value) for key, value in card["preprocessing"].items()})
        return Classifier(network, preprocessing, card["classes"], str(path), provenance)


def save_generator(path: Path, generator: Generator, provenance: Provenance) -> None:
    targets = generator.targets
    card = {
        "kind": "generator",
        "architecture": {"name": generator.architecture(), "settings": generator.settings},
        "eps": generator.eps,
        "classes": targets.classes if targets else [],
        "targets": targets.indices if targets else [],
        "prompts": targets.prompts if targets else [],
        "embeddings": None if generator.embeddings is None else generator.embeddings.tolist(),
    }
    _write(path, generator, card, provenance)


def load_generator(path: str | Path) -> Generator:
    """A trained generator, in eval mode."""
    path = Path(path).expanduser()
    with _reading(path, "generator") as (card, state, provenance):
        generator = Generator.named(card["architecture"]["name"])(**card["architecture"]["settings"])
        load_strictly(generator, state, str(path))
        generator.eps, generator.provenance = card["eps"], provenance
        if card["targets"]:
            embeddings = None if card["embeddings"] is None else torch.tensor(card["embeddings"])
            targets = Targets(tuple(card["classes"]), tuple(card["targets"]), tuple(card["prompts"]))
            generator.aim(targets, embeddings)
    return generator.eval()


def read_provenance(path: Path) -> Card:
    """The provenance in a weight file's card, from its header alone. Loading the file reports any fault."""
    try:
        with safe_open(path, "pt") as file:
            return json.loads(file.metadata()["blindside"])["provenance"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        return {}


def _write(path: Path, network: nn.Module, card: Card, provenance: Provenance) -> None:
    state = {key: value.detach().cpu().contiguous().clone() for key, value in network.state_dict().items()}
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"{path} was not written: some weights are NaN or infinite")
    origin = asdict(replace(provenance, versions=versions()))
    images = base64.b64encode(origin.pop("images").astype("<u8").tobytes()).decode()
    card = {"format": FORMAT, **card, "hash": hash_weights(state), "provenance": origin}
    with replacing(path) as scratch:
        scratch.write_bytes(save(state, {"blindside": json.dumps(card), "blindside.images": images}))


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[tuple[Card, dict[str, Tensor], Provenance]]:
    """Whatever goes wrong in making sense of the card is reported as damage to this file."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name its file, such as {path / 'weights.safetensors'}")
    if not path.is_file():
        raise InputError(f"weight file not found: {path}")
    if path.suffix in (".pt", ".pth", ".ckpt"):
        raise InputError(
            f"{path} is a checkpoint: use its run's weights.safetensors, or `blindside convert` it"
        )
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if "blindside" not in header:
            raise InputError(
                f"{path} has no Blindside card: load a classifier's state dict like timm:resnet50@{path}, "
                "or a published generator with `blindside convert`"
            )
        card = json.loads(header["blindside"])
        if card["format"] > FORMAT:
            raise InputError(
                f"{path} has format {card['format']}, from a newer Blindside: upgrade to read it"
            )
        if card["kind"] != kind:
            raise InputError(f"{path} holds a {card['kind']}, where a {kind} is needed")
        if hash_weights(state) != card["hash"]:
            raise InputError(f"{path} is damaged: its weights do not match their checksum")
        parents = {role: Parent(**parent) for role, parent in card["provenance"]["parents"].items()}
        images = np.frombuffer(base64.b64decode(header["blindside.images"]), "<u8")
        yield card, state, Provenance(**card["provenance"] | {"parents": parents, "images": images})
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {first_line(error)}") from error
