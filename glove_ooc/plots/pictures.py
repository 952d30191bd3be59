"""Pictures of a training run, of words among their neighbours, and of how words lean."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glove_ooc.errors import InputError, UsageError
from glove_ooc.model.reader import Model
from glove_ooc.plots.placement import flatten
from glove_ooc.runtime.extras import require_extra
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.streams import printable
from glove_ooc.search.exact import excluding
from glove_ooc.search.keys import unit_rows
from glove_ooc.search.similar import Ranker
from glove_ooc.settings import PathName, whole_number
from glove_ooc.storage.files import publishing
from glove_ooc.vectors.blas import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from glove_ooc.plots.leans import Leans

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_MOST_LABELS, _MOST_PANELS = 400, 12
_LONGEST_LABEL = 40


def plot_history(model: Model, output: Path | None) -> "Figure":
    """Draw cost, throughput and disk wait by epoch."""
    _check_picture(output)
    if not model.history:
        raise InputError(f"{model.path} has no history yet: plot it once an epoch has finished")
    from glove_ooc.plots.drawing import draw_history

    return _saved(draw_history(model), output)


def plot_map(
    ranker: Ranker, words: Sequence[str], output: Path | None, n: int, font: Path | None
) -> "Figure":
    """Draw a labelled map of `words`, each with its `n` nearest neighbours."""
    _check_picture(output)
    if not 0 < (count := len(words) * (whole_number("n", n, 0) + 1)) <= _MOST_LABELS:
        raise UsageError(f"a map holds 1 to {_MOST_LABELS} labels, not {count:,}: change the words or -n")
    anchors = _gather(ranker, words, n)
    from glove_ooc.plots.drawing import Label, draw_map
    from glove_ooc.plots.fonts import FONT_ADVICE, choose_fonts, default_font

    texts = [printable(word[:_LONGEST_LABEL]) + "…" * (len(word) > _LONGEST_LABEL) for word in anchors]
    fonts, labels = choose_fonts(texts, font), []
    for k, (text, anchor) in enumerate(zip(texts, anchors.values(), strict=True)):
        if text in fonts:
            labels.append(Label(text, fonts[text], anchor))
        elif anchor == k:
            raise InputError(f"no font here has the letters of {text!r}: {FONT_ADVICE}")
        else:
            ranker.runtime.report.warn(
                f"the neighbour {text!r} is drawn as the codes of its letters: {FONT_ADVICE}"
            )
            labels.append(Label(ascii(text)[1:-1], default_font(), anchor))

    units = unit_rows(ranker.vectors(list(anchors))[1])
    with one_blas_thread():
        return _saved(draw_map(labels, flatten(units)), output)


def check_leans(output: Path, words: Sequence[str], font: PathName | None) -> None:
    """Refuse a picture of leans that could not be drawn, before the work that it would show."""
    _check_picture(output)
    if len(words) > _MOST_PANELS:
        raise UsageError(f"--plot draws at most {_MOST_PANELS} words, not {len(words):,}")
    if font:
        from glove_ooc.plots.fonts import choose_fonts

        choose_fonts([], Path(font))


def plot_leans(leans: "Leans", output: Path, font: PathName | None, report: Reporter) -> None:
    from glove_ooc.plots.leans import draw_leans

    _saved(draw_leans(leans, Path(font) if font else None, report), output)


def _saved(figure: "Figure", output: Path | None) -> "Figure":
    from glove_ooc.plots.drawing import render

    if output:
        with publishing(output) as file:
            file.write(render(figure, output.suffix[1:].lower()))
    return figure


def _gather(ranker: Ranker, words: Sequence[str], n: int) -> dict[str, int]:
    """Choose a map's words, the given ones first, each with the number of the given word nearest to it."""
    names = ranker.store.spellings(words, ranker.vectors(words)[0])
    anchors = {name: k for k, name in enumerate(dict.fromkeys(names))}
    rows, targets = ranker.vectors(list(anchors))
    given = excluding(np.arange(len(rows)).repeat(len(rows)), np.tile(rows, len(rows)))
    lists = ranker.nearest(targets, given, n) if n else []
    for _, k, word in sorted((-near.similarity, k, near.word) for k, own in enumerate(lists) for near in own):
        anchors.setdefault(word, k)
    return anchors


def _check_picture(output: Path | None) -> None:
    if output and output.suffix[1:].lower() not in _FORMATS:
        raise UsageError(f"cannot tell what kind of picture {output} is: end it in .png, .svg, .pdf or .jpg")
    require_extra("matplotlib", "plot", "drawing")
