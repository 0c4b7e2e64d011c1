"""What the datamodule needs to know about a dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from blindside.datamodules.catalog import Catalog
from blindside.datamodules.framing import Style
from blindside.errors import InputError, first_line


class NotFoundError(InputError):
    """What the root holds is not this dataset, so the user should hear where to get it."""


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
        try:
            return self._read(root, scheme)
        except NotFoundError as error:
            if not (download and self.fetch):
                origin = f"; get it from {self.origin}" if self.origin else ""
                offer = ", or set `data.download true`" if self.fetch else ""
                raise InputError(f"{error.message}: expected {self.tree}{origin}{offer}") from error
        try:
            self.fetch(root)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"cannot download {self.name}: {first_line(error)}; get it from {self.origin}"
            ) from error
        return self._read(root, scheme)

    def _read(self, root: Path, scheme: str) -> Catalog:
        if not root.is_dir():
            raise NotFoundError(f"there is no folder {root}")
        if self.read_coop and scheme != "official" and (catalog := self.read_coop(root)):
            return catalog
        if (catalog := self.read(root)) is None:
            raise NotFoundError(f"found no {self.name} images in {root}")
        if scheme == "coop":
            raise InputError(
                f"`data.split_scheme coop` needs a split_zhou_*.json for {self.name}, and {root} has none"
            )
        return catalog
