"""Datasets: from a folder on disk to batches of images in [0, 1]."""

from blindside.datamodules.batches import Batch
from blindside.datamodules.module import ImageDataModule
from blindside.datamodules.named import (
    CarsDataModule,
    COCODataModule,
    ComicsDataModule,
    EuroSATDataModule,
    Flowers102DataModule,
    FolderDataModule,
    Food101DataModule,
    ImageNetDataModule,
    NIPS2017DataModule,
    PetsDataModule,
    SUN397DataModule,
    UCF101DataModule,
)
from blindside.datamodules.selection import Selection
from blindside.datamodules.stage_data import StageData

__all__ = [
    "Batch",
    "COCODataModule",
    "CarsDataModule",
    "ComicsDataModule",
    "EuroSATDataModule",
    "Flowers102DataModule",
    "FolderDataModule",
    "Food101DataModule",
    "ImageDataModule",
    "ImageNetDataModule",
    "NIPS2017DataModule",
    "PetsDataModule",
    "SUN397DataModule",
    "Selection",
    "StageData",
    "UCF101DataModule",
]
