"""Draws with matplotlib, into SVG. Nothing is told apart by colour alone."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from warnings import catch_warnings

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensemble.common.arrays import Floats, Ints
from ensemble.scoring.calibration import Reliability
from ensemble.scoring.scores import Counts

_INK, _ACCENT, _MUTED, _BLANK = "#1f2933", "#0072b2", "#8794a1", "#e4e2de"
_LINES: tuple[dict[str, Any], ...] = (
    {"color": _ACCENT, "marker": "o"},
    {"color": "#d55e00", "marker": "s", "linestyle": "--"},
    {"color": "#009e73", "marker": "^", "linestyle": ":"},
)
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _MUTED,
    "text.color": _INK,
    "legend.frameon": False,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    "svg.hashsalt": "ensemble",  # The same data then gives the same bytes.
    "text.parse_math": False,  # A name with dollar signs stays text.
    "text.usetex": False,
}
_WIDTH, _HEIGHT, _ROW = 4.8, 3.1, 0.3
_MAX_NAME_LENGTH = 24
MAX_DETAILED = 16
"""Past this many rows or points, a plot is drawn more tightly."""


@contextmanager
def drawing() -> Iterator[None]:
    """Applies the report's matplotlib style, and restores the caller's afterwards."""
    style = matplotlib.style.context(["default", _STYLE])
    # The warnings are of glyphs that matplotlib lacks, which the reader's browser will have.
    with style, catch_warnings(action="ignore", category=UserWarning):
        yield


def intervals(scores: Mapping[str, tuple[float, float, float]], chosen: str, label: str) -> str:
    """Draws each system's score, with the low and the high end of its interval."""
    row_height = _ROW if len(scores) <= MAX_DETAILED else 0.17
    figure, axes = _figure(height=0.8 + row_height * len(scores))
    for row, (name, (f1, low, high)) in enumerate(scores.items()):
        colour, marker = (_ACCENT, "D") if name == chosen else (_INK, "o")
        axes.plot([100 * low, 100 * high], [row, row], color=colour, linewidth=1.2)
        axes.plot(100 * f1, row, marker, color=colour)
    if chosen in scores:
        axes.axvline(100 * scores[chosen][0], color=_ACCENT, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(scores)), _short(scores))
    axes.set(xlabel=label, ylim=(len(scores) - 0.5, -0.5))
    return _svg(figure)


def curves(
    x: Sequence[int], lines: Mapping[str, Sequence[float]], x_label: str, y_label: str
) -> str:
    """Draws lines of shares against whole numbers."""
    figure, axes = _figure()
    for (name, shares), style in zip(lines.items(), _LINES, strict=False):
        y = 100 * np.array(shares)
        axes.plot(x, y, label=name, markevery=math.ceil(len(x) / MAX_DETAILED), **style)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=x_label, ylabel=y_label)
    figure.legend(loc="outside upper center", ncols=len(lines))
    return _svg(figure)


def scatter(x: Ints, f1: Floats, x_label: str, y_label: str) -> str:
    figure, axes = _figure()
    axes.plot(x, 100 * f1, "o", color=_ACCENT, alpha=0.65, markeredgewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel=x_label, ylabel=y_label)
    return _svg(figure)


def precision_against_recall(curve: Sequence[Counts], marked: Mapping[str, Counts]) -> str:
    figure, axes = _figure()
    axes.plot([100 * c.recall for c in curve], [100 * c.precision for c in curve], color=_ACCENT)
    for name, counts in marked.items():
        place = 100 * counts.recall, 100 * counts.precision
        axes.plot(*place, "o", color=_ACCENT)
        axes.annotate(name, place, (4, 4), textcoords="offset points", fontsize=9)
    axes.margins(0.08)
    axes.set(xlabel="recall", ylabel="precision")
    return _svg(figure)


def reliability_diagram(bins: Reliability) -> str:
    """Draws each bin's share of right spans against its probability, over its number of spans."""
    figure = Figure((_WIDTH, _HEIGHT + 0.7), layout="constrained")
    axes, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    axes.plot((0, 1), (0, 1), color=_MUTED, linewidth=0.8, linestyle="--")
    axes.plot(bins.probability, bins.accuracy, **_LINES[0])
    axes.set(ylabel="share that are right")
    counts = below.bar(bins.probability, bins.spans, width=0.03, color=_MUTED)
    below.bar_label(counts, fmt="{:,.0f}", fontsize=8)
    below.set(xlabel="probability", ylabel="spans", yticks=[], ylim=(0, 1.5 * bins.spans.max()))
    return _svg(figure)


def matrix(names: Sequence[str], shares: Floats) -> str:
    """Draws each pair's share, unless NaN: as a figure, or for many with a colour bar."""
    in_full = len(names) <= MAX_DETAILED
    cell = 0.4 if in_full else 0.15
    side = max(_WIDTH, 1.6 + cell * len(names))
    figure, axes = _figure(side, min(side * 0.9, 1.5 + cell * len(names)))
    axes.set_facecolor(_BLANK)
    apart = np.ma.masked_invalid(100 * shares)
    low, high = float(apart.min()) - 2, float(apart.max()) + 2
    colours: dict[str, Any] = {"cmap": "Blues", "vmin": low, "vmax": high}
    if in_full:
        axes.pcolormesh(apart, edgecolor="white", **colours)
        for (row, column), share in np.ma.ndenumerate(apart):
            colour = "white" if share > low + 0.6 * (high - low) else _INK
            axes.text(column + 0.5, row + 0.5, f"{share:.0f}", ha="center", va="center", c=colour)
    else:
        extent = 0, len(names), 0, len(names)
        image = axes.imshow(apart, origin="lower", extent=extent, interpolation="none", **colours)
        figure.colorbar(image, shrink=0.4)
    middles = np.arange(len(names)) + 0.5
    axes.set_xticks(
        middles, _short(names), rotation=35 if in_full else 60, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(middles, _short(names))
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=10 if in_full else 8)
    axes.spines[:].set_visible(False)
    return _svg(figure)


def histograms(counts: Mapping[str, Ints], ticks: Mapping[float, str], y_label: str) -> str:
    """Draws a small histogram for each system, all on one scale."""
    columns = min(len(counts), 2 if len(counts) == 4 else 3)
    rows = math.ceil(len(counts) / columns)
    height = 0.4 + 1.3 * rows
    digits = len(str(max(heights.max(initial=0) for heights in counts.values())))
    # Fixed margins, in inches: a layout engine would take longer than all the other plots.
    margins = {"left": (0.45 + 0.075 * digits) / _WIDTH, "right": 1 - 0.08 / _WIDTH}
    margins |= {"bottom": 0.3 / height, "top": 1 - 0.28 / height, "wspace": 0.1, "hspace": 0.5}
    figure = Figure((_WIDTH, height))
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False, gridspec_kw=margins).ravel()
    for axes, name, heights in zip(grid, _short(counts), counts.values(), strict=False):
        axes.bar(range(len(heights)), heights, width=0.85, color=_ACCENT)
        axes.set_xticks(list(ticks), list(ticks.values()), fontsize=8)
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.tick_params("y", labelsize=8)
        axes.set_title(name, fontsize=9)
    for axes in grid[len(counts) :]:
        axes.set_visible(False)
    figure.supylabel(y_label, fontsize=10)
    return _svg(figure)


def _figure(width: float = _WIDTH, height: float = _HEIGHT) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots()


def _short(names: Mapping[str, object] | Sequence[str]) -> list[str]:
    plain = ("".join(filter(str.isprintable, name)) for name in names)
    return [n if len(n) <= _MAX_NAME_LENGTH else f"…{n[1 - _MAX_NAME_LENGTH :]}" for n in plain]


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
