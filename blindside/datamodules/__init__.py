"""Datasets: from a folder on disk to batches of images in [0, 1]."""

from blindside.datamodules.loading import Batch
from blindside.datamodules.module import ImageDataModule
from blindside.datamodules.selection import Selection

__all__ = ["Batch", "ImageDataModule", "Selection"]
