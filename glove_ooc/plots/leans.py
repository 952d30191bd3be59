"""The picture of how some words lean in each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from glove_ooc.native import Array
from glove_ooc.plots.drawing import COLOURS, STYLE, ShownFigure
from glove_ooc.plots.fonts import FONT_ADVICE, choose_fonts, default_font
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.streams import printable
from glove_ooc.units import ceil_div

_PANELS_ACROSS, _LONGEST_LABEL = 3, 40


@dataclass(frozen=True)
class Leans:
    words: Sequence[str]
    groups: Sequence[str]
    places: Sequence[float] | None  # of the groups along a line, if they are numbers such as years
    toward: Sequence[str]
    minus: Sequence[str]
    values: Array  # [words, groups], with NaN where there is too little text
    lows: Array
    highs: Array


@matplotlib.style.context(STYLE)
def draw_leans(leans: Leans, font: Path | None, report: Reporter) -> Figure:
    """Draw a panel for each word, with a dot and an interval for each group."""
    across, down = min(len(leans.words), _PANELS_ACROSS), ceil_div(len(leans.words), _PANELS_ACROSS)
    places = np.array(leans.places or range(len(leans.groups)))
    width = 3.2 if leans.places else max(2.4, 0.3 * len(places))
    figure = ShownFigure((0.8 + width * across, 0.5 + 2.6 * down), layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    labels = list[tuple[Text, str]]()
    for k, (axes, word) in enumerate(zip(panels, leans.words, strict=False)):
        values, colour = leans.values[k], COLOURS[k % len(COLOURS)]
        axes.axhline(0, color="#999999", linewidth=0.8)
        axes.vlines(places, leans.lows[k], leans.highs[k], color=colour, alpha=0.45, linewidth=2)
        axes.plot(places, values, "o-" if leans.places else "o", color=colour, markersize=4, linewidth=1)
        margin = (np.ptp(places) or 1) / max(1, len(places) - 1) * 0.7
        axes.set_xlim(places.min() - margin, places.max() + margin)
        axes.spines[["top", "right"]].set_visible(False)
        if leans.places:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        else:
            axes.set_xticks(places, [""] * len(places))
            for place, group in zip(places, leans.groups, strict=True):
                note = axes.annotate("", (place, 0), (3, -7), ("data", "axes fraction"), "offset points")
                note.set(rotation=35, rotation_mode="anchor", ha="right", va="top")
                labels.append((note, _short(group)))
        labels.append((axes.set_title("", loc="left", color=colour), _short(word)))
    for axes in panels[len(leans.words) :]:
        axes.remove()
    ends = [f"up: {_short(', '.join(leans.toward))}"] + [f"down: {_short(', '.join(leans.minus))}"] * bool(
        leans.minus
    )
    labels.append((figure.supxlabel("", size=10), f"Lean, with 95% intervals; {'; '.join(ends)}"))
    _write(labels, font, report)
    return figure


def _short(text: str) -> str:
    return printable(text[:_LONGEST_LABEL]) + "…" * (len(text) > _LONGEST_LABEL)


def _write(labels: list[tuple[Text, str]], font: Path | None, report: Reporter) -> None:
    """Give each label its text, in a font that has the letters."""
    fonts = choose_fonts((text for _, text in labels), font)
    if lacking := [text for _, text in labels if text not in fonts]:
        report.warn(f"{lacking[0]!r} is drawn as the codes of its letters: {FONT_ADVICE}")
    for label, text in labels:
        properties = FontProperties(fname=fonts.get(text, default_font()), size=label.get_fontsize())
        label.set(
            text=text if text in fonts else ascii(text)[1:-1], fontproperties=properties, parse_math=False
        )
