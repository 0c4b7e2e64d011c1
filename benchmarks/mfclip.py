"""A training step of each of MF-CLIP's stages, through `blindside fit`, beside plain eager float32."""

import tempfile
from functools import partial
from pathlib import Path

import open_clip
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms import Normalize

from benchmarks import props
from benchmarks.inputs import save_clip
from benchmarks.race import DEVICE, REPEATS, Turn, compare, finish, parser, race
from blindside.models.classifier import CLIP_STATISTICS
from blindside.models.generators import UNet

CLIP, CLASSES = "RN50-quickgelu", 10


class PlainSurrogate(nn.Module):
    def __init__(self, file: Path) -> None:
        super().__init__()
        tower = open_clip.create_model(CLIP, pretrained=str(file)).visual
        self.tower = nn.Sequential(Normalize(*CLIP_STATISTICS), tower)
        self.head = nn.Parameter(torch.randn(CLASSES, 1024))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy under an angular margin."""
        angles = F.linear(F.normalize(self.tower(images)), F.normalize(self.head)).acos()
        return F.cross_entropy(16 * (angles + 0.15 * F.one_hot(labels, CLASSES)).cos(), labels)


def plain_margin(file: Path, batch: int, turn: Turn) -> None:
    surrogate = PlainSurrogate(file).to(DEVICE).train()
    optimizer = torch.optim.SGD(surrogate.parameters(), 0.01, momentum=0.9, weight_decay=5e-4)
    images, labels = props.random_images(batch), torch.randint(CLASSES, (batch,), device=DEVICE)
    while True:
        turn()
        optimizer.zero_grad()
        surrogate(images, labels).backward()
        optimizer.step()


def plain_generator(file: Path, batch: int, turn: Turn) -> None:
    surrogate = PlainSurrogate(file).to(DEVICE).eval().requires_grad_(False)
    generator = UNet().to(DEVICE)
    optimizer = torch.optim.AdamW(generator.parameters(), 1e-4)
    images, labels = props.random_images(batch), torch.randint(CLASSES, (batch,), device=DEVICE)
    while True:
        turn()
        optimizer.zero_grad()
        (-surrogate((images + generator(images)).clamp(0, 1), labels)).backward()
        optimizer.step()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--batch", type=int, default=64 if DEVICE == "cuda" else 8)
    args, figures = options.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch), Path(scratch, "clip.pt")
        save_clip(CLIP, file)
        props.write_images(folder / "images", args.batch * (args.rounds + 2) * REPEATS, classes=CLASSES)
        settings: dict[str, object] = {
            "model.surrogate": f"clip:{CLIP}@{file}",
            "data.batch_size": args.batch,
        }
        for recipe, plain in (("mfclip-margin", plain_margin), ("mfclip-generator", plain_generator)):
            contenders = {
                "plain float32": partial(plain, file, args.batch),
                "Blindside": partial(props.fit, recipe, folder, recipe, settings),
            }
            figures[recipe] = compare(
                f"{recipe}: batch {args.batch}", race(contenders, args.rounds), args.batch
            )
    finish(figures, args.json)


if __name__ == "__main__":
    main()
