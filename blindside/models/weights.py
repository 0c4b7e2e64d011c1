"""Blindside's weight file: one network's tensors, with a JSON card in the safetensors header.

Loading one imports nothing, unpickles nothing and downloads nothing.
"""

import base64
import json
import os
from collections.abc import Iterator, Mapping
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
from blindside.models.copying import independent_copy
from blindside.models.generators import Generator, Targets
from blindside.models.margin import MarginHead, MarginNetwork
from blindside.models.provenance import Parent, Provenance, hash_weights, versions
from blindside.models.zoo import Architecture

FORMAT = 1
Card = dict[str, Any]


def describe_classifier(classifier: Classifier, architecture: Card) -> Card:
    """`architecture` is an `Architecture`'s fields or, for a margin network, its `tower` and `head`."""
    return {
        "kind": "classifier",
        "architecture": architecture,
        "classes": classifier.classes,
        "preprocessing": {name: getattr(classifier.preprocessing, name) for name in ("size", "mean", "std")},
    }


def build_classifier(card: Card) -> Classifier:
    """The classifier that a card describes, with random weights."""
    architecture = card["architecture"]
    if "tower" in architecture:
        tower, head = build_tower(**architecture["tower"]), MarginHead(**architecture["head"])
        network: nn.Module = MarginNetwork(tower, head)
    else:
        network = Architecture(**architecture).build()
    size, mean, std = (tuple(card["preprocessing"][name]) for name in ("size", "mean", "std"))
    return Classifier(network, Preprocessing(size, mean, std), card["classes"])


def save_classifier(path: Path, classifier: Classifier, architecture: Card, provenance: Provenance) -> None:
    write_weights(path, classifier.network, describe_classifier(classifier, architecture), provenance)


def load_saved_classifier(path: Path) -> Classifier:
    with _reading(path, "classifier") as (card, state, provenance):
        classifier = build_classifier(card)
        load_strictly(classifier.network, state, str(path))
        classifier.spec, classifier.provenance = str(path), provenance
        return classifier


def describe_generator(generator: Generator) -> Card:
    targets = generator.targets
    return {
        "kind": "generator",
        "architecture": {"name": generator.architecture(), "settings": generator.settings},
        "eps": generator.eps,
        "classes": targets.classes if targets else [],
        "targets": targets.indices if targets else [],
        "prompts": targets.prompts if targets else [],
        "embeddings": None if generator.embeddings is None else generator.embeddings.tolist(),
    }


def build_generator(card: Card) -> Generator:
    """The generator that a card describes, with random weights."""
    generator = Generator.named(card["architecture"]["name"])(**card["architecture"]["settings"])
    generator.eps = card["eps"]
    if card["targets"]:
        embeddings = None if card["embeddings"] is None else torch.tensor(card["embeddings"])
        targets = Targets(tuple(card["classes"]), tuple(card["targets"]), tuple(card["prompts"]))
        generator.aim(targets, embeddings)
    return generator


def save_generator(path: Path, generator: Generator, provenance: Provenance) -> None:
    write_weights(path, generator, describe_generator(generator), provenance)


def load_generator(path: str | os.PathLike[str]) -> Generator:
    """Load a trained generator.

    Args:
        path: A weight file from `fit` or `convert`.

    Returns:
        The network, in evaluation mode. It gives perturbations; `blindside.load_attack` gives whole images.
    """
    path = Path(path).expanduser()
    with _reading(path, "generator") as (card, state, provenance):
        generator = build_generator(card)
        load_strictly(generator, state, str(path))
        generator.provenance = provenance
    return generator.eval()


def own_generator(source: str | os.PathLike[str] | Generator) -> tuple[Generator, str]:
    """A generator that is ours to change, from a file or as a copy; and the name that results give it."""
    if isinstance(source, Generator):
        return independent_copy(source).eval(), source.architecture()
    return load_generator(source), os.fspath(source)


def read_provenance(path: Path) -> Provenance | None:
    """The provenance in a weight file, from its header alone. None if the file has no readable card."""
    try:
        with safe_open(path, "pt") as file:
            return parse_header(file.metadata())[1]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        return None


def write_weights(path: Path, network: nn.Module, card: Card, provenance: Provenance) -> None:
    state = {key: value.detach().cpu().contiguous().clone() for key, value in network.state_dict().items()}
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"{path} was not written: some weights are NaN or infinite")
    with replacing(path) as scratch:
        scratch.write_bytes(save(state, make_header(card | {"hash": hash_weights(state)}, provenance)))


def make_header(card: Card, provenance: Provenance) -> dict[str, str]:
    """The text that stands beside the tensors, in a weight file or a checkpoint."""
    origin = asdict(replace(provenance, versions=versions()))
    images = base64.b64encode(origin.pop("images").astype("<u8").tobytes()).decode()
    # Outside `provenance`, where a release that does not know the key would take it for damage.
    card = {"format": FORMAT, **card, "images_hash": origin.pop("images_hash"), "provenance": origin}
    return {"blindside": json.dumps(card), "blindside.images": images}


def parse_header(header: Mapping[str, str]) -> tuple[Card, Provenance]:
    card = json.loads(header["blindside"])
    origin = card["provenance"] | {
        "parents": {role: Parent(**parent) for role, parent in card["provenance"]["parents"].items()},
        "images": np.frombuffer(base64.b64decode(header["blindside.images"]), "<u8"),
        "images_hash": card.get("images_hash"),
    }
    return card, Provenance(**origin)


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
        yield card, state, parse_header(header)[1]
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {first_line(error)}") from error
