"""Run folders in; `report.html`, `tables/` and `figures/` out."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from blindside.core.version import __version__
from blindside.errors import InputError
from blindside.reporting import content, exports, rates
from blindside.reporting.content import Chapter, Figure, Table
from blindside.reporting.inputs import find_inputs
from blindside.reporting.naming import count, numbered
from blindside.reporting.output import require_folder, write_files
from blindside.reporting.sections import (
    attacks,
    classes,
    comparison,
    cost,
    features,
    gallery,
    pairs,
    provenance,
    verdict,
)
from blindside.reporting.study import ImageSet, Study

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
    study = Study(find_inputs([Path(folder).expanduser() for folder in run_dirs]))
    if not study.image_sets and not study.inputs.comparisons:
        raise InputError("these runs hold no results.csv: score an attack with `blindside test` first")

    summary = verdict.verdict(study)
    compared = {images: pairs.compare(images) for images in study.image_sets}
    chapters = [
        Chapter(comparison.sections(study)),
        *(_chapter(study, images, compared[images]) for images in study.image_sets),
        Chapter(list(filter(None, [features.section(study), provenance.section(study)]))),
    ]
    tables, figures = list(summary.tables), []
    for chapter in chapters:
        for section in chapter.sections:
            items: list[Table | Figure] = [*section.tables, *section.figures]
            for item in items:
                item.name = f"{_slug(chapter.title, 40)} {item.name}"
            tables += section.tables
            figures += section.figures
    files = _exports(tables, figures)
    sheets = attacks.sheet(study), pairs.sheet(compared), classes.sheet(study)
    for name, sheet in zip(SHEETS, sheets, strict=True):
        if not sheet.empty:
            files[f"tables/{name}.csv"] = exports.sheet_to_csv(sheet).encode(errors="replace")
    files["report.html"] = _page(summary, chapters).encode(errors="replace")
    write_files(out, files)
    return out / "report.html"


def _chapter(study: Study, images: ImageSet, compared: list[pairs.Rivals]) -> Chapter:
    sections = [
        attacks.by_victim(study, images),
        pairs.section(compared),
        attacks.by_budget(images),
        attacks.by_defense(images),
        attacks.by_target(images),
        classes.section(images),
        cost.section(study, images),
        gallery.section(study, images),
    ]
    summary = f"{count(images.first['images'], 'image')} at {images.first['image_size']} px"
    return Chapter(list(filter(None, sections)), images.name if len(study.image_sets) > 1 else "", summary)


def _exports(tables: list[Table], figures: list[Figure]) -> dict[str, bytes]:
    """Gives each item its file's name."""
    kinds: list[Sequence[Table | Figure]] = [tables, figures]
    for items in kinds:
        names = numbered([*SHEETS, *(_slug(item.name, 110) for item in items)], "-")
        for item, name in zip(items, names[len(SHEETS) :], strict=True):
            item.name = name
    texts = {f"tables/{one.name}.{suffix}": write(one) for one in tables for suffix, write in FORMATS.items()}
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
