"""A video stands for its middle frame."""

from functools import partial
from itertools import islice
from pathlib import Path

from blindside.core.reading import reading
from blindside.datamodules.cache import unpacked
from blindside.errors import InputError

VIDEO_SUFFIXES = (".avi", ".mp4")


def still(path: Path) -> Path:
    """An image's own file, or one that holds frame ⌊n/2⌋ of a video's n, counting from 0."""
    if not path.name.lower().endswith(VIDEO_SUFFIXES):
        return path
    return unpacked(path, "middle", partial(_save_middle_frame, path)) / "frame.png"


def _save_middle_frame(video: Path, into: Path) -> None:
    try:
        import av
    except ImportError as error:
        raise InputError("reading videos needs PyAV: install Blindside's `video` extra") from error

    with reading(video, "a video"):
        with av.open(video) as container:
            count = sum(1 for _ in container.decode(video=0))  # a header's count can be absent or wrong
        with av.open(video) as container:
            frame = next(islice(container.decode(video=0), count // 2, None)).to_image()
    frame.save(into / "frame.png")
