"""Results on standard output, as JSON or as tables."""

import dataclasses
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from glove_ooc.runtime.streams import printable, tell
from glove_ooc.storage.devices import device_writer
from glove_ooc.units import show_size

if TYPE_CHECKING:
    from glove_ooc.counts.contexts import Contexts
    from glove_ooc.queries.evaluation import Score, Section
    from glove_ooc.queries.neighbours import Neighbour

Shown = TypeVar("Shown")


def complain(message: str, *, wait: bool = True) -> None:
    tell(f"glove-ooc: {printable(message)}", wait=wait)


def show(result: Shown, as_json: bool, lines: Callable[[Shown], Iterable[str]]) -> None:
    if as_json:
        text = json.dumps(result, default=dataclasses.asdict, indent=2)
    else:
        text = "\n".join(map(printable, lines(result)))
    with device_writer(None) as write:
        write(f"{text}\n".encode())  # UTF-8 in any locale, as the words were read


def _width(cell: str) -> int:
    letters = (letter for letter in cell if unicodedata.category(letter) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column is text, and the others are numbers."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        numbers = (
            " " * (width - _width(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)
        )
        yield "  ".join([first + " " * (widths[0] - _width(first)), *numbers])


def info_lines(info: dict[str, Any]) -> Iterator[str]:
    def show_value(name: str, value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(
                f"{key} {show_value(key, item)}" for key, item in value.items() if item is not None
            )
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int):
            return show_size(value) if name.endswith("bytes") else f"{value:,}"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    for name, value in info.items():
        if name != "history" and value not in (None, {}):
            yield f"{name.replace('_', ' '):<16} {show_value(name, value)}"
    rows = [
        [
            str(number),
            f"{e['cost']:.5g}",
            f"{e['seconds']:.1f}",
            show_size(e["bytes_moved"]),
            f"{e['disk_wait']:.1f}",
        ]
        for number, e in enumerate(info.get("history", []), 1)
    ]
    if rows:
        yield from _table([["epoch", "cost", "seconds", "moved", "disk wait"], *rows])


def demo_lines(neighbours: dict[str, list[str]]) -> Iterator[str]:
    return (f"{word + ':':<11}{', '.join(nearest)}" for word, nearest in neighbours.items())


def score_lines(scores: "list[Score]") -> Iterator[str]:
    def row(name: str, part: "Score | Section", style: str) -> list[str]:
        shown = "-" if part.score is None else format(part.score, style)
        return [name, shown, f"{part.covered:,}", f"{part.total:,}"]

    rows = [["set", "score", "covered", "total"]]
    for score in scores:
        rows.append(row(score.set, score, ".1%" if score.kind == "analogy" else ".3f"))
        rows += [row(f"  {section.name}", section, ".1%") for section in score.sections]
    return _table(rows)


def neighbour_lines(neighbours: "list[Neighbour]") -> Iterator[str]:
    return _table([[neighbour.word, f"{neighbour.similarity:.4f}"] for neighbour in neighbours])


def context_lines(found: "Contexts") -> Iterator[str]:
    for word, total in zip(found.words, found.totals, strict=True):
        yield f"row total of {word}: {total:,.2f}"
    head = ["context k", *(f"X({w}, k)" for w in found.words), *(f"P(k|{w})" for w in found.words), "ratio"]
    rows = [
        [k.word, *(f"{x:,.2f}" for x in k.x), *(f"{p:.3g}" for p in k.probability), f"{k.ratio or 0:.3g}"]
        for k in (*found.highest, *(k for k in reversed(found.lowest) if k not in found.highest))
    ]
    yield from _table([row if len(found.words) == 2 else row[:-1] for row in [head, *rows]])
