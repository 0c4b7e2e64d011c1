"""ImageNet-NeurIPS: the 1,000 development images of the NIPS 2017 adversarial competition."""

from pathlib import Path

from blindside.core.classes import imagenet_classes
from blindside.datamodules.catalog import Catalog
from blindside.datamodules.datasets.source import Source
from blindside.datamodules.layouts.dataset_folder import DatasetFolder
from blindside.datamodules.tables import read_columns, whole_number
from blindside.errors import InputError


def read(root: Path) -> Catalog | None:
    dataset = DatasetFolder(root, r"(imagenet)?(nips|neurips)(2017|17)?(adversarial.*|dev.*)?|dataset")
    # The competition counts classes from 1, and TransferAttack's labels.csv from 0.
    if table := dataset.find("images.csv", "dev_dataset.csv"):
        rows, first = read_columns(table, "ImageId", "TrueLabel", optional="TargetClass"), 1
    elif table := dataset.find("labels.csv"):
        rows, first = read_columns(table, "filename", "label", optional="targeted_label"), 0
    else:
        return None
    labels: dict[str, int] = {}
    targets: dict[str, int] = {}
    for place, name, label, target in rows:
        key = f"{name}.png" if first else name
        if key in labels:
            raise InputError(f"{place}: {name} is listed twice")
        labels[key] = _class_index(label, first, place)
        if target:
            targets[key] = _class_index(target, first, place)
    samples = {"all": list(labels.items())}
    return Catalog(
        dataset.need("images"), imagenet_classes(), samples, table.name, undivided=True, targets=targets
    )


def _class_index(text: str, first: int, place: str) -> int:
    number = whole_number(text)
    if number is None or not first <= number < first + 1000:
        raise InputError(f"{place}: the label {text!r} is not a whole number from {first} to {first + 999}")
    return number - first


SOURCE = Source(
    "nips2017",
    read,
    tree="nips2017/{images/0c7ac4a8c9dfa802.png, images.csv}",
    origin="Kaggle, google-brain/nips-2017-adversarial-learning-development-set",
    framing="cgnc",
)
