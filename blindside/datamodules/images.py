"""Finding image files and decoding them to 8-bit RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from blindside.errors import InputError, first_line

# HEIC is listed although Pillow cannot read it, so that a phone's photos are refused and not passed over.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif"),
)
PIXEL_LIMIT = 250_000_000

# Pillow's own limit is below a 200-megapixel phone camera.
Image.MAX_IMAGE_PIXELS = PIXEL_LIMIT
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without hidden ones and the debris of archivers and file servers."""
    try:
        with os.scandir(folder) as found:
            visible = [entry for entry in found if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    except OSError as error:
        raise InputError(f"cannot list the folder {folder}: {error.strerror}") from error
    return sorted(visible, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if entry.is_dir()]


def walk(folder: Path, suffixes: tuple[str, ...] = SUFFIXES, above: tuple[Path, ...] = ()) -> Iterator[str]:
    """The paths of the files below `folder`, relative to it and sorted. Links are followed, but not loops."""
    real = folder.resolve()
    if real in above:
        return
    for entry in entries(folder):
        if entry.is_dir():
            below = walk(folder / entry.name, suffixes, (*above, real))
            yield from (f"{entry.name}/{path}" for path in below)
        elif entry.name.lower().endswith(suffixes):
            yield entry.name


def find_images(folder: Path) -> list[Path]:
    """Every image below `folder`, sorted."""
    return [folder / path for path in walk(folder)]


def read_image(path: Path, *, exif: bool = True) -> Image.Image:
    """Decode a file by its content to RGB, dropping any alpha. `exif` applies the camera's rotation."""
    with _opened(path) as image:
        image.load()
        if exif:
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            # Pillow's conversion clips 16-bit values to 255, which turns the picture white.
            return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8)).convert("RGB")
        image.info.pop("transparency", None)
        return image.convert("RGB")


def check_image(path: Path, *, decode: bool) -> None:
    """Raise what `read_image` would. Without `decode` only the header is read, which misses truncation."""
    with _opened(path) as image:
        if decode:
            image.draft(None, (1, 1))  # a JPEG is still read to its end, at an eighth of the size
            image.load()


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > PIXEL_LIMIT:
                raise Image.DecompressionBombError
            if image.mode == "F":
                raise ValueError(
                    "its pixels are floating point, with no known range; save it as 8 or 16 bits"
                )
            yield image
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files
        raise InputError(f"cannot read the image {path}: {_cause(path, error)}") from error


def _cause(path: Path, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"it has more than the limit of {PIXEL_LIMIT:,} pixels"
    if isinstance(error, FileNotFoundError):
        return "the file is missing"
    if not isinstance(error, UnidentifiedImageError):
        return first_line(error)
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    return "it is damaged or in an unknown format; save it as JPEG or PNG" if start else "the file is empty"
