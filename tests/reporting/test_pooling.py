"""Which rows count as repeats of one another, and which must stay apart."""

import json
import shutil

import pytest

from blindside.reporting.sections import gallery
from tests.reporting.folders import (
    hitting,
    loaded,
    record,
    study,
    write_audit,
    write_older_run,
    write_run,
    wrong,
)


def counted(*folders):
    """The number of rows in each result, for each set of images."""
    found = study(*folders)
    return {
        name: [len(found.rows_of(result)) for _, result in results.iterrows()]
        for name, results in found.image_sets.items()
    }


def pooled(tmp_path, first, second, attack="dim"):
    """The number of rows in each cell that two runs make."""
    write_run(tmp_path / "a", [record(attack, wrong(10), **first)])
    write_run(tmp_path / "b", [record(attack, wrong(20), **second)])
    return [size for sizes in counted(tmp_path).values() for size in sizes]


def test_runs_that_differ_only_in_seed_are_pooled(tmp_path):
    assert pooled(tmp_path, {}, {"seed": 1}) == [2]


@pytest.mark.parametrize(("codes", "expected"), [("aa", [2]), ("ab", [1, 1])])
def test_an_export_is_one_victim_wherever_it_lies(tmp_path, codes, expected):
    first, second = (
        {"victim": f"{seed}/model.pt2", "victim_hash": "same", "victim_code": code, "seed": seed}
        for seed, code in enumerate(codes)
    )
    assert pooled(tmp_path, first, second) == expected


@pytest.mark.parametrize(
    "change",
    [
        *({"victim_hash": "retrained"}, {"surrogate_hash": "retrained"}, {"split_fingerprint": "other"}),
        *({"image_size": 16}, {"framing": "cgnc"}, {"normalization": "imagenet"}, {"eps": 8}),
        *({"defense": "jpeg"}, {"method": "another"}, {"protocol": "same-images"}),
        *({"images_hash": "other"}, {"attack_settings": '{"steps": "3"}'}, {"victim_settings": "{}"}),
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_other_difference_keeps_runs_apart(tmp_path, change):
    assert pooled(tmp_path, {"method": "ours"}, {"method": "ours", "seed": 1} | change) == [1, 1]


@pytest.mark.parametrize(
    ("methods", "seed", "expected"),
    [(("m", "m"), 1, [2]), (("m", "m"), 0, [1, 1]), (("m", "n"), 1, [1, 1]), ((None, None), 1, [1, 1])],
)
def test_generators_are_repeats_only_under_one_method_with_other_seeds(tmp_path, methods, seed, expected):
    first = {"generator": "a.safetensors", "method": methods[0]}
    second = {"generator": "b.safetensors", "method": methods[1], "seed": seed}
    assert pooled(tmp_path, first, second, "generator") == expected


def test_a_method_may_have_a_generator_for_each_target(tmp_path):
    aimed = [{"target": aim, "generator": f"{aim}.safetensors", "method": "masked"} for aim in (0, 1)]
    write_run(tmp_path, [record("generator", hitting(one["target"], 8), **one) for one in aimed])
    (cell,) = loaded(tmp_path)[1].itertuples()
    assert (cell.attack, cell.targets) == ("masked", ["cat", "dog"])


def test_namesakes_are_named_by_what_differs(tmp_path):
    for steps, weights in (("10", "old"), ("300", "new")):
        rows = [record("dim", wrong(10), victim_hash=weights, attack_settings=json.dumps({"steps": steps}))]
        write_run(tmp_path / weights, rows)
    assert {(cell.attack, cell.victim) for cell in loaded(tmp_path)[1].itertuples()} == {
        ("dim (steps 10)", "net (weights old)"),
        ("dim (steps 300)", "net (weights new)"),
    }


def test_a_copied_linked_or_repeated_folder_counts_once(tmp_path):
    run = write_run(tmp_path / "a", [record("dim", wrong(10))])
    shutil.copytree(run, tmp_path / "copy")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert counted(tmp_path, run) == {"pets/test": [1]}


def test_an_audit_and_its_stages_give_each_attack_once_in_order_of_strength(tmp_path):
    found, results = loaded(write_audit(tmp_path))
    untargeted = results[results["goal"] == "untargeted"]
    assert [(cell.attack, len(found.rows_of(cell))) for _, cell in untargeted.iterrows()] == [
        (name, 1) for name in ("noise", "dim on CLIP", "dim on ResNet", "mfclip", "worst-case", "pgd")
    ]


def test_two_copies_of_a_dataset_with_other_pixels_are_told_apart(tmp_path):
    for name in "ab":
        write_run(tmp_path / name, [record("dim", wrong(10), images_hash=name * 16)])
    assert counted(tmp_path) == {"pets/test (pixels aaaaaaaa)": [1], "pets/test (pixels bbbbbbbb)": [1]}


def test_namesakes_in_one_run_keep_their_own_rows_and_pictures(tmp_path):
    rows = [record("dim", wrong(steps), attack_settings=f'{{"steps": "{steps}"}}') for steps in (10, 30)]
    found, results = loaded(tmp_path, *rows, record("noise", wrong(5)))
    assert [(result.attack, result.success) for result in results.itertuples()] == [
        *(("noise", 2.5), ("dim (steps 10)", 15), ("dim (steps 30)", 65))
    ]
    (shown,) = gallery.section(found, results).galleries
    assert (shown.title, len(shown.examples[0].predictions)) == ("dim (steps 10) at 16/255", 1)


def test_one_attack_with_and_without_targets_is_named_by_its_goal(tmp_path):
    rows = [record("mim", wrong(20), labels="dataset"), record("mim", hitting(1, 30), target=1)]
    rows += [record("noise", wrong(5), target=target) for target in (None, 1)]
    _, results = loaded(tmp_path, *rows)
    assert list(results["attack"]) == ["noise", "noise", "mim (untargeted)", "mim (targeted)"]


def test_defences_of_one_name_and_other_settings_are_told_apart(tmp_path):
    for bits in "34":
        row = record("dim", wrong(10), defense="squeeze", defense_settings=f'{{"bits": "{bits}"}}')
        write_run(tmp_path / bits, [row])
    assert set(loaded(tmp_path)[1]["defense"]) == {"squeeze (bits 3)", "squeeze (bits 4)"}


STEPS = {"attack": {"class_path": "blindside.attacks.Iterative", "init_args": {"steps": 10, "chunk": 4}}}
RECORDED = {"attack_settings": '{"attack": "Iterative", "steps": "10"}'}


@pytest.mark.parametrize(
    ("changes", "pixels", "expected"),
    [
        ({}, 0, {"pets/test": [2]}),
        ({"clean": wrong(5)}, 0, {"pets/test (pixels as in a)": [1], "pets/test (pixels as in b)": [1]}),
        ({}, 1, {"pets/test (pixels as in a)": [1], "pets/test (pixels as in b)": [1]}),
        ({"victim": "timm:other", "clean": wrong(5)}, 0, {"pets/test": [1, 1]}),
    ],
    ids=["same", "other-predictions", "other-gallery", "other-victim"],
)
def test_older_runs_stay_apart_if_they_show_other_pixels(tmp_path, changes, pixels, expected):
    write_older_run(tmp_path / "a", [record("dim", wrong(10))], STEPS)
    write_older_run(tmp_path / "b", [record("dim", wrong(20), seed=1, **changes)], STEPS, pixels)
    assert counted(tmp_path) == expected


def test_an_older_victim_with_another_size_says_nothing_of_the_pixels(tmp_path):
    write_older_run(tmp_path / "a", [record("dim", wrong(10))])
    write_older_run(
        tmp_path / "b",
        [record("dim", wrong(20), clean=wrong(9))],
        {"victims": [{"spec": "timm:net", "size": 4}]},
    )
    assert list(loaded(tmp_path)[1]["victim"]) == ["net (input size none)", "net (input size 4x4)"]


@pytest.mark.parametrize(
    ("changes", "pixels", "expected"),
    [
        ({}, 0, [[2]]),
        ({"clean": wrong(5)}, 0, [[1], [1]]),
        ({}, 1, [[1], [1]]),
        ({"victim": "timm:other"}, 0, [[1], [1]]),
        ({"attack_settings": '{"attack": "Iterative", "steps": "10", "smoothing": "Gaussian"}'}, 0, [[1, 1]]),
    ],
    ids=["same", "other-predictions", "other-gallery", "no-evidence", "other-attack"],
)
def test_an_older_run_joins_a_newer_one_only_on_evidence(tmp_path, changes, pixels, expected):
    write_older_run(tmp_path / "a", [record("dim", wrong(10))], STEPS)
    write_run(tmp_path / "b", [record("dim", wrong(20), seed=1, **RECORDED | changes)], pixels=pixels)
    assert list(counted(tmp_path).values()) == expected


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("images_hash", ["x", "y"], [[2], [1], [1]]),
        ("victim_settings", ['{"class list": "x"}', '{"class list": "y"}'], [[2, 1, 1]]),
    ],
)
def test_older_runs_that_fit_two_newer_ones_join_neither(tmp_path, column, values, expected):
    for seed, value in enumerate(values):
        write_older_run(tmp_path / f"a{seed}", [record("dim", wrong(10), seed=seed)], STEPS)
        write_run(tmp_path / f"b{seed}", [record("dim", wrong(20), seed=2, **RECORDED | {column: value})])
    assert list(counted(tmp_path).values()) == expected


def test_an_older_joined_folder_takes_the_identity_of_the_runs_that_it_copies(tmp_path):
    rows = [record("dim", wrong(10)), record("noise", wrong(5))]
    (write_older_run(tmp_path, rows) / "config.yaml").unlink()
    write_older_run(tmp_path / "test", rows, STEPS | {"victims": [{"spec": "timm:net", "size": 4}]})
    assert counted(tmp_path) == {"pets/test": [1, 1]}
