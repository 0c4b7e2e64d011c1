"""A table as CSV, Markdown or LaTeX. Names stay text in each."""

import html
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from blindside.core.files import write_csv
from blindside.reporting.content import Entry, Label, Table, Value, decimal

PAGE_ROWS = 45
LATEX_SYMBOLS = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*-'"},  # no optional argument to \\, and no ligature
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "`": "{}`"},
    **{"†": r"$^\dagger$", "−": "$-$", "×": r"$\times$", "±": r"$\pm$", "·": r"$\cdot$", "∞": r"$\infty$"},
    **{"ε": r"$\varepsilon$", "α": r"$\alpha$", "σ": r"$\sigma$", "→": r"$\to$", "↑": r"$\uparrow$"},
    **{"\N{EN DASH}": "--", "—": "---", "…": r"\ldots{}", "\N{RIGHT SINGLE QUOTATION MARK}": "{'}"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "ł": r"\l{}"},
}
LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def to_csv(table: Table) -> str:
    """Numbers stay numbers: a column of rates becomes one column for each part that any of its cells has."""
    header, columns = [], []
    for index, title in enumerate(table.header):
        cells = [_parts(row[index]) for row in table.rows]
        for part in dict.fromkeys(["", *(part for cell in cells for part in cell)]):
            column = [cell.get(part) for cell in cells]
            if not part or any(value is not None for value in column):
                header.append(f"{title}: {part}" if part else title)
                columns.append(column)
    return _csv(header, zip(*columns, strict=True))


def sheet_to_csv(sheet: pd.DataFrame) -> str:
    return _csv(list(sheet), sheet.itertuples(index=False, name=None))


def to_markdown(table: Table) -> str:
    header, *rows = (f"| {' | '.join(map(_markdown, row))} |" for row in _text_rows(table))
    rule = "".join("|---:" if table.numeric(column) else "|---" for column in range(len(table.header))) + "|"
    lines = [f"### {_markdown(table.title)}", "", header, rule, *rows, "", _markdown(" ".join(table.notes))]
    return "\n".join(lines).rstrip() + "\n"


def to_latex(table: Table) -> str:
    """A whole document on a page as wide as the table. It needs only packages that every TeX install has."""
    texts = list(_text_rows(table))
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in texts)
    letters = sum(max(map(_printed_length, column)) + 3 for column in zip(*texts, strict=True))
    width = min(max(21, 4 + letters // 5), 500)  # cm; TeX allows 575
    alignment = "".join("r" if table.numeric(column) else "l" for column in range(len(table.header)))
    caption, top = rf"\caption{{{_latex(table.title)}}}", (r"\toprule", header, r"\midrule")
    if len(rows) > PAGE_ROWS:  # only then, because a longtable's columns line up on the second run
        body = [rf"\begin{{longtable}}{{{alignment}}}", rf"{caption} \\", *top, r"\endhead"]
        body += [*rows, r"\bottomrule", r"\end{longtable}"]
    else:
        body = [r"\begin{table}[!ht]", r"\centering", caption, r"\smallskip"]
        body += [rf"\begin{{tabular}}{{{alignment}}}", *top, *rows, r"\bottomrule"]
        body += [r"\end{tabular}", r"\end{table}"]
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,longtable}",
        rf"\usepackage[paperwidth={width}cm,paperheight=29.7cm,margin=2cm]{{geometry}}",
        r"\begin{document}",
        *body,
        rf"\noindent{{\small\raggedright {_latex(' '.join(table.notes))}\par}}",
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _csv(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    def stored(cell: object) -> object:
        if not isinstance(cell, float):
            return cell
        return None if math.isnan(cell) else round(float(cell), 4) + 0.0  # adding zero turns −0.0 into 0.0

    stream = io.StringIO()
    write_csv(stream, header, (map(stored, row) for row in rows))
    return stream.getvalue()


def _parts(entry: Entry) -> dict[str, object]:
    if isinstance(entry, Label):
        return {"": entry.text, "note": entry.remark or None}
    if not isinstance(entry, Value):
        return {"": entry}
    parts: dict[str, object] = {}
    if found := entry.estimate:
        parts = {"": found.value, "low": found.low, "high": found.high, "seeds": found.seeds}
        parts |= {"sd": found.spread, "white_box": found.white_box or None}
    return parts | {"quoted": entry.quoted, "note": entry.remark or None}


def _text_rows(table: Table) -> Iterator[list[str]]:
    lines: list[Sequence[Entry]] = [table.header, *table.rows]
    for row in lines:
        yield [" ".join(_text(entry).split()) for entry in row]


def _text(entry: Entry) -> str:
    if isinstance(entry, Label):
        return f"{entry.text} ({entry.remark})" if entry.remark else entry.text
    if isinstance(entry, Value):
        measured = entry.figure + (f" [{entry.interval}]" if entry.interval else "")
        quoted = "" if entry.quoted is None else f"quoted: {entry.quoted:g}"
        return "; ".join(filter(None, [measured, *entry.remarks, quoted]))
    if isinstance(entry, float):
        return decimal(entry)
    return "" if entry is None else str(entry)


def _markdown(text: str) -> str:
    return html.escape(re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", " ".join(text.split())), quote=False)


def _latex(text: str) -> str:
    return "".join(map(_latex_letter, unicodedata.normalize("NFC", " ".join(text.split()))))


def _latex_letter(letter: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so such a letter is given by its code point."""
    if letter in LATEX_SYMBOLS:
        return LATEX_SYMBOLS[letter]
    if letter.isascii() and letter.isprintable():
        return letter
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in LATEX_ACCENTS:
        return f"\\{LATEX_ACCENTS[accents[0]]}{{{base}}}"
    return f"{{[}}U+{ord(letter):04X}{{]}}"


def _printed_length(text: str) -> int:
    return len(text) + 9 * _latex(text).count("U+")
