"""How soon `fit` reaches its first step on an ImageNet-shaped tree, and ends after its last. Linux only.

Run `python -m benchmarks.indexing [--images N] [--devices N] [--scratch DIR]`. One run is launched twice:
with an empty cache, until a signal stops it after a step, and then again to its end. Every image is a tiny
JPEG with bytes of its own, so the full size needs 6 GB of disk. The network is tiny too, and on the CPU.
Up to 100,000 images, each launch also decodes them all, as it does any split that it can keep in memory.
"""

import argparse
import io
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from PIL import Image

from blindside.core.classes import imagenet_wnids
from blindside.datamodules.contents import SETTLED_SECONDS

VALIDATION_SHARE = 50_000 / 1_281_167


class FirstStep(Callback):
    """Notes what the first rank has spent by the end of a launch's first step. It stops the first launch."""

    noted = False

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero and not self.noted:
            self.noted = True
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            spent = [time.time(), time.process_time(), megabytes]
            Path(trainer.default_root_dir, "spent.json").write_text(json.dumps(spent))
            if not trainer.ckpt_path:
                signal.raise_signal(signal.SIGTERM)


def build_tree(root: Path, images: int) -> None:
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "JPEG")
    for split, count in {"train": images, "val": round(images * VALIDATION_SHARE)}.items():
        for label, wnid in enumerate(imagenet_wnids()):
            (folder := root / split / wnid).mkdir(parents=True)
            for number in range(label, count, 1000):
                name = f"{wnid}_{number // 1000}.JPEG"
                (folder / name).write_bytes(picture.getvalue() + f"{split}/{name}".encode())
    time.sleep(SETTLED_SECONDS)


def launch(title: str, root: Path, work: Path, devices: int, status: int) -> None:
    settings = {
        "model.architecture": "timm:test_resnet",
        "data.root": root,
        "data.image_size": 32,
        "data.batch_size": 8,
        "trainer.accelerator": "cpu",
        "trainer.precision": "32-true",
        "trainer.devices": devices,
        "trainer.max_steps": 3,
        "trainer.callbacks": "benchmarks.indexing.FirstStep",
        "run_dir": work / "run",
    }
    command = [sys.executable, "-m", "blindside", "fit", "-c", "recipes/victim", "-c", "data/imagenet"]
    command += [f"--{name}={value}" for name, value in settings.items()]
    start, environment = time.time(), os.environ | {"BLINDSIDE_CACHE": str(work / "cache")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        raise SystemExit(done.stdout + done.stderr)
    stepped, cpu, megabytes = json.loads((work / "run" / "spent.json").read_text())
    print(
        f"{title:14}first step after {stepped - start:5.1f} s ({cpu:.1f} s of CPU, {megabytes:,.0f} MB), "
        f"exit {time.time() - stepped:.1f} s later",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1_281_167, help="in the training split")
    parser.add_argument("--devices", type=int, default=1, help="processes, of which the first is measured")
    parser.add_argument("--scratch", help="where to build the tree (default: the temporary folder)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        build_tree(root := Path(scratch, "imagenet"), args.images)
        launch("first launch", root, Path(scratch), args.devices, status=143)
        launch("relaunch", root, Path(scratch), args.devices, status=0)


if __name__ == "__main__":
    main()
