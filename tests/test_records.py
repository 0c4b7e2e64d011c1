import numpy as np
import pytest

from blindside.records import COLUMNS, Counts, Record
from blindside.reporting.console import print_results
from blindside.reporting.results import write_results
from tests.toys import read_csv

LABELS = np.array([0, 0, 1, 1, 2])
CLEAN = np.array([0, 0, 1, 0, 2])  # 4 right
ADVERSARIAL = np.array([2, 2, 1, 1, 2])  # 3 right, 3 changed, 3 in class 2


def test_each_rate_on_a_worked_example():
    counts = Counts.of(CLEAN, ADVERSARIAL, LABELS, target=1)
    assert (counts.clean_accuracy, counts.adversarial_accuracy, counts.accuracy_drop) == (80, 60, 20)
    assert (counts.fooling_rate, counts.targeted_success) == (60, 40)
    assert Counts.of(ADVERSARIAL, CLEAN, LABELS).accuracy_drop == -20


def test_rates_that_do_not_apply_are_absent():
    counts = Counts.of(CLEAN, ADVERSARIAL)
    assert counts.clean_accuracy is counts.accuracy_drop is counts.targeted_success is None


@pytest.mark.parametrize("text", ["=SUM(A1)", "-2+3", "@a [bold]b[/bold] :smile:"])
def test_users_text_stays_text(text, tmp_path, capsys):
    record = Record("noise", None, text, None, 16, None, False, ADVERSARIAL, CLEAN, LABELS)
    write_results(tmp_path, [record], [text] * 5, [text] * 3)
    print_results([record])

    (row,), prediction = read_csv(tmp_path / "results.csv"), read_csv(tmp_path / "predictions.csv")[0]
    assert tuple(row) == COLUMNS
    assert row["victim"] == prediction["image"] == prediction["class"] == f"'{text}"
    assert (row["accuracy_drop"], row["white_box"], row["target"]) == ("-20.0", "false", "")
    assert text in capsys.readouterr().out
