"""The figures themselves. They use no pyplot, so no window opens and no global state changes."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.plots.placement import place_labels
from glove_ooc.units import ceil_div

# Dark enough for text on white, and distinct under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#008060", "#aa4499", "#997700", "#332288", "#882255", "#555555")
_POINTS_PER_INCH = 72
_PIXELS_PER_INCH = 150
STYLE = "default"  # a user's matplotlibrc might send labels to LaTeX


class ShownFigure(Figure):
    """A figure that a notebook shows, also where pyplot has not taught it how."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


@dataclass(frozen=True)
class Label:
    text: str
    font: Path
    anchor: int  # the chosen word that this one belongs to. Chosen words come first, and anchor themselves.


@matplotlib.style.context(STYLE)
def draw_map(labels: Sequence[Label], points: Array) -> Figure:
    inches = float(np.clip(1.15 * np.sqrt(len(labels)), 5, 14))
    figure = ShownFigure((1.3 * inches, inches), dpi=_POINTS_PER_INCH)  # so pixels are typographic points
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.05, 0.05, 0.9, 0.9))
    axes.set_axis_off()
    axes.set_aspect("equal", adjustable="datalim")
    notes = []
    for k, (label, point) in enumerate(zip(labels, points, strict=True)):
        chosen, colour = label.anchor == k, COLOURS[label.anchor % len(COLOURS)]
        axes.plot(*points[[label.anchor, k]].T, color=colour, alpha=0.15, linewidth=0.8, zorder=1)
        axes.plot(*point, "o", color=colour, markersize=8 if chosen else 4, zorder=2)
        font = FontProperties(fname=label.font, size=15 if chosen else 10)
        note = axes.annotate(label.text, point, (0, 0), textcoords="offset points", parse_math=False)
        note.set(fontproperties=font, color=colour, ha="center", va="center")
        notes.append(note)

    figure.draw_without_rendering()
    sizes = np.array([note.get_window_extent().size for note in notes])
    offsets = place_labels(axes.transData.transform(points), sizes)
    for note, point, offset, size in zip(notes, points, offsets, sizes, strict=True):
        note.set_position(offset)
        edge = np.sign(offset) * np.maximum(np.abs(offset) - size / 2, 0)
        if np.hypot(*edge) > 8:  # too far to be read as this dot's without a line
            line = {"arrowstyle": "-", "color": note.get_color(), "linewidth": 0.5, "shrinkA": 1}
            axes.annotate("", point, edge, textcoords="offset points", arrowprops=line)
    return figure


@matplotlib.style.context(STYLE)
def draw_history(model: Model) -> Figure:
    history = model.history
    seconds = np.maximum([epoch.seconds for epoch in history], 1e-9)
    curves = {
        "Cost": np.array([epoch.cost for epoch in history]),
        "Million updates a second": [epoch.updates for epoch in history] / seconds / 1e6,
        "Waiting for disk, % of the epoch": [epoch.disk_wait for epoch in history] / seconds * 100,
    }
    rates = list(curves)[1:]
    for number, epoch in enumerate(history):
        for each in epoch.scores:
            curve = curves.setdefault(f"Score on {each.set[-30:]}", np.full(len(history), np.nan))
            curve[number] = each.score
    rows = ceil_div(len(curves), 3)
    figure = ShownFigure((12, 3.6 * rows), layout="constrained")
    for place, (title, values) in enumerate(curves.items()):
        axes, colour = figure.add_subplot(rows, 3, place + 1), COLOURS[place % len(COLOURS)]
        marker = "o" if len(history) <= 40 else ""
        axes.plot(range(1, len(history) + 1), values, color=colour, marker=marker, ms=4, clip_on=False)
        axes.set_title(title, loc="left", parse_math=False)
        axes.set(xlabel="epoch", xlim=(0.5, len(history) + 0.5))
        if title in rates:  # from zero, so that noise does not look like a trend
            axes.set_ylim(0, max(1.15 * values.max(), 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y", alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


@matplotlib.style.context(STYLE)
def render(figure: Figure, format: str) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=format, dpi=_PIXELS_PER_INCH, bbox_inches="tight", pad_inches=0.25)
    return picture.getvalue()
