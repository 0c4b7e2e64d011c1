"""CoOp's split files, which MF-CLIP uses: `train`, `val` and `test` lists of path, label and class name."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from blindside.core.reading import read_json, reading
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.splitting import SPLITS
from blindside.errors import InputError

# CoOp saves a fresh shuffle under the published name when the file is missing, so only content can tell them
# apart. These digests are of the sorted rows, and so survive reformatting.
_PUBLISHED_ROWS = {"83425c078c29677d", "93ee17334b9c3ff8", "6e49e2a96d4fff60", "50b30a8759dfd6c1"}
_PUBLISHED_BYTES = {"541503a77d0b26b7"}  # EuroSAT, for which we know only the file's own SHA-256


def read_split_file(
    path: Path, images: Path, resolve: Callable[[Path, str, str], tuple[str, str]]
) -> Catalog:
    """The scheme is `coop` for a published file. `resolve` may correct a row's path and class name."""
    content = read_json(path)
    with reading(path, "CoOp's lists `train`, `val` and `test` of [path, label, class name]"):
        rows = {split: sorted(content[split]) for split in SPLITS}
        resolved = {
            split: [(*resolve(images, str(key), str(name)), int(label)) for key, label, name in rows[split]]
            for split in SPLITS
        }
    named = sorted({(label, name) for split in SPLITS for _, name, label in resolved[split]})
    position = {label: index for index, (label, _) in enumerate(named)}
    splits = {split: [(key, position[label]) for key, _, label in resolved[split]] for split in SPLITS}
    names = tuple(name for _, name in named)
    if not len(named) == len(position) == len(set(names)):
        raise InputError(f"{path}: its labels and class names do not pair up one to one")
    published = (
        _digest(json.dumps(rows, sort_keys=True).encode()) in _PUBLISHED_ROWS
        or _digest(path.read_bytes()) in _PUBLISHED_BYTES
    )
    return Catalog(images, names, splits, "CoOp", scheme="coop" if published else "coop-unverified")


def apply_split(split: Catalog, copy: Catalog, source: str) -> Catalog:
    """Find the images of a split from `source`, by name and class, in a copy that keeps them elsewhere.

    A copy may lack the whole of `train` or of `val`, but no part of a split.
    """
    held = copy.samples(*copy.splits)
    keys: dict[tuple[str, str], list[str]] = {}
    for key, identity, label in zip(held.keys, held.identities, held.labels, strict=True):
        keys.setdefault((identity, copy.classes[label] if label >= 0 else ""), []).append(key)
    wanted = {name: split.samples(name) for name in split.splits}
    # Cars numbers its training and its test images from 1, so there the top folder is part of the name.
    reused = set(wanted["test"].identities).intersection(split.samples(*wanted.keys() - {"test"}).identities)
    splits = {}
    for name, samples in wanted.items():
        matches = []
        for identity, label in zip(samples.identities, samples.labels, strict=True):
            found = keys.get((identity, split.classes[label])) or keys.get((identity, ""), [])
            if len(found) > 1 or identity in reused:
                found = [key for key in found if ("test" in key.split("/")[0].lower()) == (name == "test")]
            matches.append(found)
        if name != "test" and matches and not any(matches):
            continue
        for listed, label, found in zip(samples.keys, samples.labels, matches, strict=True):
            if len(found) != 1:
                raise InputError(
                    f"{source} has {listed} in the class {split.classes[label]!r}, but {copy.folder} has "
                    f"{len(found) or 'no'} such images"
                )
        splits[name] = [(key, label) for (key,), label in zip(matches, samples.labels.tolist(), strict=True)]
    return replace(copy, classes=split.classes, splits=splits, relabel=None, scheme=split.scheme)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
