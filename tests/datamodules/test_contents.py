"""Images are identified by their bytes, and each file is read once."""

import hashlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from blindside.datamodules import contents, file_cache, selection, threads
from blindside.errors import InputError


@pytest.fixture
def reads(tree, monkeypatch):
    """The names of the files that were read, in a dataset of eight images that count as settled."""
    tree.classes(cat=4, dog=4)
    names, read = [], contents._read
    monkeypatch.setattr(contents, "SETTLED_SECONDS", 0)
    monkeypatch.setattr(contents, "BLOCK", 3)
    monkeypatch.setattr(file_cache, "BLOCK", 3)
    monkeypatch.setattr(contents, "_read", lambda file: names.append(Path(file).name) or read(file))
    return names


def whole(tree, **options):
    return tree.open(**options).select("all")


def test_one_corner_of_a_large_bitmap_changes_the_hash_and_not_the_id(tree):
    picture = Image.new("RGB", (400, 400))
    picture.save(file := tree.path("cat/large.bmp"))
    before, data = whole(tree), file.read_bytes()
    hashed, middle = before.content_hash, (len(data) - 65_536) // 2
    expected = hashlib.sha256(len(data).to_bytes(8) + data[middle : middle + 65_536]).digest()
    picture.putpixel((0, 0), (1, 0, 0))
    picture.save(file)
    assert whole(tree).content_hash != hashed
    assert whole(tree).image_ids.tolist() == before.image_ids.tolist() == [int.from_bytes(expected[:8])]


def test_the_hash_follows_order_and_labels_and_not_the_root(tree, reads, tmp_path):
    hashes = [whole(tree).content_hash]
    shutil.copytree(tree.root, tmp_path / "moved")
    assert whole(tree, root=tmp_path / "moved").content_hash == hashes[0]
    tree.path("cat/cat0.png").write_bytes(tree.noise("cat1.png"))
    tree.path("cat/cat1.png").write_bytes(tree.noise("cat0.png"))
    hashes.append(whole(tree).content_hash)
    tree.path("cat/cat3.png").rename(tree.path("dog/cat3.png"))
    hashes.append(whole(tree).content_hash)
    assert len(set(hashes)) == 3
    assert len(hashes[0]) == 16


def test_subsets_and_later_runs_read_only_what_is_new_or_changed(tree, reads):
    part = whole(tree).part([5, 0], "two")
    assert (part.name, part.classes, part.labels.tolist()) == ("two", ("cat", "dog"), [1, 0])
    assert part.image_ids.tolist() == whole(tree).image_ids[[5, 0]].tolist()
    before = whole(tree).content_hash
    assert len(reads) == len(set(reads)) == 8
    file = tree.path("dog/dog2.png")
    status = file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_bytes(bytes(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # as `cp -p` and `rsync -t` do
    assert whole(tree).content_hash != before
    assert reads[8:] == ["dog2.png"]


def test_a_file_that_was_just_written_is_not_remembered(tree, reads, monkeypatch):
    monkeypatch.setattr(contents, "SETTLED_SECONDS", 3600)
    assert whole(tree).content_hash == whole(tree).content_hash
    assert len(reads) == 16


def test_readers_that_start_together_read_each_file_once(tree, reads):
    start = threading.Barrier(4)

    def hashed(_):
        selection = whole(tree)
        start.wait()
        return selection.content_hash

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(hashed, range(4)))) == 1
    assert len(reads) == 8


def test_a_damaged_or_unwritable_cache_only_costs_time(tree, reads, tmp_path, monkeypatch):
    expected = whole(tree).content_hash
    (file,) = (tmp_path / "cache").rglob("*.npz")
    data = file.read_bytes()
    flipped = data[:-200] + bytes([data[-200] ^ 1]) + data[-199:]
    for damaged in (b"", data[:100], flipped):
        file.write_bytes(damaged)
        reads.clear()
        assert whole(tree).content_hash == expected
        assert len(reads) == 8
    monkeypatch.setenv("BLINDSIDE_CACHE", str(file))  # not a folder
    assert whole(tree).content_hash == expected


def test_a_missing_file_is_named(tree, reads):
    selection = whole(tree)
    tree.path("dog/dog1.png").unlink()
    with pytest.raises(InputError, match=r"cannot read the image .*dog1\.png"):
        _ = selection.content_hash


@pytest.fixture
def checks(reads, monkeypatch):
    """The names of the files that were opened as images."""
    names, check = [], contents.check_image
    monkeypatch.setattr(
        contents, "check_image", lambda path, decode: names.append(path.name) or check(path, decode=decode)
    )
    return names


def test_a_relaunch_opens_only_what_was_added_changed_or_faulty(tree, reads, checks):
    assert whole(tree).inspect() == whole(tree).inspect() == []
    assert (len(checks), len(reads)) == (8, 8)
    tree.images("dog/new.png")
    assert whole(tree).inspect() == []
    assert checks[8:] == reads[8:] == ["new.png"]
    file = tree.path("dog/dog2.png")
    status = file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_bytes(bytes(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    for _ in range(2):
        (fault,) = whole(tree).inspect()
        assert "dog2.png: it is damaged" in fault
    assert checks[9:] == ["dog2.png"] * 2


def test_a_sound_header_is_not_remembered_as_a_sound_image(tree, reads, monkeypatch):
    file = tree.path("cat/cat1.png")
    file.write_bytes(file.read_bytes()[:100])
    monkeypatch.setattr(selection, "DECODE_LIMIT", 5)
    assert whole(tree).faults() == []
    (fault,) = whole(tree).of_class(0).faults()
    assert "cat1.png" in fault


def test_a_file_that_went_missing_is_a_fault_though_it_passed_before(tree, reads):
    assert whole(tree).inspect() == []
    listed = whole(tree)
    tree.path("dog/dog1.png").unlink()
    (fault,) = listed.inspect()
    assert "dog1.png: the file is missing" in fault


def test_inspecting_leaves_nothing_for_the_hash_to_look_at(tree, reads):
    expected, inspected = whole(tree).content_hash, whole(tree)
    inspected.inspect()
    shutil.rmtree(tree.root)
    assert inspected.content_hash == expected


@pytest.mark.parametrize(("seconds", "in_threads"), [(1e-5, False), (1, True)])
def test_threads_take_over_only_slow_work(seconds, in_threads, monkeypatch):
    monkeypatch.setattr(threads, "time", SimpleNamespace(perf_counter=count(0, seconds).__next__))
    done = threads.threaded(lambda item: (item, threading.get_ident()), range(1000))
    assert [item for item, _ in done] == list(range(1000))
    assert (done[-1][1] != threading.get_ident()) == in_threads
