"""Results on standard output, as JSON or as tables."""

import dataclasses
import itertools
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from glove_ooc.runtime.streams import printable, tell
from glove_ooc.storage.devices import device_writer

if TYPE_CHECKING:
    from glove_ooc.counts.contexts import Contexts
    from glove_ooc.search.similar import Neighbour

Shown = TypeVar("Shown")


def complain(message: str, *, wait: bool = True) -> None:
    tell(f"glove-ooc: {printable(message)}", wait=wait)


def show(result: Shown, as_json: bool, lines: Callable[[Shown], Iterable[str]]) -> None:
    """Print a result as it is spelled out, so that a long one is never all in memory."""
    if as_json:
        pieces = itertools.chain(json.JSONEncoder(default=_fields, indent=2).iterencode(result), "\n")
    else:
        pieces = itertools.chain(f"{printable(line)}\n" for line in lines(result))
    with device_writer(None) as write:
        while some := list(itertools.islice(pieces, 1000)):
            write("".join(some).encode())  # UTF-8 in any locale, as the words were read


def _fields(result: Any) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    letters = (letter for letter in cell if unicodedata.category(letter) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def table(rows: Sequence[Sequence[str]], texts: Sequence[int] = (0,)) -> Iterator[str]:
    return _aligned(lambda: rows, texts)


def _aligned(rows: Callable[[], Iterable[Sequence[str]]], texts: Sequence[int] = (0,)) -> Iterator[str]:
    """Align the columns in `texts` on the left, and others on the right. Rows are made twice, not kept."""
    widths: list[int] = []
    for row in rows():
        widths = [
            max(both) for both in itertools.zip_longest(widths, map(_width, map(printable, row)), fillvalue=0)
        ]
    for row in rows():
        gaps = (
            (cell, " " * (width - _width(cell)))
            for cell, width in zip(map(printable, row), widths, strict=False)
        )
        yield "  ".join(
            cell + gap if k in texts else gap + cell for k, (cell, gap) in enumerate(gaps)
        ).rstrip(" ")


def demo_lines(neighbours: dict[str, list[str]]) -> Iterator[str]:
    return (f"{word + ':':<11}{', '.join(nearest)}" for word, nearest in neighbours.items())


def neighbour_lines(neighbours: "list[Neighbour]") -> Iterator[str]:
    return table([[neighbour.word, f"{neighbour.similarity:.4f}"] for neighbour in neighbours])


def context_lines(found: "Contexts") -> Iterator[str]:
    for word, total in zip(found.words, found.totals, strict=True):
        yield f"row total of {word}: {total:,.2f}"
    head = ["context k", *(f"X({w}, k)" for w in found.words), *(f"P(k|{w})" for w in found.words), "ratio"]
    columns, shown = len(head) - (len(found.words) == 1), {k.word for k in found.highest}

    def rows() -> Iterator[list[str]]:
        yield head[:columns]
        for k in (*found.highest, *(k for k in reversed(found.lowest) if k.word not in shown)):
            numbers = *(f"{x:,.2f}" for x in k.x), *(f"{p:.3g}" for p in k.probability), f"{k.ratio or 0:.3g}"
            yield [k.word, *numbers][:columns]

    yield from _aligned(rows)
