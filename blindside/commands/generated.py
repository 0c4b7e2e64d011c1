"""The PNGs of `blindside generate`. Each says how it was made, which lets a later run continue or refuse."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from blindside.core.files import replacing
from blindside.errors import InputError

KEY = "blindside"  # of the PNG's text chunk
ATTACK = ("generator", "budget", "target")  # what all the images of one folder share


@dataclass(frozen=True)
class Origin:
    """What decides an adversarial image.

    Attributes:
        generator: Digests of its weight file and of its code.
        budget: In 8-bit levels.
        target: A class index, for a targeted generator.
        precision: As given, if it was. The default follows the machine, and a run may continue on another.
        tile: The side of the tiles, if the image needs any.
        original: A digest of the input file.
    """

    generator: str
    budget: int
    target: int | None
    precision: str | None
    tile: int | None = None
    original: str = ""

    def differences(self, other: "Origin") -> list[str]:
        return [one.name for one in fields(self) if getattr(self, one.name) != getattr(other, one.name)]


def digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write(path: Path, image: Image.Image, origin: Origin) -> None:
    text = PngInfo()
    text.add_text(KEY, json.dumps(asdict(origin)))
    with replacing(path) as scratch:
        image.save(scratch, "PNG", compress_level=1, pnginfo=text)


def is_finished(path: Path, wanted: Origin, overwrite: bool) -> bool:
    """Whether `path` holds the wanted image. If it holds another that must stay, raise an `InputError`."""
    if not path.exists():
        return False
    found = _read_origin(path)
    # A run that lacked memory goes on in smaller tiles.
    if found == wanted or (found and found.differences(wanted) == ["tile"] and not overwrite):
        return _is_whole(path)
    if found is None and not _is_from_version_0_1(path):
        raise InputError(
            f"{path} exists, and `generate` did not write it, so not even --overwrite replaces it: "
            "choose another --out, or move the file"
        )
    if not overwrite:
        reason = f"was made with another {' and '.join(found.differences(wanted))}" if found else "exists"
        raise InputError(f"{path} {reason}: choose another --out, or add --overwrite")
    return False


def other_attacks(out: Path, wanted: Origin, destinations: Collection[Path]) -> dict[Path, str]:
    """The images in `out`, apart from `destinations`, that another attack made; each with what differs."""
    others = {}
    for path in sorted(set(out.rglob("*.png")).difference(destinations)):
        found = _read_origin(path)
        if found and (changed := [name for name in found.differences(wanted) if name in ATTACK]):
            others[path] = " and ".join(changed)
    return others


def _read_origin(path: Path) -> Origin | None:
    try:
        with PngImageFile(path) as image:
            return Origin(**json.loads(image.info[KEY]))
    except (OSError, SyntaxError, KeyError, TypeError, ValueError):
        return None


def _is_whole(path: Path) -> bool:
    """Our own writes are atomic, but the folder may have been copied."""
    try:
        with PngImageFile(path) as image:
            image.verify()
    except (OSError, SyntaxError):
        return False
    return True


def _is_from_version_0_1(path: Path) -> bool:
    """Its PNGs have no origin: they are bare 8-bit RGB at zlib's lowest level.

    So are OpenCV's, but in chunks of 8,192 bytes.
    """
    with path.open("rb") as stream:
        start = stream.read(43)
    return (
        start[24:26] == b"\x08\x02" and start[37:] == b"IDAT\x78\x01" and int.from_bytes(start[33:37]) != 8192
    )
