"""transformers' image classifiers: `hf:ID` from the Hub, and `hf:FOLDER`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from blindside.core.spec import ModelSpec
from blindside.errors import InputError, first_line
from blindside.models.classifier import Classifier, Preprocessing
from blindside.models.names import names_of_module


def load_transformers(model: ModelSpec) -> Classifier:
    """The classifier, with the class names and the preprocessing of its own files."""
    with _loading(model) as (transformers, place):
        network, found = transformers.AutoModelForImageClassification.from_pretrained(
            place, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(found["missing_keys"]):  # transformers fills them with random numbers
        raise InputError(f"{model.spec} is not a trained classifier: it has no weights for {missing[0]}")
    classifier = Classifier(network, read_preprocessing(model), names_of_module(network), model.spec)
    classifier.reader.width = network.config.num_labels
    return classifier


def read_preprocessing(model: ModelSpec) -> Preprocessing:
    """What its image processor does. Each kind names its settings differently, so this measures it."""
    with _loading(model) as (transformers, place):
        config = transformers.AutoConfig.from_pretrained(place, trust_remote_code=False)
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(place, trust_remote_code=False)
        except OSError as error:
            if model.mean is None and model.std is None:
                raise InputError(
                    "it has no image processor: save that beside it, or set its `mean` and `std`"
                ) from error
            side = getattr(config, "image_size", None)
            return Preprocessing((side, side) if isinstance(side, int) else None)
        is_grey = getattr(config, "num_channels", 3) == 1

        def process(colour: str, side: int) -> Tensor:
            picture = Image.new("L" if is_grey else "RGB", (side, side), colour)
            return processor(picture, return_tensors="pt")["pixel_values"][0].double()

        plain = process("black", 256), process("white", 320), process("red", 256)
    black, white, red = (one[:, one.shape[1] // 2, one.shape[2] // 2].expand(3) for one in plain)
    is_bgr = bool(red[0] == black[0] and red[2] != black[2])
    if is_bgr:
        black, white = black.flip(0), white.flip(0)
    std = 1 / (white - black)
    return Preprocessing(
        (plain[0].shape[1], plain[0].shape[2]) if plain[0].shape == plain[1].shape else None,
        mean=_rounded(-black * std),
        std=_rounded(std),
        channels="grey" if is_grey else "bgr" if is_bgr else None,
    )


def _rounded(values: Tensor) -> tuple[float, ...]:
    """To the digits that float32 has kept, so that ImageNet's statistics are recognised."""
    return tuple(float(f"{value:.6g}") + 0.0 for value in values.tolist())


@contextmanager
def _loading(model: ModelSpec) -> Iterator[tuple[Any, str]]:
    """The library, kept quiet, and the id or folder. Any failure becomes one line."""
    try:
        import transformers
    except ImportError:
        raise InputError(f"{model.spec} needs transformers: install Blindside's `hf` extra") from None
    folder = Path(model.name).expanduser()
    if (folder.exists() or not model.is_pretrained) and not (folder / "config.json").is_file():
        raise InputError(f"{model.spec} has no config.json: name a Hub id, or a folder from save_pretrained")
    logging = transformers.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers, str(folder) if folder.exists() else model.name
    except Exception as error:
        raise InputError(f"cannot load {model.spec}: {first_line(error)}") from error
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
