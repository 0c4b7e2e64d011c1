"""Which rows count as repeats of one another, and which must stay apart."""

import json
import shutil

import pytest

from tests.reporting.folders import hitting, record, study, write_audit, write_run, wrong


def pooled(tmp_path, first, second, attack="dim"):
    """The number of rows in each cell that two runs make."""
    write_run(tmp_path / "a", [record(attack, wrong(10), **first)])
    write_run(tmp_path / "b", [record(attack, wrong(20), **second)])
    return [len(cell.rows) for images in study(tmp_path).image_sets for cell in images.results]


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
    (cell,) = study(tmp_path).image_sets[0].results
    assert (cell.attack, cell.targets) == ("masked", ["cat", "dog"])


def test_namesakes_are_named_by_what_differs(tmp_path):
    for steps, weights in (("10", "old"), ("300", "new")):
        rows = [record("dim", wrong(10), victim_hash=weights, attack_settings=json.dumps({"steps": steps}))]
        write_run(tmp_path / weights, rows)
    assert {(cell.attack, cell.victim) for cell in study(tmp_path).image_sets[0].results} == {
        ("dim (steps 10)", "net (weights old)"),
        ("dim (steps 300)", "net (weights new)"),
    }


def test_a_copied_linked_or_repeated_folder_counts_once(tmp_path):
    run = write_run(tmp_path / "a", [record("dim", wrong(10))])
    shutil.copytree(run, tmp_path / "copy")
    (tmp_path / "loop").symlink_to(tmp_path)
    (cell,) = study(tmp_path, run).image_sets[0].results
    assert len(cell.rows) == 1


def test_an_audit_and_its_stages_give_each_attack_once_in_order_of_strength(tmp_path):
    (images,) = study(write_audit(tmp_path)).image_sets
    assert [(cell.attack, len(cell.rows)) for cell in images.goals()["untargeted"]] == [
        (name, 1) for name in ("noise", "dim on CLIP", "dim on ResNet", "mfclip", "worst-case", "pgd")
    ]
