import argparse
import csv
import io
import os
import re
import shutil
import sys
from contextlib import redirect_stdout

import pytest
from PIL import Image

from blindside.commands import data
from blindside.errors import InputError


def run(root, *options, name="folder"):
    data.add_arguments(parser := argparse.ArgumentParser())
    data.run(parser.parse_args([name, "--root", str(root), *options]))


@pytest.fixture
def root(tmp_path):
    for name in ("cat", "dog, small"):
        (tmp_path / name).mkdir()
        for index in range(10):
            Image.new("RGB", (4, 4), (index, len(name), 0)).save(tmp_path / name / f"{index}.png")
    return tmp_path


def test_it_describes_each_split(root, capsys):
    run(root)
    printed = capsys.readouterr().out
    assert "layout   class folders\nclasses  2: cat, dog, small\n" in printed
    splits = re.findall(r"folder/seed0/(\w+): (\d+) images, fingerprint [0-9a-f]{12}", printed)
    assert splits == [("train", "10"), ("val", "4"), ("test", "6")]


def test_it_names_every_bad_file_and_fails(root, capsys):
    (root / "cat/1.png").write_text("version https://git-lfs.github.com/spec/v1")
    (root / "cat/gone.png").symlink_to(root / "nowhere")
    with pytest.raises(InputError, match="2 of the files"):
        run(root)
    printed = capsys.readouterr().out
    assert "1.png: it is a Git LFS pointer" in printed
    assert "gone.png: the file is missing" in printed


def test_the_list_is_csv_that_reads_back_as_labels(root, capsys):
    run(root, "--list")
    listed = capsys.readouterr().out
    rows = list(csv.reader(io.StringIO(listed)))
    assert (len(rows), rows[0]) == (21, ["path", "label", "class"])
    assert rows[-1] == [str(root / "dog, small/9.png"), "1", "dog, small"]
    (root / "labels.csv").write_text(listed)
    run(root, "--list")
    assert capsys.readouterr().out == listed


@pytest.mark.parametrize(
    "folders",
    [("train/cat", "train/dog", "test/dog"), ("n01443537", "n02077923"), ("-1", "+1"), ("0", "2", "10")],
)
def test_a_list_redirected_into_its_folder_changes_nothing_even_after_a_move(tmp_path, capsys, folders):
    def described(root):
        run(root)
        return capsys.readouterr().out.splitlines()[2:]

    for shade, folder in enumerate(folders):
        (tmp_path / "old" / folder).mkdir(parents=True)
        Image.new("RGB", (4, 4), shade).save(tmp_path / "old" / folder / "1.png")
    before = described(tmp_path / "old")
    with (tmp_path / "old/labels.csv").open("w") as table, redirect_stdout(table):
        run(tmp_path / "old", "--list")
    assert described((tmp_path / "old").rename(tmp_path / "new")) == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_text_is_listed_as_its_bytes(root):
    (root / "cat/0.png").rename(root / "cat" / os.fsdecode(b"caf\xe9.png"))
    with (root / "out").open("w", encoding="utf-8") as out, redirect_stdout(out):
        run(root, "--list")
    assert b"caf\xe9.png,0,cat" in (root / "out").read_bytes()


def test_an_unlabelled_split_lists_empty_cells(root, capsys):
    run(root / "cat", "--list", "--split", "test")
    assert [row[1:] for row in csv.reader(io.StringIO(capsys.readouterr().out))][1:] == [["", ""]] * 3


def test_it_names_copies_with_different_labels(root, capsys):
    shutil.copy(root / "cat/0.png", root / "cat/same label.png")
    shutil.copy(root / "cat/1.png", root / "dog, small/1.png")
    run(root)
    line = "One picture has different labels: cat/1.png (cat), dog, small/1.png (dog, small)"
    assert capsys.readouterr().out.splitlines()[-3:-1] == ["No file is missing or unreadable.", line]
    shutil.copy(root / "cat/1.png", root / "cat/2.png")
    run(root)
    assert re.search(r"cat/2\.png \(cat\)\n.* 3 of the 21 images", capsys.readouterr().out)


def test_its_errors_name_its_own_options(root, capsys):
    rows = [f'"{path.relative_to(root)}",{path.stem < "5"},x' for path in root.glob("*/*.png")]
    (root / "survey.csv").write_text("\n".join(["photo,young,site", *rows]))
    with pytest.raises(InputError, match="set --table"):
        run(root)
    with pytest.raises(InputError, match="'young', 'site'; choose one as --label_column"):
        run(root, "--table", "survey.csv")
    run(root, "--table", "survey.csv", "--image_column", "photo", "--label_column", "young")
    assert "classes  2: False, True" in capsys.readouterr().out
