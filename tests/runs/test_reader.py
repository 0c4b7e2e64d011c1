"""Reading results back: whole and typed, or not at all."""

import numpy as np
import pandas as pd
import pytest

from blindside.errors import InputError
from blindside.runs.folder import RunDir
from blindside.runs.reader import DamagedRun, has_whole_results, join_results, read_results
from blindside.runs.results import COLUMNS, DTYPES, PER_IMAGE, Row, as_rows, make_table, write_results

LABELS = np.array([0, 0, 1, 1, 2])
CLEAN = np.array([0, 0, 1, 0, 2])  # 4 right
ADVERSARIAL = np.array([2, 2, 1, 1, 12])  # 2 right, 4 changed, 2 in class 1


def row(**changes):
    columns = Row(attack="mim", victim="net", eps=16, target=None, white_box=False, seed=0, images_hash="a")
    images = Row(image_names=list("vwxyz"), class_names=list("abc"), true_labels=LABELS)
    predictions = Row(clean_predictions=CLEAN, adversarial_predictions=ADVERSARIAL)
    return columns | images | predictions | Row(defense_settings="{}") | changes


def written(folder, *rows):
    run = RunDir(folder)
    write_results(run, make_table(rows))
    return run


def test_a_table_comes_back_as_it_was_written(tmp_path):
    rows = [
        row(),
        row(target=1, white_box=True, seconds=0.25),
        row(true_labels=None, image_names=list("abcde")),
    ]
    run = written(tmp_path, *rows)
    for path in (tmp_path, str(tmp_path), run.results):
        pd.testing.assert_frame_equal(read_results(path), make_table(rows)[COLUMNS])
    table = read_results(tmp_path, per_image=True)
    assert list(table) == COLUMNS + PER_IMAGE
    assert table[COLUMNS].dtypes.map(str).to_dict() == DTYPES
    first, _, unlabelled = as_rows(table)
    assert (first["image_names"], first["class_names"]) == (tuple("vwxyz"), tuple("abc"))
    assert (first["true_labels"] == LABELS).all()
    assert (first["adversarial_predictions"] == ADVERSARIAL).all()
    assert (unlabelled["true_labels"], unlabelled["image_names"]) == (None, tuple("abcde"))


def test_each_rate_on_a_worked_example(tmp_path):
    swapped = row(clean_predictions=ADVERSARIAL, adversarial_predictions=CLEAN)
    written(tmp_path, row(target=1), swapped, row(true_labels=None))
    aimed, helped, unlabelled = as_rows(read_results(tmp_path))
    assert (aimed["clean_accuracy"], aimed["adversarial_accuracy"], aimed["accuracy_drop"]) == (80, 40, 40)
    assert (aimed["fooling_rate"], aimed["targeted_success"], helped["accuracy_drop"]) == (80, 40, -40)
    assert (
        unlabelled["clean_accuracy"] is unlabelled["accuracy_drop"] is unlabelled["targeted_success"] is None
    )


@pytest.mark.parametrize(
    "text", ["NA", "nan", "None", "007", "1e3", "=x", "'=x", "'", "-2", 'a,"b"\nc', " é "]
)
def test_text_stays_text(text, tmp_path):
    run = written(tmp_path, row(victim=text, method=text, image_names=[text] * 5, class_names=[text] * 3))
    (read,) = as_rows(read_results(tmp_path, per_image=True))
    assert {read["victim"], read["method"], *read["image_names"], *read["class_names"]} == {text}
    assert ",=x" not in run.results.read_text() + run.predictions.read_text()


@pytest.mark.parametrize("file", ["results", "predictions"])
def test_a_file_cut_anywhere_is_damaged(file, tmp_path):
    run = written(tmp_path, row(), row(victim="two\nlines", image_names=["a\nb"] * 5))
    path = getattr(run, file)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(DamagedRun, match=f"{path.name}.*repeat the command"):
            read_results(tmp_path)
    assert not has_whole_results(run)
    path.write_bytes(whole)
    assert has_whole_results(run)


def test_missing_or_foreign_predictions_are_damage(tmp_path):
    run, other = written(tmp_path / "a", row()), written(tmp_path / "b", row(adversarial_predictions=CLEAN))
    other.predictions.replace(run.predictions)
    for one, complaint in ((run, "do not match"), (other, "predictions.csv is missing")):
        with pytest.raises(DamagedRun, match=complaint):
            read_results(one.path)


def test_a_folder_without_results_is_not_damaged(tmp_path):
    with pytest.raises(InputError, match=r"has no results\.csv") as raised:
        read_results(tmp_path)
    assert not isinstance(raised.value, DamagedRun)
    assert not has_whole_results(RunDir(tmp_path))


def test_rows_longer_than_a_block_of_the_parser_share_what_they_repeat(tmp_path):
    answers = np.random.default_rng(0).integers(0, 3, (4, 30_000))
    names = [f"some/long/folder/{number}.png" for number in range(30_000)]
    images = {"image_names": names, "true_labels": answers[0], "clean_predictions": answers[1]}
    written(tmp_path, *(row(**images, adversarial_predictions=one) for one in answers[2:]))
    first, second = as_rows(read_results(tmp_path, per_image=True))
    assert (second["adversarial_predictions"] == answers[3]).all()
    assert first["image_names"] is second["image_names"]
    assert np.shares_memory(first["clean_predictions"], second["clean_predictions"])


def test_joined_runs_keep_their_shared_control_once(tmp_path):
    for name in "ab":
        written(tmp_path / name, row(attack_settings=f'{{"steps": "{name}"}}'), row(attack="noise"))
    join_results([tmp_path / "a", tmp_path / "b"], tmp_path)
    assert read_results(tmp_path)["attack"].tolist() == ["mim", "noise", "mim"]
