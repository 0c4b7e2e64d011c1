"""Time and memory for indexing an ImageNet-shaped tree, and what a loading worker adds. Linux only.

Run `python -m benchmarks.indexing [--images N] [--scratch DIR]`. Each class's files are hard links to one
tiny JPEG, so the tree needs little more than its directory entries.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from itertools import islice
from pathlib import Path

from PIL import Image

from blindside.core.classes import imagenet_classes, imagenet_wnids
from blindside.datamodules import ImageDataModule


def build_tree(root: Path, images: int) -> None:
    for label, wnid in enumerate(imagenet_wnids()):
        folder = root / "train" / wnid
        folder.mkdir(parents=True)
        original = folder / ".original"
        Image.new("RGB", (8, 8)).save(original, "JPEG")
        for number in range(label, images, 1000):
            (folder / f"{wnid}_{number // 1000}.JPEG").hardlink_to(original)
    (root / "val" / imagenet_wnids()[0]).mkdir(parents=True)


def megabytes(field: str, file: str = "status", process: int | str | None = "self") -> float:
    return int(re.findall(rf"{field}:\s+(\d+) kB", Path(f"/proc/{process}/{file}").read_text())[0]) / 1024


def measure(root: Path, workers: int) -> None:
    imagenet_classes()
    before, start = megabytes("VmRSS"), time.perf_counter()
    data = ImageDataModule("imagenet", str(root), image_size=8, batch_size=64, workers=workers)
    count, fingerprint = len(data.training), data.training.fingerprint
    seconds = time.perf_counter() - start
    print(f"indexed {count:,} paths in {seconds:.1f} s (fingerprint {fingerprint})")
    print(f"peak memory: {megabytes('VmHWM') - before:.0f} MB above the {before:.0f} MB of the imports")
    loader = data.train_dataloader()  # kept, so that its workers outlive a short epoch
    loaded = sum(len(batch.labels) for batch in islice(loader, 500))
    for worker in multiprocessing.active_children():
        private = megabytes("Private_Dirty", "smaps_rollup", worker.pid)
        print(f"a worker's own memory after {loaded:,} shuffled images: {private:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1_281_167)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--scratch", help="where to build the tree (default: the temporary folder)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        build_tree(Path(scratch), args.images)
        measure(Path(scratch), args.workers)


if __name__ == "__main__":
    main()
