"""The demo's first result: three photos, attacked on one public model and shown to another."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor
from torchvision.transforms.functional import to_pil_image, to_tensor

from blindside.api import load_attack
from blindside.core.classes import find_class, imagenet_classes
from blindside.core.files import replacing
from blindside.core.pixels import to_bytes
from blindside.core.seeds import seeded
from blindside.models import load_classifier

SURROGATE, VICTIM = "timm:resnet50.tv_in1k", "timm:densenet121.tv_in1k"
EPS = "16/255"
SIZE, GAP, CAPTION = 224, 6, 22
VERSIONS = ("clean", "noise", "attack")
CREDIT = "Photos: Grace Hopper (Matplotlib's sample); by danielbuechele and vultilion (Flickr, CC BY 2.0)"


@dataclass(frozen=True)
class Photo:
    """A sample photo that a dependency installs, and the ImageNet class that the attack aims it at."""

    name: str
    package: str
    resource: str
    target: str

    def load(self) -> Tensor:
        """Its central square: 1 x 3 x SIZE x SIZE, in [0, 1]."""
        with files(self.package).joinpath(self.resource).open("rb") as stream:
            return _as_batch(ImageOps.fit(Image.open(stream), (SIZE, SIZE)))

    def file(self, folder: Path, version: str) -> Path:
        return folder / f"{self.name}-{version}.png"


PHOTOS = (
    Photo("portrait", "matplotlib", "mpl-data/sample_data/grace_hopper.jpg", target="teapot"),
    Photo("temple", "sklearn", "datasets/images/china.jpg", target="pineapple"),
    Photo("flower", "sklearn", "datasets/images/flower.jpg", target="zebra"),
)


@dataclass(frozen=True)
class Answer:
    """What the victim makes of one saved image."""

    image: Image.Image
    label: str
    probability: float

    def __str__(self) -> str:
        return f"{self.label} ({self.probability:.0%})"


def attack_photos(folder: Path, picture: Path, seed: int) -> None:
    """Save each photo's versions in `folder`, print the victim's answers, and draw them all in `picture`."""
    print(
        f"Crafting attacks/blindside on {SURROGATE}, within {EPS}.\n"
        f"The answers are those of {VICTIM}, which the attack never queries.",
        flush=True,
    )
    victim, rows, hits = load_classifier(VICTIM), [], dict.fromkeys(VERSIONS, 0)
    for photo in PHOTOS:
        if not all(photo.file(folder, version).is_file() for version in VERSIONS):
            _craft(photo, folder, seed)
        print(f"\n  The {photo.name}, aimed at {photo.target}")
        answers = {}
        for version in VERSIONS:
            with Image.open(photo.file(folder, version)) as image, torch.no_grad():
                probability, index = victim(_as_batch(image))[0].softmax(0).max(0)
                answers[version] = Answer(image.copy(), imagenet_classes()[int(index)], float(probability))
            hits[version] += answers[version].label == photo.target
            print(f"    {version:8}{answers[version]}", flush=True)
        rows.append(answers)
    _draw(rows).save(picture)
    print(
        f"\nThe attack reached its target on {hits['attack']} of {len(PHOTOS)} photos, "
        f"and noise on {hits['noise']}. See {picture}",
        flush=True,
    )


def _craft(photo: Photo, folder: Path, seed: int) -> None:
    clean, target = photo.load(), find_class(imagenet_classes(), photo.target)
    noise, attack = load_attack("noise", eps=EPS), load_attack("blindside", SURROGATE, EPS)
    with seeded(seed, clean.device):
        versions = clean, noise(clean), attack(clean, targets=[target])
    for version, images in zip(VERSIONS, versions, strict=True):
        with replacing(photo.file(folder, version)) as scratch:
            to_pil_image(to_bytes(images)[0]).save(scratch, "PNG")


def _as_batch(image: Image.Image) -> Tensor:
    return to_tensor(image.convert("RGB"))[None]


def _draw(rows: list[dict[str, Answer]]) -> Image.Image:
    """A row for each photo and a column for each version, captioned with the victim's answer."""
    width, height = SIZE + GAP, SIZE + CAPTION
    picture = Image.new("RGB", (GAP + len(VERSIONS) * width, len(rows) * height + 2 * CAPTION), "white")
    pen = ImageDraw.Draw(picture)
    for row, answers in enumerate(rows):
        for column, (version, answer) in enumerate(answers.items()):
            left, top = GAP + column * width, row * height
            pen.text((left, top + 5), f"{version}: {answer}", fill="black", font_size=13)
            picture.paste(answer.image, (left, top + CAPTION))
    footer = f"Answers of {VICTIM}. Crafted on {SURROGATE}, within {EPS}.\n{CREDIT}"
    pen.text((GAP, len(rows) * height + GAP), footer, fill="dimgrey", font_size=12)
    return picture
