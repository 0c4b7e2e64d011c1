"""Whole runs of `blindside test`: on many victims beside a script for each, and on ten times the images."""

import contextlib
import itertools
import json
import tempfile
from functools import partial
from pathlib import Path

import torch
from torchvision import datasets, transforms

from benchmarks import props
from benchmarks.race import DEVICE, Turn, compare, finish, parser, race
from benchmarks.released_cgnc import TEXT, ReleasedCGNC
from blindside.models.generators import CGNC, Targets
from blindside.models.provenance import Provenance
from blindside.models.weights import save_generator
from blindside.runner import lightning_cli

VICTIMS = ("resnet18", "resnet50", "densenet121", "regnet_x_1_6gf", "efficientnet_b0")
CLASSES, BATCH = ("class 0", "class 1"), 32 if DEVICE == "cuda" else 4


@torch.no_grad()
def script_per_victim(images: Path, victims: list[str], turn: Turn) -> None:
    """The usual way: each victim's run makes the adversarial images again. It has no noise control."""
    framing = transforms.Compose([transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor()])
    loader = torch.utils.data.DataLoader(datasets.ImageFolder(images, framing), BATCH)
    while True:
        turn()
        for spec in victims:
            generator, victim = ReleasedCGNC().to(DEVICE).eval(), props.plain_classifier(spec)
            for batch, _ in loader:
                clean = batch.to(DEVICE)
                adversarial = clean + generator(clean, torch.ones(len(clean), TEXT, device=DEVICE))
                (victim(clean).argmax(1) != victim(adversarial.clamp(0, 1)).argmax(1)).sum().item()


def command(attack: str, images: Path, options: dict[str, object], turn: Turn) -> None:
    options = options | {"data.root": images, "data.test_split": "all", "model.min_clean_accuracy": 0}
    options |= {"trainer.accelerator": DEVICE, "trainer.enable_progress_bar": False}
    arguments = [
        "test",
        "-c",
        attack,
        "-c",
        "data/folder",
        *(f"--{key}={one}" for key, one in options.items()),
    ]
    for number in itertools.count():
        turn()
        with contextlib.redirect_stdout(None):
            lightning_cli.run([*arguments, f"--run_dir={images}-run-{number}"])


def main() -> None:
    options = parser(__doc__, rounds=1)
    options.add_argument("--images", type=int, default=8 * BATCH if DEVICE == "cuda" else 12)
    options.add_argument("--scale", type=int, default=400, help="images in the smaller of the two sizes")
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, generator = Path(scratch), CGNC()
        victims = [props.save_random(name, folder, num_classes=len(CLASSES)) for name in VICTIMS]
        generator.aim(Targets(CLASSES, (0,)), torch.ones(1, TEXT))
        save_generator(folder / "cgnc.safetensors", generator, Provenance())
        images = props.write_images(folder / "images", args.images)
        settings = {"model.generator": folder / "cgnc.safetensors", "model.victims": json.dumps(victims)}
        contenders = {
            "a script per victim": partial(script_per_victim, images, victims),
            "Blindside": partial(command, "attacks/generator", images, settings | {"data.batch_size": BATCH}),
        }
        title = f"CGNC on {len(victims)} victims and {args.images} images, loading included"
        figures = compare(title, race(contenders, args.rounds, warm_up=0, repeats=1), args.images)

        small: dict[str, object] = {"model.victims": json.dumps([{"spec": victims[0], "size": 64}])}
        sizes = {
            f"{count} images": partial(
                command, "attacks/noise", props.write_images(folder / str(count), count, 64), small
            )
            for count in (args.scale, 10 * args.scale)
        }
        few, many = race(sizes, args.rounds, repeats=1).values()
    growth = {"tenfold_time": many.median / few.median, "tenfold_memory": many.peak_bytes / few.peak_bytes}
    print(
        f"\nNoise on ResNet-18 at 64 px, {' and '.join(sizes)}: {few.median:.1f} and {many.median:.1f} s, "
        f"{few.peak_bytes / 1e9:.2f} and {many.peak_bytes / 1e9:.2f} GB"
    )
    finish(figures | growth, args.json)


if __name__ == "__main__":
    main()
