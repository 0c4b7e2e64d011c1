"""Tiny networks, generated images and a way to run the real commands on them."""

import csv
import json
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from blindside.cli import main
from blindside.models import Classifier
from blindside.models.provenance import hash_weights

SIZE = 32
CLASSES = ("blue", "green", "red")
TINY_CLIP = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": SIZE, "layers": [1, 1, 1, 1], "width": 4, "head_width": 32},
    "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 8, "heads": 1, "layers": 1},
}
TINY_CLIP_VIT = TINY_CLIP | {
    "quick_gelu": True,
    "vision_cfg": {"image_size": SIZE, "layers": 1, "width": 16, "head_width": 8, "patch_size": 8},
}
TRAINER = {"trainer.accelerator": "cpu", "trainer.precision": "32-true", "trainer.enable_progress_bar": False}
TINY_UNET = {"model.network.width": 4, "model.network.depth": 1}
TINY_CGNC = {"model.network.width": 4, "model.network.depth": 2, "model.network.embedding_dim": 16}


def write_images(folder, per_class, seed=0, classes=CLASSES, grain=40):
    """Grey noise with a tint of 12 levels: the classes are easy to learn, and 16 levels can flip them."""
    random = np.random.default_rng(seed)
    for label, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for number in range(per_class):
            pixels = random.integers(100, 100 + grain, (SIZE, SIZE, 3))
            pixels[..., 2 - label] += 12
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


class Tint(nn.Module):
    """Classifies `write_images` perfectly, in the order of `CLASSES`, by the mean of each channel."""

    def __init__(self, gain: float = 50.0):
        super().__init__()
        self.weight = nn.Parameter(gain * torch.eye(3).flip(0))

    def forward(self, images):
        return images.mean((2, 3)) @ self.weight


def random_images(count=2, size=SIZE, seed=0):
    return torch.randint(256, (count, 3, size, size), generator=torch.Generator().manual_seed(seed)) / 255


def tiny_classifier(seed=0, classes=CLASSES):
    """A frozen random CNN with BatchNorm."""
    torch.manual_seed(seed)
    layers = [nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten()]
    return Classifier(nn.Sequential(*layers, nn.Linear(32, len(classes))), classes=classes).freeze()


def arguments(command, config, root, run_dir, options=None):
    """A `fit` or `test` command line for a `folder` dataset. Values other than text go as JSON."""
    settings = {"data.root": root, "data.image_size": SIZE, "data.batch_size": 8, "data.workers": 0}
    settings |= TRAINER | {"run_dir": run_dir} | (options or {})
    configs = [word for name in (*config.split(), "data/folder") for word in ("-c", name)]
    words = {
        key: value if isinstance(value, str | Path) else json.dumps(value, default=str)
        for key, value in settings.items()
    }
    return [command, *configs, *(f"--{key}={value}" for key, value in words.items())]


def fit(recipe, root, run_dir, options=None):
    """Run `blindside fit -c recipes/RECIPE`, for one epoch unless told otherwise. Returns the weight file."""
    main(arguments("fit", f"recipes/{recipe}", root, run_dir, {"trainer.max_epochs": 1} | (options or {})))
    return run_dir / "weights.safetensors"


def score(attack, root, run_dir, victims, options=None):
    """Run `blindside test -c attacks/ATTACK`. Returns the rows of results.csv."""
    main(arguments("test", f"attacks/{attack}", root, run_dir, {"model.victims": victims} | (options or {})))
    return read_csv(run_dir / "results.csv")


def lead_over_noise(rows, rate):
    """The generator's rate less the noise control's, in points, averaged over victims and targets."""
    attack, noise = (
        fmean(float(row[rate]) for row in rows if row["attack"] == name) for name in ("generator", "noise")
    )
    return attack - noise


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def weights_hash(path):
    return hash_weights(load_file(path))
