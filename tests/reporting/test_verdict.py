import pytest

from blindside.reporting.sections.verdict import verdict
from tests.reporting.folders import hitting, record, study, write_audit, write_run, wrong


def judged(tmp_path, *records):
    return verdict(study(write_run(tmp_path, records)))


def test_an_audit_leads_with_its_worst_case(tmp_path):
    found = verdict(study(write_audit(tmp_path, unknown_key=[1])))
    assert found.headline == "Transfer attacks cut the accuracy of model.onnx from 90.0% to 35.0%."
    assert [(value.estimate.value, main) for _, value, main in found.tiles] == [
        *((90, False), (85, False), (35, True), (0, False), (30, False))
    ]
    assert found.threat_model[0] == "The attacker never sees it."
    assert "does not prove robustness" in found.threat_model[1]
    assert (found.notes, found.checks) == (["A note."], [])


def test_two_audits_keep_their_own_thresholds_and_notes(tmp_path):
    write_audit(tmp_path / "victim-1", min_accuracy=10)
    write_audit(tmp_path / "victim-2", victim="other.onnx", min_accuracy=80, notes=["A note.", "Masked."])
    found = verdict(study(tmp_path))
    assert found.headline.startswith("The worst case over transfer attacks on each victim costs it 55.0")
    assert [(check.passed, "other.onnx" in check.text) for check in found.checks] == [
        (True, False),
        (False, True),
    ]
    assert found.notes == ["A note.", "victim-2: Masked."]


@pytest.mark.parametrize(
    ("floor", "passed", "doubtful"),
    [(0, True, False), (35, True, True), (36, False, True), (80, False, False)],
)
def test_the_threshold_is_checked_on_the_worst_case(tmp_path, floor, passed, doubtful):
    (check,) = verdict(study(write_audit(tmp_path, min_accuracy=floor))).checks
    assert (check.passed, "inside the 95% interval" in check.text) == (passed, doubtful)


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ([record("dim", wrong(20)), record("mim", wrong(10))], "accuracy of net from 90.0% to 50.0%"),
        ([record("dim", wrong(10)), record("pgd", wrong(40), white_box=True)], "to 75.0%"),
        ([record("dim", wrong(2))], "No transfer attack that was tried lowers"),
        ([record("dim", wrong(14), true_labels=None)], "changes the answer of net on 25.0%"),
        ([record("su", hitting(1, 30), target=1)], "chosen class on 75.0%"),
        ([record("dim", wrong(8)), record("dim", wrong(24), "timm:b")], "10.0 to 50.0 points"),
        ([record("noise", wrong(8)), record("pgd", wrong(40), white_box=True)], "No black-box attack"),
    ],
)
def test_the_headline_says_what_was_measured(tmp_path, records, words):
    assert words in judged(tmp_path, *records).headline


@pytest.mark.parametrize(("fooled", "doubted"), [(9, True), (30, False)])
def test_an_attack_no_better_than_noise_is_called_so(tmp_path, fooled, doubted):
    found = judged(tmp_path, record("dim", wrong(fooled)), record("noise", wrong(8)))
    assert any("random noise" in line for line in found.lines) == doubted


def test_victims_that_noise_harms_as_much_are_counted(tmp_path):
    runs = [("dim", 9, "timm:a"), ("noise", 8, "timm:a"), ("dim", 30, "timm:b"), ("noise", 8, "timm:b")]
    found = judged(tmp_path, *(record(name, wrong(count), victim) for name, count, victim in runs))
    assert found.lines == ["In 1 of 2 cases, it is not clearly stronger than random noise."]


def test_an_unfair_protocol_is_pointed_out(tmp_path):
    found = judged(tmp_path, record("dim", wrong(20), protocol="same-images", seen_by_victim=3))
    assert [note[:26] for note in found.notes] == ["Some attacks were fitted t", "net was trained on some of"]
