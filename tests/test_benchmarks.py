"""The table of `make bench`."""

import shlex

from benchmarks.suite import Case, run_cases
from benchmarks.table import Table


def python(name, code, expected=0):
    return Case(name, "tiny", f"python -c {shlex.quote(code)}", expected, read_note=str.strip)


def no_room(path):
    raise OSError("no room")


def test_each_row_is_written_as_it_comes_whatever_became_of_the_others(tmp_path):
    table = Table(tmp_path / "table.md", "Abacus")
    cases = [
        Case("help", "tiny", "blindside --help", 0),
        Case("refused", "tiny", "blindside report ../nothing", 0),
        python("unprepared", "open('../weights')"),
        python("long", "pass", expected=10_000),
        python("reader", "print(len(open('../table.md').readlines()), open('../word').read())"),
    ]
    inputs = {"weights": no_room, "word": lambda path: path.write_text("a|b")}
    run_cases(cases, inputs, tmp_path, table, seconds=600)

    headings, _, *lines = (line[2:-2].split(" | ") for line in table.path.read_text().splitlines())
    rows = {line[0]: dict(zip(headings, line, strict=True)) for line in lines}
    assert [row["Outcome"] for row in rows.values()] == ["done", "failed", "failed", "left out", "done"]
    assert float(rows["help"]["Seconds"]) > 0
    assert rows["help"]["Device"] == "Abacus"
    assert rows["refused"]["Note"].startswith("status 2: blindside report: error")
    assert "no room" in rows["unprepared"]["Note"]
    assert rows["reader"]["Note"] == r"6 a\|b"  # it found the headings and the four rows before its own
    assert "usage: blindside report" in table.log.read_text()


def test_a_case_that_hangs_is_stopped(tmp_path):
    table = Table(tmp_path / "table.md", "Abacus")
    (row,) = run_cases([python("hung", "import signal; signal.pause()")], {}, tmp_path, table, seconds=1.5)
    assert row.outcome == "timed out"
