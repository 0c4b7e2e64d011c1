"""The report's charts. Each is narrow enough to read on a phone, and is drawn once as SVG and once as PDF."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from blindside.reporting.content import Figure, decimal, marked
from blindside.reporting.rates import Estimate

WIDTH = 4.3  # inches
INK, GREY, PALE, RED = "#1c2430", "#9aa3af", "#e6e9ed", "#c9493a"
COLOURS = (
    *("#4a86c8", "#d9782d", "#2a9477", "#a4539b", "#6b7f1f"),
    *("#56b4e9", "#5c3a21", "#c9a800", "#4b3f9e", "#e58fb0"),
)
MARKERS = "osD^vPX"
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,  # or a name such as $x$ would be typeset, or fail to parse
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


@dataclass(frozen=True)
class Series:
    """Estimates by category or by x. A `quoted` series is drawn hollow, in the colour of the one before."""

    name: str
    points: Mapping[Any, Estimate]
    colour: str | None = None
    quoted: bool = False


@dataclass(frozen=True)
class Chart:
    """The words of a figure. Each method draws one kind."""

    name: str
    title: str
    caption: str = ""

    def bars(self, series: Sequence[Series], axis: str, colours: Mapping[str, str] | None = None) -> Figure:
        """Horizontal bars, grouped by category. `colours` picks out categories of a single series."""
        categories = list(dict.fromkeys(category for one in series for category in one.points))
        ticks = [_fit(category, 22, lines=3) for category in categories]
        lines = max(tick.count("\n") + 1 for tick in ticks)
        pitch = max(0.15 * len(series) + 0.09, 0.135 * lines + 0.04)
        thickness = 0.15 / pitch

        def draw(canvas: Canvas) -> None:
            axes, handles = canvas.subplots(), []
            for number, (one, colour) in enumerate(zip(series, _colours(series), strict=True)):
                shift = (number - (len(series) - 1) / 2) * thickness
                at = [categories.index(category) + shift for category in one.points]
                points = list(one.points.values())
                edges = [(colours or {}).get(category, colour) for category in one.points]
                fills = ["white" if one.quoted else edge for edge in edges]
                values = [point.value for point in points]
                handles.append(axes.barh(at, values, 0.8 * thickness, color=fills, ec=edges, lw=0.8)[0])
                axes.hlines(at, *_ends(points), color=INK, lw=0.8)
                for y, point, end in zip(at, points, _ends(points)[1], strict=True):
                    label = marked(f"  {decimal(point.value)}", point.white_box)
                    axes.text(max(end, 0), y, label, va="center", size=7.5, in_layout=False)
            lows, highs = _ends([point for one in series for point in one.points.values()])
            left, right = min(0, *lows), max(1, *highs)
            axes.set_xticks(
                [x for x in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(left, right) if x <= 100]
            )
            axes.set_yticks(range(len(ticks)), ticks)
            axes.set(xlim=(left, right + 0.19 * (right - left)), ylim=(len(ticks) - 0.45, -0.55), xlabel=axis)
            axes.tick_params(axis="y", length=0)
            axes.grid(axis="x")
            if len(series) > 1:
                _legend(canvas, handles, [one.name for one in series])

        return self._render(draw, 0.6 + pitch * len(categories))

    def lines(self, series: Sequence[Series], x_axis: str, y_axis: str) -> Figure:
        def draw(canvas: Canvas) -> None:
            axes = canvas.subplots()
            _plot(canvas, axes, series)
            ticks = sorted({x for one in series for x in one.points})
            if min(np.diff(ticks), default=1) >= (ticks[-1] - ticks[0]) / 16:
                axes.set_xticks(ticks, [f"{x:g}" for x in ticks])
            axes.set(xlabel=_fit(x_axis, 56), ylabel=y_axis)

        return self._render(draw, 2.6)

    def scatter(self, series: Sequence[Series], x_axis: str, y_axis: str) -> Figure:
        """One point for each series, on a logarithmic x axis."""

        def draw(canvas: Canvas) -> None:
            axes = canvas.subplots()
            _plot(canvas, axes, series)
            powers = np.log10([x for one in series for x in one.points])
            limits = 10 ** np.floor(powers.min() - 0.05), 10 ** np.ceil(powers.max() + 0.05)
            axes.set(xscale="log", xlim=limits, xlabel=x_axis, ylabel=y_axis)
            axes.xaxis.set(major_locator=LogLocator(numticks=8), minor_locator=NullLocator())
            axes.xaxis.set_major_formatter("{x:,g}")

        return self._render(draw, 2.6)

    def maps(
        self, panels: Mapping[str, NDArray[Any]], labels: NDArray[Any], classes: Sequence[str]
    ) -> Figure:
        """N x 2 points side by side, coloured by `labels`, which index `classes`."""

        def draw(canvas: Canvas) -> None:
            for axes, (title, points) in zip(canvas.subplots(1, len(panels)), panels.items(), strict=True):
                handles = [
                    axes.plot(
                        *points[labels == n].T, ls="", ms=3, mew=0, **_look(n, COLOURS[n % len(COLOURS)])
                    )[0]
                    for n in range(len(classes))
                ]
                axes.set(title=title, xticks=[], yticks=[])
                axes.spines[:].set(visible=True, color=PALE)
            _legend(canvas, handles, classes)

        return self._render(draw, 2.3)

    def histograms(self, samples: Mapping[str, NDArray[Any]], axis: str) -> Figure:
        def draw(canvas: Canvas) -> None:
            axes = canvas.subplots()
            pooled = np.concatenate(list(samples.values()))
            step = (np.ptp(pooled) or 1) / 36
            bins = step * np.arange(pooled.min() // step, pooled.max() // step + 2)  # zero is an edge
            handles = [
                axes.stairs(*np.histogram(values, bins), fill=True, alpha=0.7, color=colour)
                for values, colour in zip(samples.values(), (GREY, *COLOURS), strict=False)
            ]
            axes.axvline(0, color=INK, lw=0.7, ls=":")
            axes.set(xlabel=axis, ylabel="Images")
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            _legend(canvas, handles, list(samples))

        return self._render(draw, 2.6)

    def _render(self, draw: Callable[[Canvas], None], height: float) -> Figure:
        svg, pdf = io.StringIO(), io.BytesIO()
        with (
            matplotlib.style.context(["default", STYLE | {"svg.hashsalt": self.title}]),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the page uses the reader's fonts
            canvas = Canvas((WIDTH, height), layout="constrained")
            draw(canvas)
            canvas.get_layout_engine().execute(canvas)  # type: ignore[union-attr]
            canvas.set_layout_engine(None)  # or each format would be laid out and drawn twice
            canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
            canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        # Inside a page, the prologue is invalid and every chart's groups would have the same ids.
        inline = re.sub(r'(?<=<g) id="[^"]*"', "", svg.getvalue()[svg.getvalue().index("<svg") :])
        return Figure(self.name, self.title, inline, pdf.getvalue(), self.caption)


def _plot(canvas: Canvas, axes: Axes, series: Sequence[Series]) -> None:
    handles = []
    for number, (one, colour) in enumerate(zip(series, _colours(series), strict=True)):
        xs = sorted(one.points)
        points = [one.points[x] for x in xs]
        look = _look(number - 1 if one.quoted else number, colour)
        if one.quoted:
            look.update(ls="--", mfc="white")
        handles += axes.plot(
            xs, [point.value for point in points], ms=4.5, lw=1.3 if len(xs) > 1 else 0, **look
        )
        axes.vlines(xs, *_ends(points), color=colour, lw=0.9, alpha=0.6)
    axes.axhline(0, color=GREY, lw=0.6)
    axes.grid(axis="y")
    _legend(canvas, handles, [one.name for one in series])


def _legend(canvas: Canvas, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Below the axes, in a strip that is added to the figure's height."""
    texts = [_fit(name, 54, lines=2) for name in names]
    columns = max(1, min(3, len(texts), 60 // (max(map(len, texts)) + 6)))
    blanks = [" "] * len(texts)  # names are set afterwards, as some versions hide those that begin with _
    legend = canvas.legend(handles, blanks, loc="outside lower center", ncols=columns, columnspacing=1.2)
    for slot, text in zip(legend.get_texts(), texts, strict=True):
        slot.set_text(text)
    lines = sum(text.count("\n") + 1 for text in texts)
    canvas.set_figheight(canvas.get_figheight() + 0.15 + 0.17 * math.ceil(lines / columns))


def _colours(series: Sequence[Series]) -> list[str]:
    colours: list[str] = []
    used = 0
    for one in series:
        if one.colour or (one.quoted and colours):
            colours.append(one.colour or colours[-1])
        else:
            colours.append(COLOURS[used % len(COLOURS)])
            used += 1
    return colours


def _look(number: int, colour: str) -> dict[str, Any]:
    return {"color": colour, "marker": MARKERS[number % len(MARKERS)]}


def _ends(points: Sequence[Estimate]) -> tuple[list[float], list[float]]:
    lows = [point.value if point.low is None else point.low for point in points]
    return lows, [point.value if point.high is None else point.high for point in points]


def _fit(text: str, width: int, lines: int = 1) -> str:
    """Wrapped, and cut in the middle if too long: the end of a name is what tells it from its namesakes."""
    wrapped = textwrap.wrap("".join(letter if letter.isprintable() else " " for letter in text), width)
    if len(wrapped) > lines:
        wrapped = [*wrapped[: lines - 1], "…" + " ".join(wrapped)[1 - width :]]
    return "\n".join(wrapped)
