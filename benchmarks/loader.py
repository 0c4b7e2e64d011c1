"""The training loader alone, on full-size JPEGs: images for each second of CPU time.

Run `python -m benchmarks.loader [--images N]`. It loads in one process and ends in float32 on the CPU, so a
figure is all the work of one core. MF-CLIP's three recipes share the augmentation that it measures.
"""

import argparse
import math
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from blindside.core.memory import reuse_freed_memory
from blindside.datamodules import FolderDataModule

SIZE, BATCH, EPOCHS = (667, 500), 128, 300  # Flowers102's usual picture, and recipes/victim
DIFFERENT = 32  # pictures; the other files are hard links to them
TOO_MANY = 10_000  # 10 GB when decoded


def photo(random: np.random.Generator) -> Image.Image:
    """Detail at every scale, which compresses as a photograph does."""
    levels = np.full((*SIZE[::-1], 3), 128.0)
    for cells, channels, contrast in ((4, 3, 40), (16, 3, 20), (64, 1, 14), (256, 1, 8)):
        coarse = random.normal(128, contrast, (cells, cells, channels)).clip(0, 255).astype(np.uint8)
        layer = Image.fromarray(coarse.squeeze()).convert("RGB").resize(SIZE, Image.Resampling.BICUBIC)
        levels += np.asarray(layer) - 128.0
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def write_photos(folder: Path, count: int) -> Path:
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        if number < DIFFERENT:
            photo(random).save(folder / f"{number}.jpg")
        else:
            (folder / f"{number}.jpg").hardlink_to(folder / f"{number % DIFFERENT}.jpg")
    return folder


def seconds_per_image(folder: Path, epochs: int, batches: int) -> list[float]:
    """For each epoch, over its first `batches`."""
    data = FolderDataModule(folder, image_size=224, batch_size=BATCH, train_split="all", workers=0)
    loader, seconds = data.train_dataloader(), []
    for epoch in range(epochs):
        loader.orders.set_epoch(epoch)
        start = time.process_time()
        images = sum(len(batch.images) for batch in islice(loader, batches))
        seconds.append((time.process_time() - start) / images)
    return seconds


def measure(images: int) -> dict[str, float]:
    """Images for each CPU-second, by case."""
    batches = math.ceil(images / BATCH)
    with tempfile.TemporaryDirectory() as scratch:
        first, *others = seconds_per_image(write_photos(Path(scratch, "small"), batches * BATCH), 4, batches)
        large = seconds_per_image(write_photos(Path(scratch, "large"), TOO_MANY), 3, batches)
    later = float(np.median(others))
    return {
        "A small split, first epoch": 1 / first,
        "A small split, later epochs": 1 / later,
        f"A small split, all {EPOCHS} epochs": EPOCHS / (first + (EPOCHS - 1) * later),
        "A split too large to hold": 1 / float(np.median(large)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=512, help="in an epoch (default: %(default)s)")
    images = parser.parse_args().images
    torch.set_num_threads(1)
    reuse_freed_memory()  # as `fit` does
    for case, rate in measure(images).items():
        print(f"{case}: {rate:,.0f} images for each CPU-second")


if __name__ == "__main__":
    main()
