"""Run folders in; `report.html`, `tables/` and `figures/` out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2
import pandas as pd

from blindside.core.classes import numbered_apart
from blindside.core.version import __version__
from blindside.errors import InputError
from blindside.reporting import content, exports, rates
from blindside.reporting.content import Chapter, Figure, Table
from blindside.reporting.naming import count
from blindside.reporting.output import require_folder, write_files
from blindside.reporting.sections import (
    attacks,
    audit,
    classes,
    comparison,
    cost,
    features,
    gallery,
    pairs,
    passes,
    provenance,
    verdict,
)
from blindside.reporting.study import Study

SHEETS = ("all-rates", "all-pairs", "all-classes")
FORMATS = {"csv": exports.to_csv, "md": exports.to_markdown, "tex": exports.to_latex}


def write_report(run_dirs: Sequence[Path], out: Path) -> Path:
    """Write a page, its tables and its figures for some finished runs.

    Args:
        run_dirs: Run folders, or folders above them, which are searched recursively.
        out: The folder to write into. It may hold the runs, or be one of them.

    Returns:
        The path of `report.html`.
    """
    out = Path(out).expanduser()
    require_folder(out)
    study = Study([Path(folder).expanduser() for folder in run_dirs])
    if not study.image_sets and not study.grids.tables:
        raise InputError("these runs hold no results.csv: score an attack with `blindside test` first")

    summary = verdict.verdict(study)
    audit.explain(summary, study)
    chapters = [
        Chapter(comparison.sections(study)),
        *(_chapter(study, results) for results in study.image_sets.values()),
        Chapter([features.section(study), provenance.section(study)]),
    ]
    files = _exports(summary, chapters)
    files["report.html"] = _page(summary, chapters).encode(errors="replace")
    write_files(out, files)
    return out / "report.html"


def _chapter(study: Study, results: pd.DataFrame) -> Chapter:
    sections = [
        attacks.victims(study, results),
        pairs.section(study, results),
        attacks.budgets(results),
        attacks.defenses(results),
        attacks.targets(study, results),
        classes.section(study, results),
        passes.section(results),
        cost.section(study, results),
        gallery.section(study, results),
    ]
    first = study.rows_of(results).iloc[0]
    summary = f"{count(first.images, 'image')} at {first.image_size} px"
    return Chapter(sections, first.image_set if len(study.image_sets) > 1 else "", summary)


def _exports(opening: verdict.Verdict, chapters: list[Chapter]) -> dict[str, bytes]:
    """The files of every table, sheet and figure. Each table and figure is renamed after its file."""
    tables, figures, sheets = list(opening.tables), list(opening.figures), defaultdict(list)
    for chapter in chapters:
        for section in chapter.sections:
            items: list[Table | Figure] = [*section.tables, *section.figures]
            for item in items:
                item.name = f"{_slug(chapter.title, 40)} {item.name}"
            tables += section.tables
            figures += section.figures
            for name, sheet in section.sheets.items():
                if not sheet.empty:
                    sheets[name].append(sheet)
    kinds: list[Sequence[Table | Figure]] = [tables, figures]
    for kind in kinds:
        names = numbered_apart([*SHEETS, *(_slug(item.name, 110) for item in kind)], "-")
        for item, name in zip(kind, names[len(SHEETS) :], strict=True):
            item.name = name
    texts = {f"tables/{one.name}.{suffix}": write(one) for one in tables for suffix, write in FORMATS.items()}
    texts |= {f"tables/{name}.csv": exports.sheet_to_csv(pd.concat(own)) for name, own in sheets.items()}
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    return files | {f"figures/{figure.name}.pdf": figure.pdf for figure in figures}


def _page(summary: verdict.Verdict, chapters: list[Chapter]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("blindside.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["decimal"] = content.decimal
    environment.tests["value"] = lambda entry: isinstance(entry, content.Value)
    environment.tests["label"] = lambda entry: isinstance(entry, content.Label)
    terms = {rates.TITLES[rate]: meaning for rate, meaning in rates.MEANINGS.items()}
    page = environment.get_template("report.html")
    return page.render(verdict=summary, chapters=chapters, terms=terms, version=__version__)


def _slug(text: str, length: int) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:length].rstrip("-")
