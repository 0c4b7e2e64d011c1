"""A datamodule for each packaged dataset. docs/datasets.md lists every layout that each one reads."""

import os
from typing import Any, ClassVar

from blindside.datamodules.module import ImageDataModule


class NamedDataModule(ImageDataModule):
    """An `ImageDataModule` whose class settles the dataset.

    Args:
        root: The dataset's folder or its parent.
        **options: Those of `ImageDataModule`, such as `image_size`, `batch_size` and `test_split`.
    """

    DATASET: ClassVar[str]

    def __init__(self, root: str | os.PathLike[str], **options: Any) -> None:
        super().__init__(self.DATASET, os.fspath(root), **options)


class Flowers102DataModule(NamedDataModule):
    """Oxford Flowers102 (Nilsback and Zisserman, 2008): 102 kinds of flower.

    `root` holds `jpg/`, `imagelabels.mat` and `setid.mat`, class folders or parquet. CoOp's split is used
    where its file is present, and otherwise the official one. `download=True` fetches it.
    """

    DATASET = "flowers102"


class PetsDataModule(NamedDataModule):
    """Oxford-IIIT Pet (Parkhi et al., 2012): 37 breeds of cat and dog.

    `root` holds `images/` and `annotations/`, class folders or parquet. CoOp's split is used where its file
    is present, and otherwise the official one. `download=True` fetches it.
    """

    DATASET = "pets"


class CarsDataModule(NamedDataModule):
    """Stanford Cars (Krause et al., 2013): 196 models of car.

    `root` holds `cars_train/`, `cars_test/`, `devkit/` and the test labels, class folders or parquet. CoOp's
    split is used where its file is present, and otherwise the official one.
    """

    DATASET = "cars"


class Food101DataModule(NamedDataModule):
    """Food-101 (Bossard et al., 2014): 101 dishes.

    `root` holds `images/` and `meta/`, class folders or parquet. CoOp's split is used where its file is
    present, and otherwise the official one. `download=True` fetches it.
    """

    DATASET = "food101"


class SUN397DataModule(NamedDataModule):
    """SUN397 (Xiao et al., 2010): 397 kinds of scene.

    `root` holds `SUN397/a/abbey/` and so on, class folders or parquet. CoOp's split is used where its file is
    present, and otherwise the first official partition or a seeded one.
    """

    DATASET = "sun397"


class EuroSATDataModule(NamedDataModule):
    """EuroSAT's RGB edition (Helber et al., 2019): 10 kinds of land cover.

    `root` holds `2750/` or `EuroSAT_RGB/`, class folders or parquet. CoOp's split is used where its file is
    present, and otherwise a seeded one. `download=True` fetches it.
    """

    DATASET = "eurosat"


class UCF101DataModule(NamedDataModule):
    """UCF101 (Soomro et al., 2012): the middle frames of videos of 101 actions.

    `root` holds `UCF-101-midframes/`, or the videos in `UCF-101/`, which need the `video` extra. CoOp's split
    is used where its file is present, and otherwise the first official one or a seeded one.
    """

    DATASET = "ucf101"


class ImageNetDataModule(NamedDataModule):
    """ImageNet-1k (Russakovsky et al., 2015): 1,000 classes, in the order of pretrained models.

    `root` holds `train/` and `val/` with a folder for each WordNet id, a flat `val/` with its labels, or
    parquet. The validation set is also the test set.
    """

    DATASET = "imagenet"


class NIPS2017DataModule(NamedDataModule):
    """ImageNet-NeurIPS: the 1,000 images of the NIPS 2017 adversarial competition, with ImageNet's labels.

    `root` holds `images/` and `images.csv`. Every split is the whole set.
    """

    DATASET = "nips2017"


class COCODataModule(NamedDataModule):
    """MS-COCO (Lin et al., 2014) as unlabelled images, to train generators on.

    `root` holds `train2017/` and `val2017/`, the 2014 folders, one flat folder or parquet.
    """

    DATASET = "coco"


class ComicsDataModule(NamedDataModule):
    """Comic Books Images (Bircanoglu) as unlabelled images, to train generators on.

    `root` holds `train/` and `test/`, with images at any depth.
    """

    DATASET = "comics"


class FolderDataModule(NamedDataModule):
    """Your own images: in a folder for each class, listed in a `labels.csv`, or unlabelled.

    `root` may be divided into `train/`, `val/` and `test/`. If it is not, each class is cut 50 / 20 / 30.
    """

    DATASET = "folder"
