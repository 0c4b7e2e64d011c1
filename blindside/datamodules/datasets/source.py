"""What the datamodule needs to know about a dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from blindside.datamodules.catalog import Catalog
from blindside.datamodules.framing import Style
from blindside.errors import InputError, first_line


@dataclass(frozen=True)
class Source:
    """A dataset.

    Attributes:
        name: As the user writes it.
        read: From the root to what is there, or None if nothing is.
        tree: The expected files, in one line.
        origin: Where to get them.
        read_coop: Like `read`, under CoOp's split file.
        fetch: Downloads into the root.
        framing: The default evaluation crop.
        exif: Whether to honour EXIF rotation. The papers' loaders do not, so no benchmark does.
    """

    name: str
    read: Callable[[Path], Catalog | None]
    tree: str
    origin: str = ""
    read_coop: Callable[[Path], Catalog | None] | None = None
    fetch: Callable[[Path], object] | None = None
    framing: Style = "mfclip"
    exif: bool = False

    def open(self, root: Path, scheme: str, download: bool) -> Catalog:
        catalog = self._read(root, scheme)
        if catalog is None and download and self.fetch:
            try:
                self.fetch(root)
            except (OSError, RuntimeError) as error:
                raise InputError(
                    f"cannot download {self.name}: {first_line(error)}; get it from {self.origin}"
                ) from error
            catalog = self._read(root, scheme)
        if catalog is None:
            problem = (
                f"found no {self.name} images in {root}" if root.is_dir() else f"there is no folder {root}"
            )
            origin = f"; get it from {self.origin}" if self.origin else ""
            offer = ", or set data.download to true" if self.fetch else ""
            raise InputError(f"{problem}: expected {self.tree}{origin}{offer}")
        if scheme == "coop" and not catalog.scheme.startswith("coop"):
            raise InputError(
                f"data.split_scheme is coop, but {root} has no split_zhou_*.json for {self.name}"
            )
        return catalog

    def _read(self, root: Path, scheme: str) -> Catalog | None:
        if not root.is_dir():
            return None
        coop = self.read_coop(root) if self.read_coop and scheme != "official" else None
        return coop or self.read(root)
