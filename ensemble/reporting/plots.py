"""Draws with matplotlib, into SVG. Nothing is told apart by colour alone."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from warnings import catch_warnings

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensemble.core.arrays import Floats, Ints

_INK, _ACCENT, _MUTED = "#1f2933", "#0072b2", "#8794a1"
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
_LONGEST_NAME = 24


@contextmanager
def drawing() -> Iterator[None]:
    """Warnings are of glyphs that matplotlib lacks, which the reader's browser will have."""
    with matplotlib.rc_context(_STYLE), catch_warnings(action="ignore", category=UserWarning):
        yield


def intervals(scores: Mapping[str, tuple[float, float, float]], chosen: str) -> str:
    """Each system's F1, with the low and the high end of its interval."""
    figure = Figure((_WIDTH, 0.8 + _ROW * len(scores)), layout="constrained")
    axes = figure.subplots()
    for row, (name, (f1, low, high)) in enumerate(scores.items()):
        colour, marker = (_ACCENT, "D") if name == chosen else (_INK, "o")
        axes.plot([100 * low, 100 * high], [row, row], color=colour, linewidth=1.2)
        axes.plot(100 * f1, row, marker, color=colour)
    if chosen in scores:
        axes.axvline(100 * scores[chosen][0], color=_ACCENT, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(scores)), _short(scores))
    axes.set(xlabel="F1", ylim=(len(scores) - 0.5, -0.5))
    return _svg(figure)


def curves(lines: Mapping[str, Sequence[float]], x_label: str, y_label: str) -> str:
    """Shares against 1, 2, 3 and so on."""
    figure = Figure((_WIDTH, _HEIGHT), layout="constrained")
    axes = figure.subplots()
    for (name, shares), style in zip(lines.items(), _LINES, strict=False):
        axes.plot(range(1, len(shares) + 1), 100 * np.array(shares), label=name, **style)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=x_label, ylabel=y_label)
    figure.legend(loc="outside upper center", ncols=len(lines))
    return _svg(figure)


def scatter(x: Ints, f1: Floats, x_label: str) -> str:
    figure = Figure((_WIDTH, _HEIGHT), layout="constrained")
    axes = figure.subplots()
    axes.plot(x, 100 * f1, "o", color=_ACCENT, alpha=0.65, markeredgewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel=x_label, ylabel="F1")
    return _svg(figure)


def matrix(names: Sequence[str], shares: Floats) -> str:
    side = max(_WIDTH, 1.6 + 0.4 * len(names))
    figure = Figure((side, min(side * 0.85, 1.5 + 0.4 * len(names))), layout="constrained")
    axes = figure.subplots()
    apart = np.ma.masked_array(shares, np.eye(len(names), dtype=bool))
    low, high = float(apart.min()) - 0.02, float(apart.max()) + 0.02
    axes.pcolormesh(apart, cmap="Blues", vmin=low, vmax=high, edgecolor="white")
    for (row, column), share in np.ndenumerate(shares):
        if row != column:
            colour = "white" if share > low + 0.6 * (high - low) else _INK
            place = (column + 0.5, row + 0.5)
            axes.text(*place, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    middles = np.arange(len(names)) + 0.5
    axes.set_xticks(middles, _short(names), rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(middles, _short(names))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return _svg(figure)


def histograms(counts: Mapping[str, Ints], ticks: Mapping[float, str], y_label: str) -> str:
    """A small panel for each system, all on one scale."""
    columns = min(len(counts), 2 if len(counts) == 4 else 3)
    rows = math.ceil(len(counts) / columns)
    figure = Figure((_WIDTH, 0.4 + 1.3 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, name, heights in zip(panels, _short(counts), counts.values(), strict=False):
        axes.bar(range(len(heights)), heights, width=0.85, color=_ACCENT)
        axes.set_xticks(list(ticks), list(ticks.values()), fontsize=8)
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.tick_params("y", labelsize=8)
        axes.set_title(name, fontsize=9)
    for axes in panels[len(counts) :]:
        axes.set_visible(False)
    figure.supylabel(y_label, fontsize=10)
    return _svg(figure)


def _short(names: Mapping[str, object] | Sequence[str]) -> list[str]:
    plain = ("".join(filter(str.isprintable, name)) for name in names)
    return [n if len(n) <= _LONGEST_NAME else f"…{n[1 - _LONGEST_NAME :]}" for n in plain]


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
