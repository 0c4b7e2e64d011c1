"""The packaged YAML configs, and how a `-c` value finds one."""

import difflib
from pathlib import Path

from blindside.errors import InputError

FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(path.relative_to(FOLDER).with_suffix("").as_posix() for path in FOLDER.rglob("*.yaml"))


def short_name(path: Path) -> str:
    """What to give `locate` for this file: its name if it is packaged, else its path."""
    if path.is_relative_to(FOLDER):
        name = path.relative_to(FOLDER).with_suffix("").as_posix()
        if locate(name) == path:
            return name
    return str(path)


def locate(value: str) -> Path:
    """A file of the user's if there is one, else a packaged config."""
    if Path(value).is_file():
        return Path(value)
    name = value.removesuffix(".yaml")
    if name in names():
        return FOLDER / f"{name}.yaml"
    near = [known for known in names() if known.endswith(f"/{name}")] or difflib.get_close_matches(
        name, names()
    )
    hint = f"did you mean {', '.join(near)}?" if near else "`blindside configs` lists them"
    raise InputError(f"{value} is neither a file nor a packaged config; {hint}")
