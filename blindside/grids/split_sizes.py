"""How many images a split has, without torch: counted where that is quick, and otherwise as published."""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from blindside.core.reading import read_json
from blindside.errors import InputError

SPLITS = ("train", "val", "test")
MOST_COUNTED = 60_000  # files in a split of a known dataset; a larger one is taken to be complete
IMAGE = re.compile(r"[^.].*\.(jpe?g|png|gif|bmp|tiff?|webp|p[pgb]m|avif)", re.IGNORECASE)

# A pattern for each dataset's folder name, and the sizes of its own splits.
OFFICIAL: dict[str, tuple[str, dict[str, int]]] = {
    "flowers102": ("flower", {"train": 1_020, "val": 1_020, "test": 6_149}),
    "pets": ("pets|iiit", {"train": 3_680, "test": 3_669}),
    "cars": ("cars|stanford.?car", {"train": 8_144, "test": 8_041}),
    "food101": ("food.?(101|41)", {"train": 75_750, "test": 25_250}),
    "sun397": ("sun.?397", {"train": 19_850, "test": 19_850}),
    "eurosat": ("eurosat", {"all": 27_000}),
    "ucf101": ("ucf", {"train": 9_537, "test": 3_783}),
    "imagenet": ("imagenet(?!.*ips)|ilsvrc", {"train": 1_281_167, "val": 50_000}),
    "nips2017": ("n(eur)?ips", {"all": 1_000}),
    "coco": ("coco", {"train": 118_287, "val": 5_000}),
    "comics": ("comic", {}),
}
COOP = {
    "flowers102": (4_093, 1_633, 2_463),
    "pets": (2_944, 736, 3_669),
    "cars": (6_509, 1_635, 8_041),
    "food101": (50_500, 20_200, 30_300),
    "sun397": (15_880, 3_970, 19_850),
    "eurosat": (13_500, 5_400, 8_100),
    "ucf101": (7_639, 1_898, 3_783),
}


@cache
def split_sizes(dataset: str, root: Path, scheme: str) -> tuple[dict[str, int], str]:
    """The images in `train`, `val`, `test` and `all`, and where the figures are from. Empty if unknown."""
    try:
        given, source = _given(dataset, root, scheme)
    except (InputError, OSError, KeyError, TypeError):  # the run itself says what is wrong with the files
        given = {}
    if not (total := sum(given.values())):
        return {}, "unknown"
    if dataset == "nips2017":
        return dict.fromkeys((*SPLITS, "all"), total), source
    # The splits that a copy lacks are cut as in blindside.datamodules.splitting.
    if given.keys() in ({"all"}, {"train"}):
        given = {"train": round(0.5 * total), "val": round(0.2 * total), "test": round(0.3 * total)}
    elif given.keys() == {"train", "test"}:
        given = given | {"train": round(0.8 * given["train"]), "val": round(0.2 * given["train"])}
    return {"train": 0, "val": 0, "test": given.get("val", 0), **given, "all": total}, source


def _given(dataset: str, root: Path, scheme: str) -> tuple[dict[str, int], str]:
    if dataset == "folder":
        has_table = any(path.suffix in (".csv", ".tsv", ".jsonl", ".parquet") for path in root.iterdir())
        return {} if has_table else _count_splits(root, None) or {"all": _count(root, None)}, "counted"
    if dataset not in OFFICIAL:
        return {}, "unknown"
    word, published = OFFICIAL[dataset]
    named = [path for path in sorted(root.iterdir()) if path.is_dir() and re.search(word, path.name.lower())]
    home = named[0] if named else root
    prefers_coop = dataset in COOP and scheme != "official"
    if prefers_coop:
        for file in (*home.glob("split_zhou_*.json"), *root.glob("split_zhou_*.json")):
            if re.search(word, file.name.lower()):
                content = read_json(file)
                return {split: len(content[split]) for split in SPLITS}, "counted"
    if dataset == "nips2017" and (table := home / "images.csv").is_file():
        return {"all": len(table.read_bytes().strip().splitlines()) - 1}, "counted"
    counted = _count_splits(home, MOST_COUNTED if published else None)
    if counted and MOST_COUNTED not in counted.values():
        return counted, "counted"
    if prefers_coop and not counted and not re.search(word, home.name.lower()):  # absent: take the paper's
        return dict(zip(SPLITS, COOP[dataset], strict=True)), "CoOp's, as published"
    return published, "as published"


def _count_splits(home: Path, most: int | None) -> dict[str, int]:
    """The images in folders such as `train` and `valid`, up to `most` in each."""
    folders = {
        match[1]: path
        for path in sorted(home.iterdir())
        if (match := re.fullmatch(r"(train|val|test)(ing|id|idation|2017)?", path.name.lower()))
    }
    return {split: count for split, path in folders.items() if (count := _count(path, most))}


def _count(folder: Path, most: int | None) -> int:
    return sum(1 for _ in islice(_images(folder), most))


def _images(folder: Path) -> Iterator[str]:
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a loop of links
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from filter(IMAGE.fullmatch, files)
