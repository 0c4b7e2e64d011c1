"""Real processes that prepare one dataset together."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch

from blindside.datamodules import ImageDataModule, contents
from blindside.datamodules.layouts import parquet

WORLD = 3


def noting(monkeypatch, module, name, log, seconds=0.0):
    """Have a function add a line to `log` at each call, in whichever process."""
    function = getattr(module, name)

    def noted(file, *others, **options):
        with log.open("a") as stream:
            print(Path(file).name, *others[:1], file=stream)
        time.sleep(seconds)
        return function(file, *others, **options)

    monkeypatch.setattr(module, name, noted)
    log.touch()
    return lambda: sorted(log.read_text().splitlines())


def on_ranks(function, root, meeting):
    with ProcessPoolExecutor(WORLD, multiprocessing.get_context("fork")) as pool:
        ranks = [pool.submit(as_rank, function, root, meeting, rank) for rank in range(WORLD)]
        return [rank.result(timeout=120) for rank in ranks]


def as_rank(function, root, meeting, rank):
    images = ImageDataModule("folder", root, image_size=8).select("all")
    torch.distributed.init_process_group("gloo", meeting.as_uri(), rank=rank, world_size=WORLD)
    torch.distributed.barrier()
    return function(images, rank)


def inspect(images, rank):
    return images.inspect(rank, WORLD) or images.content_hash


def look(images, rank):
    return [images.picture(index).tobytes() for index in range(len(images))]


def test_each_row_group_is_unpacked_once(tree, tmp_path, monkeypatch):
    tree.parquet("test-0-of-1.parquet", [(f"{row}.jpg", row % 2) for row in range(6)], ["ant", "bee"])
    unpacked = noting(monkeypatch, parquet, "_unpack_group", tmp_path / "log", seconds=0.3)
    first, *others = on_ranks(look, tree.root, tmp_path / "meeting")
    assert others == [first] * (WORLD - 1)
    assert len(set(first)) == 6
    assert unpacked() == [f"test-0-of-1.parquet {group}" for group in range(3)]


@pytest.mark.parametrize("each", [1, 4])
def test_ranks_share_the_files_and_keep_all_that_they_learn(each, tree, tmp_path, monkeypatch):
    tree.classes(cat=each, dog=each)
    monkeypatch.setattr(contents, "SETTLED_SECONDS", 0)
    checked, read = (
        noting(monkeypatch, contents, name, tmp_path / name) for name in ("check_image", "_read")
    )
    hashes = on_ranks(inspect, tree.root, tmp_path / "meeting")
    alone = tree.open().select("all")
    assert alone.inspect() == []
    assert hashes == [alone.content_hash] * WORLD
    assert checked() == read() == sorted(Path(key).name for key in alone.keys)


def test_every_rank_hears_of_a_fault(tree, tmp_path):
    tree.classes(cat=4, dog=4)
    tree.text("dog/dog3.png", "")
    for (fault,) in on_ranks(inspect, tree.root, tmp_path / "meeting"):
        assert "dog3.png: the file is empty" in fault
