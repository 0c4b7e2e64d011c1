import pytest

from blindside.core.classes import imagenet_classes
from blindside.errors import InputError

PHOTOS = {"a 1": (0, "cat"), "b": (1, "sea lion"), "café": (0, "cat")}


def test_numbered_folders_are_in_numeric_order(tree):
    tree.images("1/a.jpg", "2/b.jpg", "10/c.jpg")
    assert tree.labels() == {"a": (0, "1"), "b": (1, "2"), "c": (2, "10")}


def test_a_class_absent_from_one_split_shifts_nothing(tree):
    tree.images("Train/ant/a.jpg", "Train/sea_lion/b.jpg", "valid/ant/c.jpg", "test/Sea Lion/d.jpg")
    assert tree.labels(split="test") == {"d": (1, "sea_lion")}


def test_a_class_may_be_called_train(tree):
    tree.images("bus/a.jpg", "train/b.jpg")
    assert tree.labels() == {"a": (0, "bus"), "b": (1, "train")}


@pytest.mark.parametrize(("train", "test"), [("train/train", "test/test"), ("training_set", "Test data")])
def test_split_folders_are_not_taken_for_classes(tree, train, test):
    tree.images(f"{train}/cat/a.jpg", f"{train}/dog/b.jpg", f"{test}/dog/c.jpg")
    assert tree.labels(split="test") == {"c": (1, "dog")}


def test_parquet_keeps_its_own_order_and_outranks_a_picture_beside_it(tree):
    tree.parquet("zoo/data/test-00000-of-00001.parquet", [("a.jpg", 0), ("b.jpg", 1)], ["zebra", "ant"])
    tree.images("zoo/banner.png")
    assert tree.labels() == tree.labels(root="zoo") == {"a": (0, "zebra"), "b": (1, "ant")}


def test_a_lone_folder_is_a_class_if_there_is_a_class_list(tree):
    tree.images("dog/a.jpg")
    tree.text("Classes.TXT", "cat\ndog")
    assert tree.labels() == {"a": (1, "dog")}


def test_numbers_beside_names_set_the_order_and_must_agree_with_them(tree):
    tree.images("a.jpg", "b.jpg")
    tree.text("labels.csv", "path,label,class\na.jpg,0,zebra\nb.jpg,1,ant")
    assert tree.labels() == {"a": (0, "zebra"), "b": (1, "ant")}
    tree.text("labels.csv", "path,label,class\na.jpg,zebra,\nb.jpg,ant,")
    assert tree.labels() == {"a": (1, "zebra"), "b": (0, "ant")}
    tree.text("labels.csv", "path,label,class\na.jpg,0,zebra\nb.jpg,1,zebra")
    with pytest.raises(InputError, match="line 3: an earlier row pairs"):
        tree.labels()


def test_the_root_may_be_the_parent(tree):
    tree.images("photos/cat/a.jpg", "photos/dog/2020/b.jpg")
    assert tree.labels() == {"a": (0, "cat"), "b": (1, "dog")}


def test_some_wordnet_ids_take_imagenet_labels(tree):
    tree.images("n01443537/a.jpg", "n02077923/b.jpg")
    assert tree.labels() == {"a": (1, "goldfish"), "b": (150, "sea lion")}
    assert tree.open().classes == imagenet_classes()


@pytest.mark.parametrize("folders", [("Cat", "dog"), ("2", "0"), ("3", "1")])
def test_a_class_list_sets_the_order(tree, folders):
    tree.images(f"{folders[0]}/a.jpg", f"{folders[1]}/b.jpg")
    tree.text("classes.txt", "\ufeffdog\r\n\r\nfox\r\ncat \r\n")
    assert tree.labels() == {"a": (2, "cat"), "b": (0, "dog")}


@pytest.mark.parametrize(
    ("folders", "class_list", "message"),
    [
        (("cat", "owl"), "cat\ndog", "'owl' in .* is not a class of"),
        (("1", "2"), "cat\ndog\nfox", "from 0 or from 1"),
        (("0", "3"), "cat\ndog\nfox", "does not fit a list of 3"),
        (("0", "1"), "Class name\ncat\ndog", "heading"),
        (("cat", "dog"), "cat\ndog\nCat", "twice"),
    ],
)
def test_a_class_list_that_does_not_fit_is_refused(tree, folders, class_list, message):
    tree.images(*(f"{folder}/a.jpg" for folder in folders))
    tree.text("classes.txt", class_list)
    with pytest.raises(InputError, match=message):
        tree.labels()


@pytest.mark.parametrize(
    "table",
    [
        "filename,label\na 1.jpg,cat\nb.png,sea lion\ncafé.jpg,cat\n",
        "\ufeffFile Name;Label\r\na 1.jpg;cat\r\n;\r\nb.png;sea lion\r\ncafé.jpg;cat\r\n",
        'My photos, May\n\nclass\tnote\timage\ncat\t"x\ty"\ta 1\nsea lion\t\tb\ncat\t\tcafe\u0301\n',
        "images\\a 1.jpg, cat\n./images/B.PNG, sea lion\nimages/café.jpg, cat",
        "Photos\na 1.jpg;cat;\nb.png;sea lion;\ncafé.jpg;cat;\n",
        "id,cat,sea lion\na 1,1.0e+00,0\nb,False,True\ncafé,1,0\n",
        "path,label,class\na 1.jpg,0,cat\nb.png,1,sea lion\ncafé.jpg,0,cat\n",
    ],
)
def test_a_labels_table_as_people_save_it(tree, table):
    tree.images("images/a 1.jpg", "images/b.png", "images/café.jpg")
    tree.text("labels.csv", table)
    assert tree.labels() == PHOTOS


def test_a_table_may_give_the_splits_and_a_spreadsheets_numbers(tree):
    tree.images("a.jpg", "b.jpg", "c.jpg")
    tree.text("Sheet 1.csv", "id,label,split\na,10.0,Train\nb,2.00e+00,train\nc,10,test")
    assert tree.labels(split="test") == {"c": (1, "10")}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.jpg,cat", "no row for b.jpg"),
        ("a.jpg,cat\nb.jpg,dog\nc.jpg,dog", "line 4: 'c.jpg' is not an image"),
        ("a.jpg,cat\nb.jpg,", "line 3: b.jpg has no label"),
        ('a.jpg,"big\ncat"\n\nb.jpg,', "line 5: b.jpg has no label"),
        ("a.jpg,cat\nb.jpg,Cat.", "spell them alike"),
        ("a.jpg,1\nb.jpg,#N/A", "line 3: b.jpg has no label"),
        ("a.jpg,cat\nb.jpg,dog\na,dog", "line 4: a is listed again"),
        ("a.jpg,cat\nb.jpg,dog, small", "line 3: more cells"),
    ],
)
def test_a_faulty_table_is_refused_at_its_line(tree, rows, message):
    tree.images("a.jpg", "b.jpg")
    tree.text("labels.csv", f"file,label\n{rows}")
    with pytest.raises(InputError, match=message):
        tree.labels()


def test_a_table_in_another_encoding_is_refused(tree):
    tree.images("a.jpg")
    tree.path("labels.csv").write_text("file,label\na.jpg,café", encoding="cp1252")
    with pytest.raises(InputError, match="save it as UTF-8"):
        tree.labels()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["cat/a.jpg", "dog/b.jpg", "stray.jpg"], "stray.jpg lies beside the class folders"),
        (["train/cat/a.jpg", "test/cat/b.jpg", "extra/cat/c.jpg"], "extra holds images"),
        (["a.jpg", "labels.xlsx"], "labels.xlsx may hold labels"),
        (["train/cat/a.jpg", "test/b.jpg"], "test has images without labels"),
        (["cat/a.jpg", "dog/b.jpg"], "test has no images"),
        (["notes.txt"], "found no folder images"),
    ],
)
def test_no_image_is_dropped_or_mislabelled_silently(tree, files, message):
    tree.images(*files)
    with pytest.raises(InputError, match=message):
        tree.open().setup("test")


@pytest.mark.parametrize("folder", ["", "images/", "my photos/"])
def test_a_flat_folder_is_unlabelled(tree, folder):
    tree.images(f"{folder}a.jpg", f"{folder}b.jpg")
    data = tree.open()
    assert data.classes == ()
    assert (data.training.labels.tolist(), len(data.validation), len(data.scored)) == ([-1], 0, 1)


def test_a_function_of_ones_own(tree, monkeypatch):
    tree.images("a.jpg", "b.jpg")
    tree.text(
        "own_reader.py",
        "def good(root): return {'train': [('a.jpg', 1)], 'test': [(root / 'b.jpg', 0)]}, ['x', 'y']\n"
        "def from_one(root): return [('a.jpg', 1), ('b.jpg', 2)], ['x', 'y']\n",
    )
    monkeypatch.syspath_prepend(tree.root)
    assert tree.labels("own_reader.good") == {"a": (1, "y"), "b": (0, "x")}
    assert list(tree.open("own_reader:good").scored.keys) == ["b.jpg"]
    with pytest.raises(InputError, match=r"gave b\.jpg the label 2"):
        tree.labels("own_reader.from_one")
    with pytest.raises(InputError, match="cannot import"):
        tree.open("own_reader.absent")
