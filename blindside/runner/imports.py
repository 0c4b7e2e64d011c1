"""Finding the user's own code."""

import importlib
import sys
from pathlib import Path

from blindside.errors import InputError, first_line


def import_modules(names: list[str]) -> None:
    """Import these, and let class paths name modules in the working folder, which shadows nothing."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for name in names:
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise InputError(f"cannot import {name}: {first_line(error)}") from error
