"""Run folders in; `report.html`, `tables/` and `figures/` out."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from blindside import __version__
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
from blindside.reporting.study import Scene, Study

FORMATS = {"csv": exports.to_csv, "md": exports.to_markdown, "tex": exports.to_latex}


def write_report(run_dirs: Sequence[Path], out: Path) -> Path:
    """Report on every run below `run_dirs`, which `out` may hold or be one of. Returns `report.html`."""
    out = Path(out).expanduser()
    require_folder(out)
    study = Study(find_inputs([Path(folder).expanduser() for folder in run_dirs]))
    if not study.scenes and not study.inputs.comparisons:
        raise InputError("these runs hold no results.csv: score an attack with `blindside test` first")

    summary = verdict.verdict(study)
    compared = {scene: pairs.compare(scene) for scene in study.scenes}
    chapters = [
        Chapter(comparison.sections(study)),
        *(_chapter(study, scene, compared[scene]) for scene in study.scenes),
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
    sheets = [attacks.sheet(study), pairs.sheet(compared), classes.sheet(study)]
    files = _exports(tables, [sheet for sheet in sheets if sheet.rows], figures)
    files["report.html"] = _page(summary, chapters).encode(errors="replace")
    write_files(out, files)
    return out / "report.html"


def _chapter(study: Study, scene: Scene, compared: list[pairs.Contest]) -> Chapter:
    sections = [
        attacks.by_victim(study, scene),
        pairs.section(compared),
        attacks.by_budget(scene),
        attacks.by_defense(scene),
        attacks.by_target(scene),
        classes.section(scene),
        cost.section(study, scene),
        gallery.section(study, scene),
    ]
    summary = f"{count(scene.images.count, 'image')} at {scene.images.size} px"
    return Chapter(list(filter(None, sections)), scene.name if study.scenes[1:] else "", summary)


def _exports(tables: list[Table], sheets: list[Table], figures: list[Figure]) -> dict[str, bytes]:
    """Gives each item its file's name. Sheets are too long to typeset, so they are written only as CSV."""
    kinds: list[Sequence[Table | Figure]] = [[*sheets, *tables], figures]
    for items in kinds:
        for item, name in zip(items, numbered([_slug(item.name, 110) for item in items], "-"), strict=True):
            item.name = name
    texts = {f"tables/{sheet.name}.csv": exports.to_csv(sheet) for sheet in sheets}
    texts |= {
        f"tables/{one.name}.{suffix}": write(one) for one in tables for suffix, write in FORMATS.items()
    }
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
