"""The numbers and pictures that each section draws from its runs."""

import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from blindside.reporting.content import decimal
from blindside.reporting.sections import attacks, classes, comparison, cost, gallery, pairs
from tests.reporting.folders import digest, hitting, loaded, record, study, write_audit, write_run, wrong


def figures(table):
    """Each row's printed rates, by its name."""
    return {getattr(name, "text", name): [one and one.figure for one in rest] for name, *rest in table.rows}


def test_a_white_box_cell_is_marked_and_left_out_of_the_mean(tmp_path):
    victims = [("timm:a", 12), ("timm:b", 20), ("clip:RN50", 40)]
    records = [record("dim", wrong(count), name, white_box=count == 40) for name, count in victims]
    table = attacks.victims(*loaded(tmp_path, *records)).tables[0]
    assert table.header == ["Attack", "a", "b", "clip:RN50", "Black-box mean"]
    assert figures(table) == {"no attack": [*["90.0"] * 3, None], "dim": ["70.0", "50.0", "0.0†", "60.0"]}


def test_one_victim_has_its_rates_side_by_side(tmp_path):
    table = attacks.victims(*loaded(tmp_path, record("dim", wrong(range(2, 12))))).tables[0]
    assert figures(table) == {"no attack": ["90.0", None, None], "dim": ["75.0", "15.0", "25.0"]}


def test_budgets_and_defences_each_get_a_table_and_a_chart(tmp_path):
    records = [record("dim", wrong(eps + 4), eps=eps) for eps in (16, 4, 8)]
    _, results = loaded(tmp_path, *records, record("dim", wrong(12), defense="jpeg", clean=wrong(8)))
    budget, defence = attacks.budgets(results), attacks.defenses(results)
    assert figures(budget.tables[0]) == {"dim": ["10.0", "20.0", "40.0"]}
    assert figures(defence.tables[0]) == {"no attack": ["90.0", "80.0"], "dim": ["50.0", "70.0"]}
    assert len(budget.figures) == len(defence.figures) == 1


def test_each_target_has_its_own_success(tmp_path):
    found = loaded(tmp_path, *(record("su", hitting(aim, 10 * aim), target=aim) for aim in (1, 3)))
    assert figures(attacks.targets(*found).tables[0]) == {"dog": ["25.0"], "owl": ["75.0"]}


def test_the_most_affected_class_comes_first(tmp_path):
    found = loaded(tmp_path, record("dim", wrong([0, 1, 2, 3, 6, 10, 14, 7])))
    rows = classes.section(*found).tables[0].rows
    assert [(name, size, clean.figure, after.figure) for name, size, clean, after in rows[:2]] == [
        *(("fox", 10, "90.0", "60.0"), ("owl", 10, "90.0", "80.0"))
    ]


def test_the_classes_add_up_to_the_clean_accuracy_where_seeds_disagree_on_it(tmp_path):
    rows = [record("dim", wrong(20), clean=wrong(4 + 8 * seed), seed=seed) for seed in (0, 1)]
    found, results = loaded(tmp_path, *rows)
    by_class = [clean.estimate.value for _, _, clean, _ in classes.section(found, results).tables[0].rows]
    assert np.mean(by_class) == results["clean_accuracy"].item().value


@pytest.mark.parametrize(
    ("fits", "expected"), [("", "unknown"), ("g", "at least 60 s"), ("gs", "5 min")], ids=str
)
def test_training_time_adds_up_the_fits_behind_a_generator(tmp_path, fits, expected):
    made = record("generator", wrong(10), generator="g.safetensors", surrogate="s.safetensors")
    write_run(tmp_path / "test", [made])
    for name in fits:
        card = {"seconds": 60, "parents": [digest("s.safetensors")]} if name == "g" else {"seconds": 240}
        card["weights_hash"] = digest(f"{name}.safetensors")
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.yaml").write_text("model: {}")
        (tmp_path / name / "run.json").write_text(json.dumps(card))
    (table,) = cost.section(*loaded(tmp_path)).tables
    assert table.rows[0][1:] == [50, expected, 25, 0.8]


def test_a_white_box_attack_does_not_pay_for_the_victims_training(tmp_path):
    made = record("pgd", wrong(40), "v.safetensors", surrogate="v.safetensors", white_box=True)
    name, _, training, *_ = cost.section(*loaded(tmp_path, made)).tables[0].rows[0]
    assert (name.text, training) == ("pgd†", "none")


def test_the_gallery_shows_the_saved_pixels_with_their_own_predictions(tmp_path):
    shown = gallery.section(*loaded(write_audit(tmp_path))).galleries[0]
    saved = np.load(tmp_path / "mfclip" / "gallery.npz")
    example = shown.examples[1]
    clean, change, adversarial = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))).transpose(2, 0, 1)
        for uri in example.pictures
    )
    assert (shown.title, example.file, example.label) == ("mfclip at 16/255", "dog/5.png", "dog")
    assert (clean == saved["clean"][1]).all()
    assert (adversarial == saved["adversarial"][0, 1]).all()
    assert (change == 255).all()
    said = [(one.clean, one.adversarial, one.fooled) for each in shown.examples for one in each.predictions]
    assert said == [("dog", "dog", False), ("dog", "fox", True)]


def test_a_class_with_no_image_keeps_its_name_in_the_gallery_and_shifts_no_other(tmp_path):
    labels = np.resize([0, 2], 40)
    row = record("dim", np.resize([1, 3], 40), clean=labels, true_labels=labels)
    found = loaded(write_run(tmp_path, [row], {"classes": {"timm:net": ["cat", "dog", "fox", "owl"]}}))
    examples = gallery.section(*found).galleries[0].examples
    assert [(one.label, one.predictions[0].adversarial) for one in examples] == [
        ("cat", "dog"),
        ("fox", "owl"),
    ]
    assert [line[0] for line in classes.section(*found).tables[0].rows] == ["cat", "fox"]


@pytest.mark.parametrize("chart", [None, "line", "bar"])
def test_a_grids_table_sets_measured_beside_quoted(tmp_path, chart):
    victims = [("timm:a", 12), ("timm:b", 20), ("timm:c", 36), ("clip:RN50", 40)]
    records = [
        record("dim", wrong(count), name, white_box=count == 40, method="D") for name, count in victims
    ]
    write_run(tmp_path / "jobs" / "one", [*records, record("noise", wrong(4), "timm:a")])
    filters = [{"victim": "timm:a"}, {"victim": ["timm:a", "timm:b"]}, {}, {"victim": "clip:RN50"}]
    cells = [
        {
            "row": "DIM",
            "column": number,
            "quoted": 12.5,
            "runs": ["../jobs/one"],
            "where": where | {"method": "D"},
        }
        for number, where in enumerate(filters)
    ]
    cells.append({"row": "DIM", "column": 9, "quoted": 7, "runs": [], "where": {}})
    table = {
        "title": "Table 1",
        "source": "a paper",
        "metric": "accuracy_drop",
        "chart": chart,
        "cells": cells,
    }
    (tmp_path / "grid").mkdir()
    (tmp_path / "grid" / "comparison.json").write_text(json.dumps({"format": 1, "tables": [table]}))

    (section,) = comparison.sections(study(tmp_path / "grid"))

    assert figures(section.tables[0]) == {"DIM": ["20.0", "30.0", "46.7", "90.0†", ""]}
    assert [value.quoted for value in section.tables[0].rows[0][1:]] == [*[12.5] * 4, 7]
    assert "not measured here" in section.tables[0].notes[0]
    assert len(section.figures) == bool(chart)


@pytest.mark.parametrize(
    ("fooled", "drawn", "caption"),
    [
        ([0, 37, 38, 39], ["c37 (1)", "c38 (1)", "c39 (1)", "c0 (2)"], "The 4 most affected of 22 classes"),
        (range(20), [f"c{first} (2)" for first in range(0, 20, 2)], "classes, by accuracy drop. The number"),
        (range(24), [f"c{first} (2)" for first in range(0, 20, 2)], "The last ties with 2 more."),
        ([], [f"c{first} (2)" for first in range(0, 20, 2)], "No class has any accuracy drop."),
    ],
)
def test_the_chart_of_classes_draws_what_its_caption_says(tmp_path, fooled, drawn, caption):
    positions = np.arange(40)
    labels = np.where(positions < 36, positions // 2 * 2, positions)  # the last four are alone in a class
    answers = np.where(np.isin(positions, fooled), 1, labels)
    row = record("dim", answers, clean=labels, true_labels=labels, class_names=[f"c{n}" for n in positions])
    (figure,) = classes.section(*loaded(tmp_path, row)).figures
    assert re.findall(r">(c\d+ \(\d\))<", figure.svg) == drawn
    assert caption in figure.caption


def test_a_tie_is_rounded_alike_in_the_table_and_in_the_pairs(tmp_path):
    rows = [record("su", hitting(aim, hits), target=aim) for aim, hits in ((0, 12), (1, 13))]
    rows += [record("logit", hitting(aim, 0), target=aim) for aim in (0, 1)]
    found = loaded(tmp_path, *rows)
    (picker,) = pairs.section(*found).pairs
    assert figures(attacks.victims(*found).tables[0])["su"] == ["31.2"]
    assert picker["pairs"]["0,1"][3:6] == ["0.0", "31.2", "−31.2"]
    assert {decimal(31.25 + error) for error in (-1e-12, 0, 1e-12)} == {"31.2"}
