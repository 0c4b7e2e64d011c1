import html
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import torch

from blindside.cli import main
from tests import toys
from tests.reporting.folders import Page, read_table, record, write_audit, write_older_run, write_run, wrong

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


def report(*folders, out):
    main(["report", *map(str, folders), "--out", str(out)])
    return Page(out / "report.html")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", [record("dim", wrong(20)), record("noise", wrong(6))])


@pytest.fixture(scope="module")
def scored(images, victim, tmp_path_factory):
    """A real test, with two budgets and a defence, on a victim and on its own surrogate."""
    folder = tmp_path_factory.mktemp("real") / "mim"
    options = {"model.surrogate": "tests.toys.Tint", "model.eps": ["4/255", "16/255"]}
    toys.score("mim defenses/jpeg", images, folder, [victim, "tests.toys.Tint"], options)
    return folder


def test_a_real_run_is_reported_with_its_own_numbers(scored, victim, tmp_path):
    page = report(scored, victim.parent, out=tmp_path)

    rates = read_table(tmp_path / "tables" / "all-rates.csv")
    columns = ("attack", "defense", "eps", "white_box")
    reported = [
        (*map(row.get, columns), float(row["value"])) for row in rates if row["rate"] == "fooling_rate"
    ]
    results = read_table(scored / "results.csv")
    assert sorted(reported) == sorted((*map(row.get, columns), float(row["fooling_rate"])) for row in results)
    assert all(
        word in page.text for word in ("Budget", "Defences", "Cost", "torch", results[0]["victim_hash"])
    )
    assert sum(tag == "img" for tag, _ in page.elements) == 3 * 4
    pdfs = [path.read_bytes()[:5] for path in (tmp_path / "figures").iterdir()]
    assert pdfs == [b"%PDF-"] * sum(tag == "svg" for tag, _ in page.elements)


def test_a_folder_without_card_gallery_or_config_opens_whole(scored, tmp_path):
    absent = shutil.ignore_patterns("run.json", "gallery.npz", "config.yaml")
    page = report(shutil.copytree(scored, tmp_path / "bare", ignore=absent), out=tmp_path / "out")
    rows = read_table(scored / "results.csv")
    assert len(read_table(tmp_path / "out" / "tables" / "all-rates.csv")) == 4 * len(rows)
    assert "img" not in {tag for tag, _ in page.elements}
    assert "not recorded" in page.text


def test_each_split_gets_a_chapter(run, tmp_path):
    other = record("dim", wrong(8), split="cars/test", split_fingerprint="def", true_labels=None)
    page = report(run, write_run(tmp_path / "cars", [other]), out=tmp_path / "out")
    assert sum(own.get("class") == "chapter" for _, own in page.elements) == 2
    assert {row["split"] for row in read_table(tmp_path / "out/tables/all-rates.csv")} == {
        "pets/test",
        "cars/test",
    }


def test_a_report_inside_its_run_changes_nothing_else_and_repeats_exactly(run):
    before = contents(run)
    report(run, out=run)
    first = contents(run)
    report(run, out=run)
    assert before.items() <= first.items()
    assert contents(run) == first


def test_a_new_report_removes_only_the_last_ones_files(run, tmp_path):
    out = tmp_path / "out"
    report(write_run(tmp_path / "other", [record("dim", wrong(8), eps=4)]), out=out)
    (out / "tables" / "mine.csv").write_text("mine")
    report(run, out=out)
    assert [path.name for path in out.glob("tables/*eps*.csv")] == ["untargeted-eps-16.csv"]
    assert (out / "tables" / "mine.csv").read_text() == "mine"


def test_a_users_file_is_never_overwritten(run, tmp_path, refused):
    (tmp_path / "report.html").write_text("mine")
    with refused("report.html", "not from an earlier report"):
        report(run, out=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_wrong_folders_are_refused(run, tmp_path, refused):
    (tmp_path / "foreign").mkdir()
    (tmp_path / "foreign" / "results.csv").write_text("epoch,loss\n")
    with refused("missing is not a folder"):
        report(run, tmp_path / "missing", out=tmp_path / "out")
    with refused("foreign holds no finished run"):
        report(run, tmp_path / "foreign", out=tmp_path / "out")
    with refused("results.csv is not a folder"):
        report(run, out=run / "results.csv")
    (run / "results.csv").unlink()
    (run / "config.yaml").write_text("model: {}")
    with refused("no results.csv"):
        report(run, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "name",
    [
        *("results.csv", "predictions.csv", "run.json", "gallery.npz", "features.npz"),
        *("audit.json", "comparison.json"),
    ],
)
def test_a_damaged_file_is_named(run, tmp_path, refused, name):
    (run / name).write_text("{ not what it should be")
    with refused(name):
        report(run, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_damaged_config_is_named_where_the_results_need_it(tmp_path, refused):
    run = write_older_run(tmp_path / "run", [record("dim", wrong(20))])
    (run / "config.yaml").write_text("{ not what it should be")
    with refused("config.yaml"):
        report(run, out=tmp_path / "out")


def test_a_report_clears_its_own_leftovers_and_leaves_a_running_jobs(run):
    ours = [".report.html.7.partial", "..report-files.7.partial", "tables/.a.csv.7.partial"]
    for name in [*ours, "figures/.a.pdf.7.partial", ".last.ckpt.8.partial"]:
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text("half")
    report(run, out=run)
    assert [path.name for path in run.rglob("*.partial")] == [".last.ckpt.8.partial"]


def test_predictions_of_another_run_are_refused(run, tmp_path, refused):
    other = write_run(tmp_path / "other", [record("dim", wrong(21)), record("noise", wrong(6))])
    shutil.copy(other / "predictions.csv", run)
    with refused("do not match"):
        report(run, out=tmp_path / "out")


def test_the_command_loads_no_torch(run):
    code = "import sys; from blindside.cli import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "report", run, "--out", run], text=True)
    assert printed.splitlines() == [f"Wrote {run / 'report.html'}", "False"]


# Chromium's window cannot be as narrow as a phone, but a frame can.
PHONE = """<iframe width="360" srcdoc="{page}" onload="
  const page = this.contentDocument, [first, second] = page.querySelectorAll('select');
  page.querySelectorAll('details').forEach(one => one.open = true);
  [first.value, second.value] = ['noise', 'worst-case'];
  first.onchange();
  const spill = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  document.body.textContent = JSON.stringify([spill, page.querySelector('output').textContent]);
"></iframe>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_fits_a_phone_and_compares_the_chosen_attacks(tmp_path):
    folder = write_audit(tmp_path / "audit", victim="a_long_name_" * 6 + ".onnx")
    report(folder, out=folder)
    frame = PHONE.format(page=html.escape((folder / "report.html").read_text("utf-8")))
    (tmp_path / "phone.html").write_text(f'<meta charset="utf-8">{frame}', "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", (tmp_path / "phone.html").as_uri()]
    shown = subprocess.run([CHROMIUM, *flags], capture_output=True, encoding="utf-8", timeout=120).stdout
    spill, answer = json.loads(re.search("<body>(.*)", shown.replace("</body>", "\n"))[1])
    assert spill == 0
    assert answer.startswith("worst-case is stronger.")
    assert "5.0 for the first and 55.0 for the second: a difference of −50.0 points" in answer


def test_two_graphs_with_one_set_of_weights_are_two_victims(images, tmp_path):
    file = tmp_path / "model.pt2"
    for name, layer in {"plain": torch.nn.Identity(), "defended": torch.nn.AvgPool2d(2)}.items():
        torch.export.save(
            torch.export.export(torch.nn.Sequential(layer, toys.Tint()), (toys.random_images(),)), file
        )
        toys.score("noise", images, tmp_path / "runs" / name, [file], {"seed_everything": len(name)})
    main(["report", str(tmp_path / "runs"), "--out", str(tmp_path / "report")])
    assert len({row["victim"] for row in toys.read_csv(tmp_path / "report/tables/all-rates.csv")}) == 2
