"""Names that look like markup, formulas or commands stay text in every format."""

import html
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from blindside.reporting import exports
from blindside.reporting.console import print_results
from blindside.reporting.content import Table
from blindside.reporting.report import write_report
from blindside.runs.results import COLUMNS, make_table
from tests.reporting.folders import Page, read_table, record, write_audit, write_run, wrong

CLASSES = ("<img src=x>", "=SUM(A1)", "a_b & c%", r"$\x{$ [#]|~^")
VICTIM = "</script><q>.onnx"
ODD = [*CLASSES, "[1em]", "*a* `b`", "Zoë's 猫", "two\nlines", "\\input{x}", "-1", "@a", "!`"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = write_audit(tmp_path_factory.mktemp("audit"), CLASSES, f"timm:{VICTIM}", notes=["<q>note"])
    return write_report([folder], folder).parent


def test_names_stay_text_on_the_page_and_in_its_charts(out):
    page = Page(out / "report.html")
    assert all(name in page.text for name in (*CLASSES, VICTIM, "<q>note"))
    assert all(f"{name} (10)" in page.pieces for name in CLASSES)  # a chart's labels
    assert "q" not in {tag for tag, _ in page.elements}


def test_the_page_needs_no_other_file(out):
    elements = Page(out / "report.html").elements
    links = [value for _, own in elements for name, value in own.items() if name.endswith(("src", "href"))]
    assert {link[0] if link[0] == "#" else link[:5] for link in links} == {"#", "data:"}
    assert {link[1:] for link in links if link[0] == "#"} <= {own.get("id") for _, own in elements}


def test_a_spreadsheet_runs_no_name(out):
    names = {row["class"] for row in read_table(out / "tables" / "all-classes.csv")}
    assert names == set(CLASSES) - {"=SUM(A1)"} | {"'=SUM(A1)"}


@pytest.mark.parametrize("text", ["=SUM(A1)", "-2+3", "@a [bold]b[/bold] :smile:"])
def test_names_stay_text_in_the_results_and_on_the_terminal(text, tmp_path, capsys):
    rows = [record("noise", wrong(0), text, [text] * 4, image_names=[text] * 40)]
    write_run(tmp_path, rows)
    print_results(make_table(rows), ["noise"])

    (row,), prediction = read_table(tmp_path / "results.csv"), read_table(tmp_path / "predictions.csv")[0]
    assert list(row) == COLUMNS
    assert row["victim"] == prediction["image"] == prediction["class"] == f"'{text}"
    assert (row["accuracy_drop"], row["white_box"], row["target"]) == ("-10.0", "false", "")
    assert text in capsys.readouterr().out


def test_markdown_renders_each_name_as_itself():
    text = exports.to_markdown(Table("t", "Title", ["Name", "Images"], [[name, 1] for name in ODD]))
    cells = re.findall("<td>(.*)</td>", MarkdownIt().enable("table").render(text))
    assert not any("<" in cell for cell in cells)
    assert list(map(html.unescape, cells)) == [name.replace("\n", " ") for name in ODD]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_latex_table_compiles(out, tmp_path):
    odd = exports.to_latex(Table("t", ODD[3], ["Name", ODD[2]], [[name, -1.0] for name in ODD * 5], ODD))
    (tmp_path / "odd.tex").write_text(odd)
    files = [tmp_path / "odd.tex", *(out / "tables").glob("*.tex")]
    assert len(files) > 10
    for file in files:
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", file]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
        assert "Overfull \\hbox" not in done.stdout, file
