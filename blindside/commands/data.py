"""Say what a dataset's folder holds, or list its samples."""

from __future__ import annotations

import argparse
import io
import sys
from typing import TYPE_CHECKING

from blindside.core.files import write_csv
from blindside.errors import InputError

if TYPE_CHECKING:
    from blindside.datamodules import ImageDataModule, Selection

OPTIONS = ("fraction", "split_scheme", "split_seed", "download", "table", "image_column", "label_column")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a dataset, such as flowers102 or folder")
    parser.add_argument("--root", required=True, metavar="DIR", help="the dataset's folder or its parent")
    parser.add_argument("--split", choices=("train", "val", "test", "all"), help="only this split")
    parser.add_argument("--list", action="store_true", help="print the samples as CSV: path,label,class")
    parser.add_argument(
        "--split_scheme",
        choices=("auto", "coop", "official"),
        default="auto",
        help="use CoOp's split file if it is there (auto), insist on it, or ignore it",
    )
    parser.add_argument(
        "--split_seed", type=int, default=0, help="decides the seeded splits and the fraction"
    )
    parser.add_argument("--fraction", type=float, default=1.0, help="keep this share of each class")
    parser.add_argument("--download", action="store_true", help="fetch the dataset if it is not there")
    add_table_arguments(parser)


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a table of labels, where the folder leaves a doubt").add_argument
    add("--table", metavar="FILE", help="the table, a pattern for several, or `none` to ignore all tables")
    add("--image_column", "--image-column", metavar="HEADING", help="its column of images")
    add("--label_column", "--label-column", metavar="HEADING", help="its column of classes")


def run(args: argparse.Namespace) -> None:
    from blindside.datamodules import ImageDataModule

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a file's name need not be valid text
    options = {name: getattr(args, name) for name in OPTIONS}
    try:
        data = ImageDataModule(args.name, args.root, **options)
        if args.list:
            _list(data, args.split or "all")
        else:
            _describe(data, args.split)
    except InputError as error:  # this command's options have no section
        message = error.for_command_line().replace("--data.download true", "--download")
        raise InputError(message.replace("--data.", "--")) from error


def _list(data: ImageDataModule, split: str) -> None:
    selection = data.select(split, fraction=data.fraction)
    folder = selection.folder.absolute()
    rows = (
        (folder / key, label, data.classes[label]) if label >= 0 else (folder / key, None, None)
        for key, label in zip(selection.keys, selection.labels.tolist(), strict=True)
    )
    write_csv(sys.stdout, ("path", "label", "class"), rows)


def _describe(data: ImageDataModule, only: str | None) -> None:
    from blindside.datamodules.selection import DECODE_LIMIT

    names = ", ".join(data.classes[:3]) + (", ..." if len(data.classes) > 3 else "")
    print(f"folder   {data.catalog.folder}")
    print(f"layout   {data.catalog.layout}")
    print(f"classes  {len(data.classes)}: {names}" if data.classes else "classes  none (unlabelled)")
    faults: dict[str, list[str]] = {}
    for split in [only] if only else ["train", "val", "test"]:
        if not only and split == "train" and not data.catalog.splits.keys() & {"train", "all"}:
            print("train    not in this copy")
            continue
        selection = data.select(split, fraction=data.fraction)
        notes = [f"{len(selection):,} images", f"fingerprint {selection.fingerprint}"]
        if data.classes and (unlabelled := int((selection.labels < 0).sum())):
            notes.append(f"{unlabelled:,} without labels")
        if len(selection) > DECODE_LIMIT:
            notes.append("checking headers only")
        print(f"{split:8} {selection.name}: {', '.join(notes)}", flush=True)
        if selection.name not in faults:
            faults[selection.name] = selection.faults()
    if found := [fault for lines in faults.values() for fault in lines]:
        print(*found, sep="\n")
        raise InputError(f"{len(found):,} of the files cannot be used; the first: {found[0]}")
    print("No file is missing or unreadable.")
    if data.classes:
        _name_copies(data.select(only or "all"))  # they may lie in different splits


def _name_copies(images: Selection) -> None:
    from blindside.datamodules.selection import DECODE_LIMIT

    if len(images) > DECODE_LIMIT:
        print(f"Reading {len(images):,} files to find copies, unless cached. Ctrl-C skips this.", flush=True)
    conflicts = images.conflicts()
    for positions in conflicts:
        print(f"One picture has different labels: {images.name_copies(positions, len(positions))}")
    if conflicts:
        count = sum(map(len, conflicts))
        print(f"Runs use these {count:,} of the {len(images):,} images as they are: remove or relabel them.")
