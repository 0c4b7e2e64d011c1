"""Class names: how they are compared and looked up, and ImageNet's list."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

from blindside.errors import InputError

# The eight ImageNet targets of CGNC's tables, 0-based.
STANDARD_TARGETS = (150, 426, 843, 715, 952, 507, 590, 62)


def name_key(name: str) -> str:
    """What two spellings of one class share: letter case, underscores and spacing do not count."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


@cache
def imagenet_wnids() -> tuple[str, ...]:
    """The 1,000 WordNet ids in the order of an ImageNet model's outputs."""
    from timm.data import ImageNetInfo

    return tuple(ImageNetInfo("imagenet-1k").label_names())


@cache
def imagenet_classes() -> tuple[str, ...]:
    """Each class's first WordNet lemma. One that names two classes, such as `crane`, also has its id."""
    from timm.data import ImageNetInfo

    lemmas = [text.split(",")[0] for text in ImageNetInfo("imagenet-1k").label_descriptions()]
    uses = Counter(map(name_key, lemmas))
    return tuple(
        lemma if uses[name_key(lemma)] == 1 else f"{lemma} ({wnid})"
        for lemma, wnid in zip(lemmas, imagenet_wnids(), strict=True)
    )


def standard_names(names: Sequence[str], origin: str = "the list of classes") -> tuple[str, ...]:
    """The names, each once, with ImageNet's spelt as `imagenet_classes` spells them.

    WordNet ids become names. So does ImageNet's whole list in a spelling that repeats a name, as most do with
    `crane`. Either may have a background class in front. Any other repeat is an error that names `origin`.
    """
    keys = [name_key(name) for name in names]
    start = 1 if len(names) == 1001 else 0
    ids = [key.partition(" ")[0].rstrip(",:") for key in keys[start:]]
    if ids and all(map(is_wnid, ids)):
        known = dict(zip(imagenet_wnids(), imagenet_classes(), strict=True))
        if known.keys() >= set(ids):
            names = [*names[:start], *(known[wnid] for wnid in ids)]
    elif len(set(keys)) < len(keys) and is_imagenet_order(names[start:]):
        names = [*names[:start], *imagenet_classes()]
    uses = Counter(map(name_key, names))
    if repeated := [name for name in names if uses[name_key(name)] > 1]:
        raise InputError(f"{origin} has the name {repeated[-1]!r} twice; give each class its own")
    return tuple(names)


def is_wnid(name: str) -> bool:
    return re.fullmatch(r"n\d{8}", name) is not None


def is_imagenet_order(names: Sequence[str]) -> bool:
    """Lists spell many of the 1,000 classes in their own ways, so most must match and no two be swapped."""
    if len(names) != 1000:
        return False
    pairs = zip(names, imagenet_classes(), strict=True)
    lemmas = [(name_key(theirs.split(",")[0]), name_key(_without_id(ours))) for theirs, ours in pairs]
    matching = [ours for theirs, ours in lemmas if theirs == ours]
    moved = {theirs for theirs, _ in lemmas} & {ours for _, ours in lemmas} - set(matching)
    return len(matching) > 500 and len(moved) < 2


def _without_id(name: str) -> str:
    return re.sub(r" \(n\d{8}\)$", "", name)


def prompt(classes: Sequence[str], index: int) -> str:
    """The text that CLIP encodes for a class. ImageNet's names take underscores, as CGNC spells them."""
    name = classes[index]
    if tuple(classes) == imagenet_classes():
        return "a photo of a " + _without_id(name).replace(" ", "_")
    return "a photo of a " + name.replace("_", " ")


def find_class(classes: Sequence[str], wanted: int | str) -> int:
    """The index of a class given by name or by 0-based index; `name:7` and `index:7` force a reading."""
    reading, text = re.findall(r"^(?:(name|index):)?(.*)$", str(wanted).strip(), re.DOTALL)[0]
    keys = [name_key(name) for name in classes]
    sharing = [index for index, name in enumerate(classes) if name_key(_without_id(name)) == name_key(text)]
    if reading != "index" and len(sharing) > 1 and keys.count(name_key(text)) != 1:
        choices = " or ".join(f"{index} for {classes[index]!r}" for index in sharing)
        raise InputError(f"{len(sharing)} classes are called {text!r}: give {choices}")
    by_name = keys.index(name_key(text)) if reading != "index" and name_key(text) in keys else None
    by_index = int(text) if reading != "name" and text.isdecimal() and int(text) < len(classes) else None
    if by_name is not None and by_index is not None and by_name != by_index:
        raise InputError(
            f"class {text} is ambiguous: it is the name of class {by_name} and the index of "
            f"{classes[by_index]!r}; write name:{text} or index:{text}"
        )
    found = by_name if by_name is not None else by_index
    if found is None:
        near = difflib.get_close_matches(text, classes)
        hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise InputError(
            f"unknown class {text!r}: give a name or an index from 0 to {len(classes) - 1}{hint}"
        )
    return found


def numbered_apart(names: Sequence[str], separator: str = " #") -> list[str]:
    """The names, with ` #2`, ` #3` and so on after each repeat, so that no two are alike."""
    unique: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in unique:
            number += 1
            candidate = f"{name}{separator}{number}"
        unique[candidate] = None
    return list(unique)
