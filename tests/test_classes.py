import pytest

from blindside.core.classes import STANDARD_TARGETS, find_class, imagenet_classes, name_key, prompt
from blindside.errors import InputError


def test_imagenet_names_are_distinct_and_prompts_are_spelt_as_in_cgnc():
    classes = imagenet_classes()
    assert len(set(map(name_key, classes))) == 1000
    names = "sea_lion barometer swing pickelhaube fig combination_lock hand-held_computer rock_python crane"
    assert [prompt(classes, index) for index in (*STANDARD_TARGETS, 517)] == [
        f"a photo of a {n}" for n in names.split()
    ]


@pytest.mark.parametrize(("wanted", "index"), [("Sea_Lion", 150), (" sea  lion ", 150), ("62", 62), (0, 0)])
def test_a_class_is_found_by_name_or_index(wanted, index):
    assert find_class(imagenet_classes(), wanted) == index


def test_a_number_that_could_be_either_is_not_guessed():
    classes = ("1", "2", "10")
    with pytest.raises(InputError, match="write name:2 or index:2"):
        find_class(classes, 2)
    assert [find_class(classes, one) for one in ("name:2", "index:2", 10, 0)] == [1, 2, 2, 0]


def test_an_unknown_class_suggests_a_near_one():
    with pytest.raises(InputError, match="did you mean 'sea lion'"):
        find_class(imagenet_classes(), "sealion")


def test_a_name_that_two_classes_share_is_answered_with_both():
    with pytest.raises(InputError, match=r"134 for 'crane \(n02012849\)' or 517 for 'crane \(n03126707\)'"):
        find_class(imagenet_classes(), "Crane")
    with pytest.raises(InputError, match="0 for 'bat' or 2 for 'Bat'"):
        find_class(("bat", "owl", "Bat"), "bat")
    assert find_class(imagenet_classes(), "crane (n03126707)") == 517
