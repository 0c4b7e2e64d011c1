"""The files that the cases read: generated photos, random weights and invented results."""

import hashlib
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import timm
import torch
import torchvision
from PIL import Image
from torch import nn

from benchmarks.props import settled
from benchmarks.race import DEVICE, PRECISION
from benchmarks.released_cgnc import TEXT
from benchmarks.suite import Maker
from blindside.models.generators import CGNC, Targets
from blindside.models.provenance import Provenance
from blindside.models.weights import save_generator
from blindside.runs.folder import RunDir
from blindside.runs.gallery import Examples, write_gallery
from blindside.runs.results import NOISE, make_table, write_results

CLASSES = tuple(f"class {label}" for label in range(10))
WIDTH, HEIGHT = 500, 375  # ImageNet's commonest size


def describe_device() -> str:
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    return (
        f"{name}, {torch.get_num_threads()} of {os.cpu_count()} cores, torch {torch.__version__}, {PRECISION}"
    )


def write_photos(count: int, folder: Path) -> None:
    """JPEGs with a photo's grain, and so its cost to decode. Each class has a tint that can be learnt."""
    random = np.random.default_rng(0)
    tints = random.integers(128, size=(len(CLASSES), 3))
    shades = random.integers(96, size=(count, 12, 16, 3))
    grain = random.integers(32, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)

    def write(number: int) -> None:
        label = number % len(CLASSES)
        coarse = Image.fromarray((tints[label] + shades[number]).astype(np.uint8))
        pixels = np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)) + grain
        (folder / CLASSES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / CLASSES[label] / f"{number}.jpg", quality=90)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(count)))


def save_torchvision(name: str, outputs: int, file: Path) -> None:
    torch.save(settled(torchvision.models.get_model(name, num_classes=outputs)).state_dict(), file)


def save_timm(name: str, file: Path) -> None:
    torch.save(_live(timm.create_model(name)).state_dict(), file)


def save_clip(name: str, file: Path) -> None:
    model = open_clip.create_model(name)
    _live(model.visual)
    torch.save(model.state_dict(), file)


def _live(network: nn.Module) -> nn.Module:
    """timm and open_clip start every residual branch at zero."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.ones_(layer.weight)
    return settled(network)


def save_cgnc(file: Path) -> None:
    generator = CGNC()
    generator.aim(Targets(CLASSES, (0,)), torch.ones(1, TEXT))
    save_generator(file, generator, Provenance())


def write_runs(attacks: int, surrogates: int, seeds: int, images: int, folder: Path) -> None:
    """A test's folder for each attack, surrogate and seed, with three victims and the noise control."""
    random, labels = np.random.default_rng(0), np.arange(images) % len(CLASSES)

    def answers(share_wrong: float) -> np.ndarray:
        return (labels + (random.random(images) < share_wrong)) % len(CLASSES)

    clean = {f"timm:victim{number}": answers(0.1) for number in range(3)}
    shared = {"eps": 16, "white_box": False, "split": "folder/test", "image_size": 224, "framing": "mfclip"}
    shared |= {"split_fingerprint": "0", "images_hash": "0", "protocol": "held-out", "normalization": "own"}
    shared |= {
        "attack_settings": "{}",
        "victim_settings": "{}",
        "class_names": CLASSES,
        "true_labels": labels,
    }
    shared |= {"target": None, "target_name": None}
    shared["image_names"] = [f"{CLASSES[label]}/{number}.jpg" for number, label in enumerate(labels)]
    pixels = random.integers(16, 240, (4, 3, 14, 14), np.uint8).repeat(16, axis=2).repeat(16, axis=3)
    for attack, surrogate, seed in itertools.product(range(attacks), range(surrogates), range(seeds)):
        spec = f"timm:surrogate{surrogate}"
        crafted = {"attack": f"attack{attack}", "surrogate": spec, "surrogate_hash": _hash(spec)}
        crafted |= {"seconds": 2.0 + attack, "psnr": 25.0, "ssim": 0.8}
        rows = [
            shared
            | own
            | {"seed": seed, "victim": victim, "victim_hash": _hash(victim)}
            | {"clean_predictions": predictions, "adversarial_predictions": answers(share_wrong)}
            for own, share_wrong in ((crafted, 0.3 + 0.05 * attack), ({"attack": NOISE}, 0.12))
            for victim, predictions in clean.items()
        ]
        run = RunDir(folder / f"{attack}-{surrogate}-{seed}")
        write_results(run, make_table(rows))
        write_gallery(run, {0: Examples(np.arange(len(pixels)), pixels, pixels + 16)})


def _hash(spec: str) -> str:
    return hashlib.sha256(spec.encode()).hexdigest()


MAKERS: dict[str, Maker] = {
    **{f"{count}-photos": partial(write_photos, count) for count in (2, 20, 100, 200, 4000)},
    **{
        f"{name}.pt": partial(save_torchvision, name, len(CLASSES))
        for name in ("resnet18", "resnet50", "densenet121")
    },
    "resnet152.pt": partial(save_torchvision, "resnet152", 1000),
    **{
        f"timm-{name}.pt": partial(save_timm, name)
        for name in ("resnet18", "convnext_tiny", "vit_tiny_patch16_224")
    },
    "clip-rn50.pt": partial(save_clip, "RN50-quickgelu"),
    "clip-vit.pt": partial(save_clip, "ViT-B-32-quickgelu"),
    "cgnc.safetensors": save_cgnc,
    "few-runs": partial(write_runs, 3, 1, 1, 100),
    "many-runs": partial(write_runs, 8, 3, 3, 1000),
}
