import io
import json
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from blindside.datamodules import ImageDataModule


class Tree:
    """Builds a dataset's folder and opens it."""

    def __init__(self, root: Path):
        self.root = root

    def path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @staticmethod
    def noise(seed: str) -> bytes:
        pixels = np.random.default_rng(zlib.crc32(seed.encode())).integers(
            256, size=(12, 16, 3), dtype=np.uint8
        )
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG")
        return encoded.getvalue()

    def images(self, *names):
        """Files of one name have the same content, whichever folder they are in."""
        for name in names:
            self.path(name).write_bytes(self.noise(Path(name).name))

    def classes(self, **counts):
        self.images(
            *(f"{name}/{name}{index}.png" for name, count in counts.items() for index in range(count))
        )

    def text(self, name, text):
        self.path(name).write_bytes(text.encode())

    def coop(self, name, **splits):
        self.text(name, json.dumps({"train": [], "val": [], "test": [], **splits}))

    def parquet(self, name, rows, classes, *, named=True):
        images = [{"bytes": self.noise(file), "path": file if named else None} for file, _ in rows]
        features = {"image": {"_type": "Image"}, "label": {"names": list(classes), "_type": "ClassLabel"}}
        schema = pa.schema(
            {"image": pa.struct({"bytes": pa.binary(), "path": pa.string()}), "label": pa.int64()},
            metadata={"huggingface": json.dumps({"info": {"features": features}})},
        )
        table = pa.table({"image": images, "label": [label for _, label in rows]}, schema)
        pq.write_table(table, self.path(name), row_group_size=2)

    def open(self, dataset="folder", root="", **options):
        return ImageDataModule(dataset, str(self.root / root), **{"image_size": 8, "workers": 0, **options})

    def labels(self, dataset="folder", root="", split="all", **options):
        """Each image's label and class, under its file's stem."""
        data = self.open(dataset, root, **options)
        selection = data.select(split)
        pairs = zip(selection.keys, selection.labels.tolist(), strict=True)
        return {Path(key).stem: (label, data.classes[label]) for key, label in pairs}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDSIDE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    return Tree(tmp_path / "my data [été]")
