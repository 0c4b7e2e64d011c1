"""Files that list the classes of a dataset or a model: text, numbered text and JSON."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from blindside.core.classes import is_wnid, name_key, standard_names
from blindside.core.reading import read_json, read_lines, reading
from blindside.errors import InputError

# `0 cat`, `0: cat`, `0,cat` or `1. cat`; and `cat,0` or `cat: 0`. `cat 0` could be a name.
_NUMBERED = (
    r"(?P<number>\d+)(\s*[,;:|=]\s*|[.)]\s*(?!\d)|\s+-\s+|\s+)(?P<name>.+)",
    r"(?P<name>.+?)\s*[,;:|=\t]\s*(?P<number>\d+)",
)
_HEADING = r"(?=.*(class|label|category|name))(class(es)?|labels?|category|names?|id|index|number|[\W_])+"
_JSON_SECTIONS = ("id2label", "class_to_idx", "label2id", "classes", "class_names", "names", "labels")


def read_class_list(path: Path, used: Collection[str] = ()) -> tuple[str, ...]:
    """The class names in a file, in label order. ImageNet's are spelt as `standard_names` spells them.

    Args:
        path: One name a line, with or without its number; or JSON: a list of names, numbers to names, names
            to numbers, or any of those under a key such as `id2label`.
        used: Names that the data uses. If they are lines of the file, as `1 star` may be, those stay whole.
    """
    return read_numbered_classes(path, used)[0]


def read_numbered_classes(path: Path, used: Collection[str] = ()) -> tuple[tuple[str, ...], int | None]:
    """What `read_class_list` gives, and the first class's number if the file has numbers: 0 or 1."""
    lines = read_lines(path)
    if path.suffix.lower() == ".json" or re.match(r"""\{|\[($|\s*["'{])""", lines[0] if lines else ""):
        names, first = _from_json(path, read_json(path))
    elif lines and re.fullmatch(_HEADING, lines[0], re.IGNORECASE):
        raise InputError(f"{path} starts with the heading {lines[0]!r}; remove it, or every label shifts")
    elif used and len(keys := set(map(name_key, lines))) == len(lines) and keys >= set(map(name_key, used)):
        return tuple(lines), None
    else:
        names, first = _from_lines(path, lines)
    if not names:
        raise InputError(f"{path} lists no classes")
    return standard_names(names, str(path)), first


def _from_lines(path: Path, lines: list[str]) -> tuple[list[str], int | None]:
    for pattern in _NUMBERED:
        matches = [re.fullmatch(pattern, line) for line in lines]
        pairs = [(int(match["number"]), match["name"].strip("\"'")) for match in matches if match]
        numbers, names = {number for number, _ in pairs}, {name for _, name in pairs}
        # `30 km/h` and `50 km/h` are names, and so are `1 star`, `2 stars` and `3 stars`.
        counts = numbers >= {0, 1} or numbers == set(range(1, len(pairs) + 1))
        if not (counts and len(names) > max(len(lines) / 2, 0.9 * len(pairs))):
            continue
        if None in matches:
            line = lines[matches.index(None)]
            raise InputError(f"{path}: the line {line!r} has no number, unlike most; number it or remove it")
        return _in_order(path, pairs)
    return lines, None


def _from_json(path: Path, content: Any) -> tuple[list[str], int | None]:
    if isinstance(content, dict):
        sections = (content[key] for key in _JSON_SECTIONS if isinstance(content.get(key), list | dict))
        content = next(sections, content)
    match content:
        case [{"id": int() | str(), "name": _}, *_]:  # COCO's categories
            with reading(path, "a list of ids and names"):
                return _in_order(path, [(int(one["id"]), _name(path, one["name"])) for one in content])
        case list() if all(type(name) in (str, int) for name in content):
            return [_name(path, name) for name in content], None
        case dict() if all(map(str.isdecimal, content)) and int not in map(type, content.values()):
            return _in_order(path, [(int(number), _name(path, name)) for number, name in content.items()])
        case dict() if all(str(number).isdecimal() for number in content.values()):
            return _in_order(path, [(int(number), _name(path, name)) for name, number in content.items()])
    forms = '["cat", "dog"], {"0": "cat"} or {"cat": 0}'
    raise InputError(f"{path} is not a class list like {forms}; rewrite it, or rename it if it is not one")


def _name(path: Path, value: Any) -> str:
    match value:
        case [str(wnid), str(name)]:  # as in Keras's imagenet_class_index.json
            return f"{wnid} {name}" if is_wnid(wnid) else name
        case str() | int() if str(value).strip():
            return str(value).strip()
    raise InputError(f"{path}: {value!r} is not a class name")


def _in_order(path: Path, pairs: Sequence[tuple[int, str]]) -> tuple[list[str], int]:
    names = dict(pairs)
    first = 0 if 0 in names else 1
    for number in range(first, first + len(pairs)):
        if number not in names:
            raise InputError(f"{path} has no class {number}; number them from 0 or 1, with no gap or repeat")
    return [names[number] for number in sorted(names)], first
