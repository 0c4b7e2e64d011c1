import json
import random
import shutil

import pandas as pd
import pytest

from blindside import configs
from blindside.commands import grid
from blindside.errors import InputError
from blindside.runs.job import Job

ANIMALS = {"a": (0, "cat"), "b": (1, "dog"), "c": (1, "dog"), "d": (0, "cat")}
ROWS = "a.jpg,cat\nb.jpg,dog\nc.jpg,dog\nd.jpg,cat"


@pytest.fixture
def parts(tree):
    """Two folders that are no classes."""
    tree.images("east/a.jpg", "east/b.jpg", "west/c.jpg", "west/d.jpg")
    return tree


@pytest.fixture
def sorted_photos(tree):
    tree.images("cat/a.jpg", "dog/b.jpg", "dog/c.jpg", "cat/d.jpg")
    return tree


def json_lines(rows):
    return "\n".join(json.dumps({"file_name": file, "label": label}) for file, label in rows)


@pytest.mark.parametrize(
    "name", ["train.csv", "metadata.csv", "annotations/labels.csv", "Labels.TSV", "labels.txt"]
)
def test_a_table_outranks_folders_that_are_no_classes(parts, name):
    parts.text(name, f"file_name,label\n{ROWS}")
    assert parts.labels() == ANIMALS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("survey.csv", f"file,label\n{ROWS}"),
        ("survey.csv", f"photo,kind\n{ROWS}"),
        ("metadata.csv", f"file_name,kind\n{ROWS}"),
        ("labels.json", '{"a.jpg": "cat"}'),
        ("labels.xlsx", "PK"),
        ("train.csv", ""),
        ("train.csv", "id,breed\na,cat\nb,cat\nc,dog\nd,dog"),
        ("notes/truth.csv", f"file,label\n{ROWS}"),
        ("survey.jsonl", json_lines(row.split(",") for row in ROWS.split())),
        ("train.csv", "file,label\n" + ROWS.replace(".jpg", ".jpeg")),
        ("survey.csv", "file,label\nold/east/a.jpg,cat\nold/east/b.jpg,dog"),
        ("survey.csv", "file,site,dx\na.jpg,east,x\nb.jpg,east,y\nc.jpg,west,x\nd.jpg,west,y"),
        ("metadata.csv", "file_name,category\na.jpg,cat\nb.jpg,cat\nc.jpg,dog\nd.jpg,dog"),
    ],
)
def test_a_table_that_may_differ_from_the_folders_is_never_passed_over(parts, name, text):
    parts.text(name, text)
    with pytest.raises(InputError, match=f"{name}.*`table=none`"):
        parts.labels()
    assert parts.open(table="none").classes == ("east", "west")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.csv", "Filename,Label,ClassName\ncat/a.jpg,0,Cat\ndog/b.jpg,1,Dog"),
        ("metadata.csv", "file_name,label\na.jpg,0\nb.jpg,1\nc.jpg,1\nd.jpg,0"),
        ("index.csv", f"photo,kind\n{ROWS}"),
        ("metadata.jsonl", "\n".join(json.dumps({"file_name": f"{n}.jpg", "text": n * 2}) for n in "abcd")),
        ("budget.csv", "item,cost\nlens,5\nstrap,5\nbag,7"),
        ("notes.csv", ""),
        ("metadata.csv", "file_name,ImageWidth,photo_credit\na.jpg,8,Al\nb.jpg,8,Al\nc.jpg,9,Bo\nd.jpg,9,Bo"),
        ("train.csv", "path,height\na.jpg,8\nb.jpg,8\nc.jpg,9\nd.jpg,9"),
        ("index.csv", "photo,latin\na.jpg,felis\nb.jpg,canis\nc.jpg,canis\nd.jpg,felis"),
        ("train.csv", "file,label\nwas_1.jpg,cat\nwas_2.jpg,dog"),
        ("train.csv", "file,label\na.jpg,cat\nx.jpg,dog\ny.jpg,dog\nz.jpg,owl"),
        ("cat/a.csv", "b,1,2\nnot, a, ta, ble"),
        ("log.jsonl", '{"epoch": 1}\n{"cut'),
        ("notes.csv", "to do\nbuy, borrow, or mend a lens"),
        ("labels.json", '["cat", "dog"]'),
        ("labels.txt", "0 cat\n1 dog"),
    ],
)
def test_a_table_that_adds_nothing_leaves_class_folders_as_they_are(sorted_photos, name, text):
    before = sorted_photos.open().scored
    sorted_photos.text(name, text)
    after = sorted_photos.open().scored
    assert (after.name, after.classes, after.fingerprint) == (before.name, before.classes, before.fingerprint)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_in_another_encoding_is_not_passed_over(parts, encoding):
    parts.path("survey.csv").write_text(f"file,catégorie\n{ROWS}", encoding=encoding)
    with pytest.raises(InputError, match="save it as UTF-8"):
        parts.labels()


def test_a_class_folder_may_have_folders_of_its_own(tree):
    tree.images("cat/may/a.jpg", "dog/may/b.jpg", "dog/c.jpg", "cat/june/d.jpg")
    tree.text("index.csv", f"file,label\n{ROWS}")
    assert (tree.labels(), tree.open().catalog.layout) == (ANIMALS, "class folders")


def test_lines_of_a_file_and_a_number_outrank_folders_that_are_no_classes(parts):
    parts.text("labels.txt", "east/a.jpg 0\neast/b.jpg 1\nwest/c.jpg 1\nwest/d.jpg 0\n")
    assert parts.labels() == {name: (label, str(label)) for name, (label, _) in ANIMALS.items()}


@pytest.mark.parametrize("folders", [("", ""), ("photos/", "photos/"), ("photos/cat/", "photos/dog/")])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.jsonl", '{"epoch": 1}'),
        ("credits.jsonl", '{"file": "a.jpg", "author": "Al"}'),
        ("metadata.jsonl", '{"file_name": "a.jpg", "text": "A cat.", "objects": {"area": [3]}}'),
        ("metadata.csv", "file_name,caption\na.jpg,A pet.\nb.jpg,A pet."),
    ],
)
def test_logs_and_captions_change_no_layout(tree, folders, name, text):
    tree.images(f"{folders[0]}a.jpg", f"{folders[1]}b.jpg")
    before = tree.open().select("all")
    tree.text(name, text)
    after = tree.open().select("all")
    assert (after.classes, after.fingerprint) == (before.classes, before.fingerprint)


@pytest.mark.parametrize(
    ("name", "heading", "kinds"),
    [("weather.csv", "sky", 2), ("train.csv", "caption", 2), ("train.csv", "price", 12)],
)
def test_the_only_other_column_is_not_taken_for_classes_without_reason(tree, name, heading, kinds):
    tree.images(*(f"images/p{n}.jpg" for n in range(12)))
    tree.text(name, "\n".join([f"file,{heading}", *(f"p{n}.jpg,v{n % kinds}" for n in range(12))]))
    with pytest.raises(InputError, match="choose one as `label_column`"):
        tree.labels()
    assert len(tree.open(label_column=heading).classes) == kinds


def test_an_id_that_counts_the_rows_is_not_taken_for_the_images(tree):
    tree.images("1.jpg", "2.jpg")
    tree.text("labels.csv", "id,photo,label\n1,1.jpg,dog\n2,2.jpg,cat")
    assert tree.labels()["2"] == (0, "cat")
    tree.text("labels.csv", "id,photo,label\n1,2.jpg,cat\n2,1.jpg,dog")
    with pytest.raises(InputError, match="choose one as `image_column`"):
        tree.labels()
    assert tree.labels(image_column="photo")["2"] == (0, "cat")


@pytest.mark.parametrize("word", ["unknown", "?", "-1"])
def test_a_word_among_numbers_is_a_class_only_if_it_is_listed(tree, word):
    tree.images("a.jpg", "b.jpg", "c.jpg")
    tree.text("labels.csv", f"file,label\na.jpg,2\nb.jpg,10\nc.jpg,{word}")
    with pytest.raises(InputError, match=r"are numbers, but c\.jpg has .*classes\.txt"):
        tree.labels()
    tree.text("classes.txt", f"2\n10\n{word}")
    assert tree.labels() == {"a": (0, "2"), "b": (1, "10"), "c": (2, word)}


def test_a_table_at_the_top_outranks_old_ones_below(tree):
    tree.images(*(f"set/{name}.jpg" for name in "abcd"))
    tree.text("set/Sheet 1.csv", f"file,label\n{ROWS}")
    before = tree.open().scored.fingerprint
    for name in ("set/old/labels.csv", "logs/train.csv"):
        tree.text(name, "file,label\na.jpg,owl")
    assert (tree.labels(), tree.open().scored.fingerprint) == (ANIMALS, before)


@pytest.mark.parametrize("start", ["", "images/", "../images/"])
def test_a_table_may_lie_in_a_folder_beside_the_images(tree, start):
    tree.images(*(f"images/{name}.jpg" for name in "abcd"))
    tree.text("meta/labels.csv", "\n".join(["file,label", *(start + row for row in ROWS.split())]))
    assert tree.labels() == ANIMALS


def test_a_table_that_corrects_a_class_folder_is_used(sorted_photos):
    sorted_photos.text("metadata.csv", "file_name,label\n" + ROWS.replace("d.jpg,cat", "d.jpg,dog"))
    assert sorted_photos.labels()["d"] == (1, "dog")


@pytest.mark.parametrize("header", ["image_id,label", "id,breed", "id_code,grade"])
@pytest.mark.parametrize("table", ["train.csv", "trainLabels.csv"])
def test_kaggles_folders_whose_test_images_reuse_the_names(tree, table, header):
    tree.images(*(f"train_images/{name}.jpg" for name in "abcd"), "test_images/a.jpg")
    tree.text(table, f"{header}\n" + ROWS.replace(".jpg", ""))
    tree.text("sample_submission.csv", f"{header}\na,dog")
    assert tree.labels() == ANIMALS
    assert tree.open().catalog.layout == f"labels in {table}, leaving out 1 test images that have none"
    assert tree.open().scored.keys[0].startswith("train_images/")


def test_kaggles_one_folder_with_a_column_for_each_class(tree):
    tree.images(*(f"images/{name}.jpg" for name in "abxy"))
    tree.text("train.csv", "image_id,rust,healthy\na,1,0\nb,0,1")
    tree.text("test.csv", "image_id,width\nx,16\ny,16")
    assert tree.labels() == {"a": (0, "rust"), "b": (1, "healthy")}
    tree.images("images/forgotten.jpg")
    with pytest.raises(InputError, match="no row for"):
        tree.labels()


def test_only_a_whole_test_folder_may_lack_rows(tree):
    tree.images("train/a.jpg", "train/b.jpg", "test/c.jpg", "test/d.jpg")
    tree.text("labels.csv", "id,breed\na,cat\nb,dog")
    assert tree.labels() == {"a": (0, "cat"), "b": (1, "dog")}
    tree.text("labels.csv", "id,breed\na,cat\nb,dog\nc,dog")
    with pytest.raises(InputError, match=r"no row for test/d\.jpg"):
        tree.labels()


def test_a_table_for_each_split_gives_the_splits_but_a_lone_one_does_not(tree):
    tree.images(*(f"images/{name}.jpg" for name in "abcd"))
    tree.text("test.csv", f"file,label\n{ROWS}")
    assert tree.open().scored.name == "folder/seed0/test"
    tree.text("train.csv", "file,label\na.jpg,cat\nb.jpg,dog\nd.jpg,cat")
    tree.text("test.csv", "file,label\nc.jpg,dog")
    tree.text("label_map.csv", "id,name\n0,cat\n1,dog")
    assert tree.labels(split="test") == {"c": (1, "dog")}


def test_roboflows_export_whatever_its_classes_are_called(tree):
    for split, rows in {"train": "a.jpg, 1, 0, 0\nb.jpg, 0, 1, 0", "valid": "a.jpg, 0, 0, 1"}.items():
        tree.images(*(f"{split}/{row[:5]}" for row in rows.splitlines()))
        tree.text(f"{split}/_classes.csv", f"filename, target, path, set, notes\n{rows}")
    assert tree.labels(split="train") == {"a": (0, "target"), "b": (1, "path")}
    assert tree.labels(split="val") == tree.labels(root="valid") == {"a": (2, "set")}
    tree.text("valid/_classes.csv", "filename, target, path, set\na.jpg, 1, 0, 1")
    with pytest.raises(InputError, match="line 2: exactly one class"):
        tree.labels()


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_hugging_faces_metadata_in_each_split(tree, name):
    for split, rows in {"train": [("a.jpg", 10), ("b.jpg", 2)], "test": [("a.jpg", 2)]}.items():
        tree.images(*(f"data/{split}/{file}" for file, _ in rows))
        as_csv = pd.DataFrame(rows, columns=["file_name", "label"]).to_csv()
        tree.text(f"data/{split}/{name}", json_lines(rows) if name.endswith("l") else as_csv)
    assert tree.labels(split="train") == {"a": (1, "10"), "b": (0, "2")}
    assert tree.labels(split="test") == {"a": (0, "2")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json_lines([("a.jpg", 1), ("b.jpg", None)]), "line 2: b.jpg has no label"),
        (json_lines([("a.jpg", [1, 2]), ("b.jpg", [1])]), "line 1: a.jpg has no label"),
        (json_lines([("a.jpg", 1)]) + "\n\n{", "line 3 as JSON"),
        ('{"file_name": "a.jpg", "kind": "cat"}', "'kind'; choose one as `label_column`"),
        ("[1, 2]", "choose one as `image_column`"),
    ],
)
def test_faulty_json_lines_are_refused(tree, text, message):
    tree.images("a.jpg", "b.jpg")
    tree.text("metadata.jsonl", text)
    with pytest.raises(InputError, match=message):
        tree.labels()


@pytest.mark.parametrize("text", ["", "\n\n", "file,label\n"])
def test_an_empty_table_is_an_error(parts, text):
    parts.text("labels.csv", text)
    for root in ("", "east"):
        with pytest.raises(InputError, match=r"labels\.csv has no rows"):
            parts.labels(root=root)
        parts.text("east/labels.csv", text)


def test_each_doubt_names_the_option_that_settles_it(tree, tmp_path):
    tree.images(*(f"images/{name}.jpg" for name in "abcd"))
    rows = [f"{number},{row},{row[0] < 'c'}" for number, row in enumerate(ROWS.splitlines())]
    for name in ("spring.csv", "autumn.csv"):
        tree.text(name, "\n".join(["id,photo,kind,young", *rows]))
    options = {}
    for option, value in {"table": "spring.csv", "label_column": "Kind", "image_column": "photo"}.items():
        with pytest.raises(InputError, match=f"`{option}`"):
            tree.labels(**options)
        options[option] = value
    assert tree.labels(**options) == ANIMALS
    assert tree.labels(**options | {"table": shutil.move(tree.root / "spring.csv", tmp_path)}) == ANIMALS


def test_a_grid_checks_its_data_with_the_tables_options(parts, tmp_path):
    parts.text("survey.csv", f"photo,kind\n{ROWS}")
    stack = tuple(map(configs.locate, ("attacks/noise", "data/folder")))
    settings = {"data.root": parts.root, "model.victims": ["tests.toys.Tint"]}
    with pytest.raises(InputError, match="set `table`"):
        grid._check([Job("test", stack, settings)], tmp_path)
    for table in ("survey.csv", "*.csv", "none"):
        grid._check([Job("test", stack, settings | {"data.table": table})], tmp_path)


def test_a_pattern_names_several_tables(parts):
    parts.text("east/index.csv", "a.jpg,cat\nb.jpg,dog")
    parts.text("west/index.csv", "c.jpg,dog\nd.jpg,cat")
    assert parts.labels(table="*/index.csv") == ANIMALS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "absent.csv"}, "is not a file in"),
        ({"label_column": "kind"}, "no table in"),
        ({"dataset": "pets", "table": "none"}, "for the dataset `folder`"),
    ],
)
def test_no_option_is_ignored(sorted_photos, options, message):
    with pytest.raises(InputError, match=message):
        sorted_photos.labels(**options)


@pytest.mark.parametrize("seed", range(12))
def test_the_way_a_table_is_saved_changes_no_fingerprint(tree, seed):
    draw = random.Random(seed)
    classes = ["None", "fox, red", 'the "odd" one', "x;y", "été"]
    table = pd.DataFrame({"File": [f"{n:03}.jpg" for n in range(10)], "Class": classes * 2, "Note": "a|b\nc"})
    tree.images(*table["File"])
    tree.text("labels.csv", table[["File", "Class"]].to_csv(index=False))
    clean = tree.open().select("all")
    table = table.sample(frac=1, random_state=seed)[draw.sample(list(table), 3)]
    table["File"] = table["File"].str.removesuffix(draw.choice(["", ".jpg"]))
    text = table.to_csv(sep=draw.choice(",;\t|"), index=draw.random() < 0.5, lineterminator="\r\n")
    tree.text("labels.csv", draw.choice(["", "\ufeff", '5" prints, May\n\n', "Labels\n"]) + text + "\n\n")
    saved = tree.open().select("all")
    assert (saved.classes, saved.fingerprint) == (tuple(sorted(classes)), clean.fingerprint)


def test_a_json_class_list_names_numbered_labels(tree):
    tree.images("1/a.jpg", "2/b.jpg")
    tree.text("classes.json", '{"2": "ant", "1": "yak", "3": "owl"}')
    assert tree.labels() == {"a": (0, "yak"), "b": (1, "ant")}


def test_labels_are_not_shifted_against_a_lists_own_numbers(tree):
    tree.images("0/a.jpg", "1/b.jpg")
    tree.text("classes.txt", "1 ant\n2 owl\n3 yak")
    with pytest.raises(InputError, match="has no class 0"):
        tree.labels()
    tree.images("2/c.jpg")
    assert tree.labels()["c"] == (2, "yak")


def test_a_list_of_the_folders_names_stays_as_it_is(tree):
    tree.images("n01443537_fish/a.jpg", "n02077923_seal/b.jpg")
    tree.text("classes.txt", "n02077923_seal\nn01443537_fish")
    assert tree.labels()["a"] == (1, "n01443537_fish")


def test_wordnet_ids_in_file_names_point_to_imagenet(tree):
    tree.images("n01443537_1.jpg", "n02077923_1.jpg")
    assert "the dataset `imagenet`" in tree.open().catalog.layout
    assert tree.labels("imagenet")["n02077923_1"] == (150, "sea lion")


@pytest.mark.parametrize("stage", ["fit", "test"])
def test_a_run_names_one_picture_under_several_labels(sorted_photos, stage):
    root, options = sorted_photos.root, {"train_split": "all", "test_split": "all"}
    shutil.copy(root / "cat/a.jpg", root / "dog/b.jpg")
    with pytest.warns(UserWarning, match=r"cat/a\.jpg \(cat\), dog/b\.jpg \(dog\)"):
        sorted_photos.open(**options).setup(stage)
    shutil.copy(root / "cat/a.jpg", root / "dog/c.jpg")
    with pytest.warns(UserWarning, match=r"3 of the 4 images.*dog/c\.jpg"):
        sorted_photos.open(**options).setup(stage)
