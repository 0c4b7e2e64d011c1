"""Which of a folder's tables hold its labels, and whether they outrank its class folders."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from blindside.core.classes import name_key
from blindside.core.reading import read_text, reading
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.images import SUFFIXES, entries, walk
from blindside.datamodules.layouts.class_folders import filled_folders, loose_images, read_class_folders
from blindside.datamodules.layouts.image_index import ImageIndex
from blindside.datamodules.layouts.labels_table import ROBOFLOW, LabelsTable, TableOptions, read_labels
from blindside.datamodules.naming import class_numbers
from blindside.datamodules.tables import OTHER_TABLES, SPREADSHEETS, TABLES, find_column, letters, read_table
from blindside.errors import InputError

NO_TABLE = "none"


def tables_in(folder: Path) -> list[Path]:
    paths = (folder / entry.name for entry in entries(folder) if entry.name.lower().endswith(TABLES))
    return list(filter(may_hold_labels, paths))


def may_hold_labels(path: Path) -> bool:
    """Not Kaggle's dummy entry, nor the file that we print to, which the shell has made in advance."""
    with suppress(OSError, AttributeError):
        if _is_submission(path) or not (path.stat().st_size or _has_usual_name(path)):
            return False
        return not os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return True


def read_tables(root: Path, home: Path, options: TableOptions) -> tuple[Catalog, dict[str, int]] | None:
    """What `read_labels` gives, or None if no table has the labels. The images are in `home`, in `root`."""
    top = tables_in(home)
    named = _given(root, options.table) if options.table else [p for p in top if p.stem.lower() == "labels"]
    if not (paths := named or _candidates(root, top)):
        return None
    images = ImageIndex(home if all(path.is_relative_to(home) for path in paths) else root)
    if named:
        return _read([LabelsTable(path, options, images) for path in paths], home, options)
    has_folders = not options.label_column and _has_class_folders(home, top)
    if has_folders:  # a file about something else need not even be readable
        paths = [path for path in paths if _has_usual_name(path) or _mentions_images(path, images)]
    try:
        readable = [path for path in paths if path.suffix.lower() in TABLES]
        tables = [LabelsTable(path, options, images) for path in readable or paths]
        if has_folders:
            if (table := next(filter(_differs_from_folders, tables), None)) is None:
                return None
            if table.is_guess or not _has_usual_name(table.path):
                raise InputError(f"{table.path} and the folders give different classes; set `data.table`")
        return _read(
            [table for table in tables if table.naming or table.cells.empty] or tables, home, options
        )
    except InputError as error:
        raise InputError(f"{error.message} (`data.table {NO_TABLE}` ignores all tables)") from error


def _read(tables: list[LabelsTable], home: Path, options: TableOptions) -> tuple[Catalog, dict[str, int]]:
    for one, other in combinations(() if options.table else tables, 2):
        if one.path.parent == other.path.parent and len({one.split, other.split} - {None}) < 2:
            raise InputError(f"{one.path} and {other.path.name} could both hold the labels; set `data.table`")
    submissions = filter(_is_submission, map(Path, entries(home)))
    test_count = next((len(read_table(path)) for path in submissions), 0)
    labels = min(tables, key=lambda table: table.split == "test").labels
    for table in list(tables):  # a competition's `test.csv` has all of the columns but the labels
        if table.split == "test" and labels and not find_column(table.path, table.cells, labels):
            tables.remove(table)
            test_count = len(table.cells)
    return read_labels(tables, test_count)


def _given(root: Path, table: str) -> list[Path]:
    for path in (root / table, Path(table).expanduser()):
        if path.is_file():
            folder, real = path.parent.resolve(), root.resolve()
            return [root / folder.relative_to(real) / path.name if folder.is_relative_to(real) else path]
    matches = sorted(root / name for name in glob.glob(table, root_dir=root))  # noqa: PTH207
    if paths := list(filter(may_hold_labels, matches)):
        return paths
    raise InputError(f"`data.table {table}` is not a file in {root} or in the working folder")


def _candidates(root: Path, top: list[Path]) -> list[Path]:
    """Tables of any name at the top, and of a usual name anywhere."""
    usual = [root / path for path in walk(root, TABLES + OTHER_TABLES) if _has_usual_name(root / path)]
    return [path for path in dict.fromkeys(top + usual) if may_hold_labels(path) and not _lists_classes(path)]


def _lists_classes(path: Path) -> bool:
    """As a `labels.txt` or `labels.json` usually does."""
    text = None if path.suffix.lower() in TABLES + SPREADSHEETS else read_text(path).lower()
    return text is not None and not any(suffix in text for suffix in SUFFIXES)


def _mentions_images(path: Path, images: ImageIndex) -> bool:
    with reading(path, "a table"), path.open("rb") as stream:
        start = os.fsdecode(stream.read(65_536).replace(b"\0", b""))
    return any(images.find(word.strip(), "", None) for word in re.split(r'[,;|"\t\n]', start))


def _has_class_folders(home: Path, top: list[Path]) -> bool:
    with suppress(InputError):  # a table can label a tree that is no set of class folders
        several = len(filled_folders(home)) > 1 and not loose_images(home)
        return (several or not top) and read_class_folders(home) is not None
    return False


def _differs_from_folders(table: LabelsTable) -> bool:
    if not table.naming:
        return table.cells.empty and _has_usual_name(table.path)
    by_name = dict(table.cells.items())
    files = by_name[table.image if table.image in table.naming else table.naming[0]]
    if table.is_guess and len(table.labels) < 2:  # captions and links do not repeat, and labels do
        others = [by_name[name] for name in table.others if name != files.name]
        columns = [column for column in others if 1 < column.nunique() < len(column)]
    else:
        columns = [[name for _, _, name, _, _ in table.rows()]]
    return bool(columns) and not any(_repeats_folders(table, files, column) for column in columns)


def _repeats_folders(table: LabelsTable, files: Iterable[str], labels: Iterable[str]) -> bool:
    """Whether the labels are the names of the images' folders, or number those in their order."""
    pairs = set()
    for file, label in zip(files, labels, strict=True):
        if found := table.find(f"{label}/{file}") or table.find(file):
            pairs.add((Path(found[0]).parent.name, label))
    numbers = class_numbers([label for _, label in sorted(pairs)])
    if numbers and len(dict(pairs)) == len(pairs) and numbers == sorted(set(numbers)):
        return True
    return all(name_key(folder) == name_key(label) for folder, label in pairs)


def _has_usual_name(path: Path) -> bool:
    usual = r"(train|val|valid|validation|test)?(labels|metadata)?"
    return path.name == ROBOFLOW or re.fullmatch(usual, letters(path.stem)) is not None


def _is_submission(path: Path) -> bool:
    return "submission" in path.name.lower() and path.suffix.lower() in TABLES
