"""Reading back what an offline W&B run wrote."""

import json
from dataclasses import dataclass
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7


@dataclass
class Launch:
    folder: Path
    records: list

    def of(self, kind):
        return [getattr(record, kind) for record in self.records if record.HasField(kind)]

    @property
    def run(self):
        return self.of("run")[0]

    @property
    def config(self):
        return {
            item.key: json.loads(item.value_json)
            for one in self.of("config")
            for item in one.update
            if item.key
        }

    def history(self, key):
        items = [item for row in self.of("history") for item in row.item]
        return [
            json.loads(item.value_json)
            for item in items
            if "|".join([item.key, *item.nested_key]).strip("|") == key
        ]

    def file(self, key):
        return self.folder / "files" / self.history(f"{key}|path")[-1]

    def table(self, key):
        table = json.loads(self.file(key).read_text())
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]

    def artefact(self, kind):
        (artefact,) = (one for one in self.of("artifact") if one.type == kind)
        return {entry.path: Path(entry.local_path) for entry in artefact.manifest.contents}


def launches(run_dir):
    files = sorted(run_dir.glob("wandb/offline-run-*/*.wandb"))
    return [Launch(file.parent, list(_records(file.read_bytes()))) for file in files]


def _records(log):
    """LevelDB's log format: fragments with a checksum, a length and a kind, which never cross a block."""
    position, data = HEADER, b""
    while position + HEADER <= len(log):
        length, kind = int.from_bytes(log[position + 4 : position + 6], "little"), log[position + 6]
        data += log[position + HEADER : position + HEADER + length]
        position += HEADER + length
        position += -position % BLOCK if -position % BLOCK < HEADER else 0
        if kind in (1, 4):  # whole, or the last fragment
            yield Record.FromString(data)
            data = b""
