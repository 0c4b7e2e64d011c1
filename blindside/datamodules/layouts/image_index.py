"""Finding the image that a table's row names, with or without its folders and its extension."""

import re
import unicodedata
from pathlib import Path

from blindside.datamodules.images import walk
from blindside.datamodules.layouts.class_folders import split_name


def folder_split(image: str) -> str | None:
    return next(filter(None, map(split_name, image.split("/")[:-1])), None)


class ImageIndex:
    """The images below a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.paths = folder, list(walk(folder))
        self._above = {"..", *folder.absolute().parts}
        # By the number of parts, the extension, and the last parts of the path without that.
        self._endings: dict[int, dict[str, dict[str, list[str]]]] = {}

    def prefix(self, folder: Path) -> str:
        """What the paths of the images in `folder` begin with."""
        inner, outer = folder.resolve(), self.folder.resolve()
        if folder.is_relative_to(self.folder):  # though it may be a link to elsewhere
            inner, outer = folder, self.folder
        parts = inner.relative_to(outer).parts if inner.is_relative_to(outer) else ()
        return "".join(f"{part}/" for part in parts)

    def is_test_folder(self, images: list[str]) -> bool:
        """Whether these are the whole of one folder with a name such as `test` or `test_imgs`."""
        folder = images[0].rpartition("/")[0]
        whole = [image for image in self.paths if image.rpartition("/")[0] == folder]
        return images == whole and folder_split(images[0].replace("imgs", "")) == "test"

    def find(self, file: str, prefix: str = "", split: str | None = None) -> list[str]:
        """The images that `file` could mean. Of several, the one at `prefix` or in `split` is preferred."""
        parts = file.replace("\\", "/").removeprefix("./").split("/")
        absolute = re.fullmatch(r"([A-Za-z]:)?", parts[0])  # it may date from before the folder was moved
        for start in range(len(parts)):
            if start and not absolute and parts[start - 1] not in self._above:
                break
            tail = "/".join(parts[start:])
            found = self._ending_in(written := prefix + tail) if prefix else []
            found = found or self._ending_in(written := tail)
            if len(found) > 1 and written in found:
                return [written]
            if len(found) > 1 and split:
                return [image for image in found if folder_split(image) == split] or found
            if found:
                return found
        return []

    def _ending_in(self, written: str) -> list[str]:
        depth = written.count("/") + 1
        if depth not in self._endings:  # a table seldom needs more than one
            endings = self._endings[depth] = {}
            for image in self.paths:
                if len(parts := image.split("/")) >= depth:
                    name, _, extension = _folded("/".join(parts[-depth:])).rpartition(".")
                    endings.setdefault(extension, {}).setdefault(name, []).append(image)
        endings, whole = self._endings[depth], _folded(written)
        name, _, extension = whole.rpartition(".")
        without_extension = [image for names in endings.values() for image in names.get(whole, ())]
        return endings.get(extension, {}).get(name, []) + without_extension


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
