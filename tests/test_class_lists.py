import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from open_clip import IMAGENET_CLASSNAMES
from timm.data import ImageNetInfo

from blindside.core.class_lists import read_class_list, read_numbered_classes
from blindside.core.classes import imagenet_classes, imagenet_wnids, standard_names
from blindside.errors import InputError

NAMES = ("yak", "sea lion", "ant")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="classes.txt"):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("\ufeff# animals\r\nyak\r\n\r\n sea lion \r\nant", None),
        ("0 yak\n1 sea lion\n2 ant\n", 0),
        ("3. ant\n1. yak\n2. sea lion\n", 1),
        ('0,yak\n1,"sea lion"\n2,ant\n', 0),
        ("0:\tyak\n1 - sea lion\n2\tant\n", 0),
        ("ant: 2\nyak: 0\nsea lion: 1\n", 0),
        (NAMES, None),
        ([{"id": 2, "name": "sea lion"}, {"id": 1, "name": "yak"}, {"id": 3, "name": "ant"}], 1),
        ({"3": "ant", "1": "yak", "2": "sea lion"}, 1),
        ({"ant": 2, "yak": 0, "sea lion": 1}, 0),
        ({number: [f"k{number}", name] for number, name in enumerate(NAMES)}, 0),
        ({"model_type": "vit", "id2label": dict(enumerate(NAMES))}, 0),
        (json.dumps({"names": NAMES}, indent=2), None),
    ],
)
def test_every_form_gives_the_same_names(saved, content, first):
    assert read_numbered_classes(saved(content)) == (NAMES, first)


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(order=st.permutations(range(12)), first=st.integers(0, 1))
def test_the_numbers_give_the_order_wherever_they_stand(tmp_path_factory, order, first):
    path, pairs = tmp_path_factory.mktemp("list") / "list", {n + first: f"kind {n}" for n in order}
    for text in (json.dumps(pairs), "\n".join(f"{number} {name}" for number, name in pairs.items())):
        path.write_text(text)
        assert read_class_list(path) == tuple(f"kind {n}" for n in range(12))


@pytest.mark.parametrize(
    "names",
    [
        ("1 star", "2 stars", "3 stars"),
        ("30 km/h", "50 km/h"),
        ("1 euro", "2 euro"),
        ("0.5", "1.5"),
        ("type 0", "type 1"),
        ("[other]", "ID"),
    ],
)
def test_a_name_may_hold_a_number(saved, names):
    assert read_class_list(saved("\n".join(names))) == names


def test_a_line_stays_whole_if_the_data_uses_it_so(saved):
    assert read_class_list(saved("1 star\n2 stars"), used=["2_stars"]) == ("1 star", "2 stars")


def test_classes_that_are_called_by_numbers_keep_their_direction(saved):
    assert read_class_list(saved({"1": 0, "10": 1, "2": 2})) == ("1", "10", "2")
    assert read_class_list(saved({"0": "1", "1": "2", "2": "0"})) == ("1", "2", "0")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lists no classes"),
        ("0 yak\n1 ant\n3 owl", "has no class 2"),
        ("0 yak\n1 ant\n1 owl", "has no class 2"),
        ("Animals\n0 yak\n1 ant", "'Animals' has no number"),
        ("id,name\n0,yak\n1,ant", "heading"),
        ('{"0": "yak", "0": "ant"}', "key '0' twice"),
        ('["yak", "ant"', "as JSON"),
        ({"0": "yak", "1": None}, "None is not a class name"),
        ({"a.jpg": "yak"}, "not a class list like"),
        (["yak", "Yak"], "'Yak' twice"),
    ],
)
def test_a_faulty_list_is_refused_for_its_real_fault(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_class_list(saved(content))


@pytest.mark.parametrize("front", [(), ("background",)])
def test_imagenets_list_is_known_in_each_spelling(saved, front):
    long = ImageNetInfo("imagenet-1k").label_descriptions()
    short = [name.split(",")[0] for name in long]
    with_ids = [f"{wnid} {name}" for wnid, name in zip(imagenet_wnids(), long, strict=True)]
    for names in (long, short, with_ids, imagenet_wnids(), IMAGENET_CLASSNAMES):
        assert read_class_list(saved("\n".join([*front, *names]))) == (*front, *imagenet_classes())
    short[:2] = short[1::-1]
    with pytest.raises(InputError, match="twice"):
        standard_names([*front, *short])
