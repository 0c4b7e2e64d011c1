"""Finding a dataset's files from a root that is its folder or that folder's parent."""

import re
from pathlib import Path

from blindside.datamodules.images import subfolders
from blindside.datamodules.tables import letters
from blindside.errors import InputError


class DatasetFolder:
    """The root and the folders nested in it that are named after the dataset, as in `food-101/food-101/`.

    Args:
        root: The folder that the user gave.
        names: A regular expression for the dataset's folder names, in lower case without punctuation.
    """

    def __init__(self, root: Path, names: str) -> None:
        self.homes = [root]
        while inner := [path for path in subfolders(self.folder) if re.fullmatch(names, letters(path.name))]:
            if len(inner) > 1:
                raise InputError(f"{inner[0]} and {inner[1]} could both be the dataset; give one as the root")
            if inner[0].resolve() in map(Path.resolve, self.homes):
                break
            self.homes += inner

    @property
    def folder(self) -> Path:
        """The innermost one."""
        return self.homes[-1]

    def find(self, *paths: str) -> Path | None:
        """The first of these relative paths that exists, looking from the inside out."""
        return next(
            (home / path for home in self.homes[::-1] for path in paths if (home / path).exists()), None
        )

    def need(self, *paths: str) -> Path:
        if found := self.find(*paths):
            return found
        raise InputError(f"{self.folder} lacks {paths[0]}")

    def split_lists(self, train: str, test: str, *folders: str) -> dict[str, Path]:
        """The official lists, from one of `folders`. A copy may have neither, or only the one for `test`."""
        found = self.find(*(f"{folder}/{train}" for folder in folders))
        tests = [f"{folder}/{test}" for folder in folders]
        if found:
            return {"train": found, "test": self.need(*tests)}
        return {"test": found} if (found := self.find(*tests)) else {}
