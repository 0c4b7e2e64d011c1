"""Which rows of its runs' results make each cell of a grid's table."""

import json

import numpy as np
import pytest
import yaml
from safetensors.numpy import save_file

from blindside.errors import InputError
from blindside.grids.table import GridTable, write_tables
from blindside.reporting.sections import comparison
from tests.reporting.folders import hitting, record, study, write_older_run, write_run, wrong


def measured(plan, out):
    """The table's notes, and the value of each cell by its row and column."""
    write_tables([GridTable(plan)], out, out / "table")
    (table,) = comparison.sections(study(out / "table"))[0].tables
    cells = {
        (name, column): value.estimate and value.estimate.value
        for name, *values in table.rows
        for column, value in zip(table.header[1:], values, strict=True)
    }
    return table.notes, cells


def row(job, answers, victim="clip:RN50", **columns):
    return record("mim", answers, victim, method=job.settings["model.method"], **columns)


@pytest.mark.parametrize("step", [1, -1])
def test_victims_and_defences_are_found_in_any_order(plan, tmp_path, step):
    jpeg = {"class_path": "blindside.defenses.Jpeg"}
    define = {"defenses": {"usual": jpeg, "fine": jpeg | {"init_args": {"quality": 90}}}}
    define["models"] = {"small": {"spec": "clip:RN50", "size": 8}}
    planned = plan(victims=["clip:RN50", "small"], defenses=["usual", "fine"], define=define)
    (job,) = planned.jobs
    rows = []
    for victim, fooled in (("clip:RN50", 8), ("clip:RN50 #2", 24)):
        for quality, more in (("75", 0), ("90", 4)):
            settings = json.dumps({"defense": "Jpeg", "quality": quality})
            rows.append(row(job, wrong(fooled + more), victim, defense=quality, defense_settings=settings))
    write_run(job.folder(tmp_path), rows[::step])
    assert measured(planned, tmp_path)[1] == {
        ("mim / usual", "clip:RN50"): 10,
        ("mim / fine", "clip:RN50"): 20,
        ("mim / usual", "small"): 50,
        ("mim / fine", "small"): 60,
    }


def test_a_victim_is_found_after_its_file_has_moved(plan, tmp_path):
    (tmp_path / "new.onnx").write_text("weights")
    planned = plan(victims="ours", define={"models": {"ours": {"spec": str(tmp_path / "new.onnx")}}})
    (job,) = planned.jobs
    folder = write_run(job.folder(tmp_path), [row(job, wrong(8), "old.onnx")])
    (folder / "config.yaml").write_text(yaml.safe_dump({"model": {"victims": ["old.onnx"]}}))
    assert measured(planned, tmp_path)[1] == {("mim", "ours"): 10}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("by_generator", [False, True])
def test_targets_are_found_by_name_or_index_in_any_order(plan, tmp_path, step, by_generator):
    file = tmp_path / "generator.safetensors"
    save_file({"x": np.zeros(1)}, file, {"blindside": json.dumps({"classes": ["owl", "dog", "cat", "fox"]})})
    attack, owl = (str(file), 0) if by_generator else ("mim", 3)
    planned = plan(attacks=attack, targets=[owl, "Dog"], columns=["targets"])
    (job,) = planned.jobs
    write_run(job.folder(tmp_path), [row(job, hitting(aim, 10 * aim), target=aim) for aim in (3, 1)][::step])
    assert measured(planned, tmp_path)[1] == {(attack, str(owl)): 75, (attack, "Dog"): 25}


def test_a_damaged_run_leaves_its_cell_empty(plan, tmp_path):
    planned = plan(attacks=["mim", "dim"])
    for job in planned.jobs:
        write_run(job.folder(tmp_path), [row(job, wrong(8))])
    planned.jobs[1].product(tmp_path).write_text("")
    notes, cells = measured(planned, tmp_path)
    assert cells == {("mim", "clip:RN50"): 10, ("dim", "clip:RN50"): None}
    assert any("unfinished jobs are empty: test dim" in note for note in notes)


def test_seeds_from_before_and_after_rows_held_their_identity_make_one_cell(plan, tmp_path):
    planned = plan(seeds=[0, 1])
    older, newer = planned.jobs
    write_older_run(older.folder(tmp_path), [row(older, wrong(8))], {"attack": {"steps": 10}})
    write_run(newer.folder(tmp_path), [row(newer, wrong(16), seed=1, attack_settings='{"steps": "10"}')])
    write_tables([GridTable(planned)], tmp_path, tmp_path)
    ((_, value),) = comparison.sections(study(tmp_path))[0].tables[0].rows
    assert (value.figure, value.remarks) == ("20.0", ["2 seeds, SD 14.1"])
    assert value.interval


def test_each_step_is_a_cell_of_one_run(plan, tmp_path):
    (tmp_path / "paper.csv").write_text("row,clip:RN50\nlate / 3,21\nlate / 6,95\n")
    define = {"attacks": {"late": {"config": "mim", "setup_steps": 1}}}
    planned = plan(attacks=["mim", "late"], steps=[3, 6], define=define, quoted="paper.csv")
    plain, late = planned.jobs
    assert [job.settings["model.score_at"] for job in (plain, late)] == [[3, 6], [2, 5]]
    write_run(plain.folder(tmp_path), [row(plain, wrong(8), step=3), row(plain, wrong(24), step=6)])
    write_run(late.folder(tmp_path), [row(late, wrong(12), step=2), row(late, wrong(16), step=5)])
    notes, cells = measured(planned, tmp_path)
    assert {name: value for (name, _), value in cells.items()} == {
        "mim / 3": 10,
        "mim / 6": 50,
        "late / 3": 20,
        "late / 6": 30,
    }
    assert "Quoted figures that lie in our 95% interval: 1 of 2." in notes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"steps": [3, 6], "rows": "attacks"}, "would average over steps"),
        ({"steps": 3, "attacks": "gap"}, "gap is a generator"),
        ({"steps": [5, 11]}, "mim ends before step 11"),
        ({"steps": 0}, "steps: should be greater than 0"),
        ({"test": {"model.score_at": [3]}}, "use steps"),
        ({"steps": 1, "define": {"attacks": {"mim": {"config": "mim", "setup_steps": 1}}}}, "no step 1"),
    ],
)
def test_steps_that_cannot_be_shown_are_refused(plan, keys, message):
    with pytest.raises(InputError, match=message):
        GridTable(plan(**keys))
