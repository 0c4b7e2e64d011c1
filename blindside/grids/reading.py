"""Reading a grid: its includes, its small scale and the command line's changes."""

import difflib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import ValidationError

from blindside import configs
from blindside.core.settings import nested, parse_yaml, read_yaml
from blindside.errors import InputError
from blindside.grids import schema

Scale = Literal["full", "small"]
SCALES: tuple[Scale, ...] = get_args(Scale)
SMALL = {"test": {"data.test_limit": 100}}


def read_grid(name: str, scale: Scale = "full", changes: Sequence[str] = ()) -> schema.Grid:
    """A packaged grid or a file. Each of `changes` is `KEY=YAML`, with dots in KEY for nesting."""
    path = locate("grids", name)
    files = _with_includes(path)
    layers = [{key: value for key, value in file.items() if key != "small"} for file in files]
    if scale == "small":
        layers += [SMALL, *(file.get("small") or {} for file in files)]
    try:
        grid = schema.Grid.model_validate(reduce(_merge, [*layers, *map(_change, changes)]))
    except ValidationError as error:
        raise InputError(f"{name}: {_explain(error)}") from None
    grid.title = grid.title or path.stem
    if changes:
        grid.notes.append(f"Changed on the command line: {'; '.join(changes)}.")
    return grid


def read_grids(name: str, scale: Scale = "full", changes: Sequence[str] = ()) -> list[schema.Grid]:
    """A grid, and then those that it lists under `also`. The `changes` are to the first alone."""
    first, folder = read_grid(name, scale, changes), locate("grids", name).parent
    others = [read_grid(str(_beside(folder, other)), scale) for other in first.also]
    for other, grid in zip(first.also, others, strict=True):
        if grid.also:
            raise InputError(f"{name}: {other} has an `also` of its own: list all the grids in one place")
    return [first, *others]


def locate(kind: str, name: str) -> Path:
    """A user's file, or a packaged config with or without its folder `kind`."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    return configs.locate(name if name.startswith(f"{kind}/") or path.suffix else f"{kind}/{name}")


def _with_includes(path: Path, within: tuple[Path, ...] = ()) -> list[dict[str, Any]]:
    """The contents of the files that `path` includes, and then its own."""
    if path.resolve() in within:
        raise InputError(f"{path} includes itself")
    content, files = read_yaml(path), []
    if not isinstance(content.get("small") or {}, dict):
        raise InputError(f"{path}: small must hold the keys that change at the small scale")
    if content.get("quoted"):
        content["quoted"] = path.parent / str(content["quoted"])
    names = content.pop("include", None) or []
    for name in map(str, names if isinstance(names, list) else [names]):
        for included in _with_includes(_beside(path.parent, name), (*within, path.resolve())):
            files.append({key: value for key, value in included.items() if key != "also"})
    return [*files, content]


def _beside(folder: Path, name: str) -> Path:
    """The grid that a file in `folder` means by `name`."""
    return folder / name if (folder / name).is_file() else locate("grids", name)


def _merge(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge, and notes add up. Anything else is replaced, and so are the variants, as an axis."""
    merged = dict(below)
    for key, value in above.items():
        old = merged.pop(key, None)  # so that it also follows another spelling of the same setting
        if key == "notes" and old and value:
            value = [one for part in (old, value) for one in (part if isinstance(part, list) else [part])]
        elif isinstance(old, dict) and isinstance(value, dict) and key != "variants":
            value = _merge(old, value)
        merged[key] = value
    return merged


def _change(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text} has no value: write it like seeds=[0,1,2]")
    return nested(key, parse_yaml(value, f"--set {key}"))


def _explain(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and is the more useful of the two.
    fault = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    place = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "extra_forbidden":
        sections = [schema.Grid] if len(fault["loc"]) == 1 else schema.StrictSchema.__subclasses__()
        keys = {key for section in sections for key in section.model_fields} | {"include", "small"}
        near = difflib.get_close_matches(str(fault["loc"][-1]), keys - {fault["loc"][-1]}, 1)
        return f"unknown key {place}" + (f"; did you mean {near[0]}?" if near else "")
    if fault["type"] in ("missing", "too_short"):
        return f"{place} is missing or empty"
    if fault["type"] == "value_error":
        return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
    return f"{place}: {fault['msg'].replace('Input should', 'should')}, not {fault['input']!r}"
