"""The command `compare`, and the table that it prints."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import glove_ooc
from glove_ooc.cli import flags, printing
from glove_ooc.settings import CompareOptions

if TYPE_CHECKING:
    from glove_ooc.comparing.rows import Comparison

_SHOWN_WORDS, _SHOWN_NEAR = 20, 3
_FORMATS = {"p": ".2g", "q": ".2g"}


class _ListingCommand(flags.StagedCommand):
    """A command in which an option whose metavar ends in dots takes all the words up to the next flag."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(self._one_value_each(args)))

    def _one_value_each(self, args: list[str]) -> Iterator[str]:
        """Turn `--words a b` into `--words a --words b`."""
        listing = {each.opts[-1] for each in self.params if (each.metavar or "").endswith("...")}
        taking = None
        for before, word in itertools.pairwise(["", *args]):
            if before in listing:
                taking = before
            elif word.startswith("-"):
                taking = None
            elif taking:
                yield taking
            yield word


@click.command(cls=_ListingCommand)
@flags.together(
    click.argument("vectors"),
    flags.corpus,
    click.option(
        "-o", "--output", metavar="FILE", help="The .tsv or .parquet file, or - for standard output."
    ),
    flags.of(CompareOptions),
)
def compare(vectors: str, corpus: list[Path], output: str | None, **given: Any) -> None:
    """Rank the words that two corpora use differently.

    CORPUS is two files or folders, or a table with --by. Without -o, the first rows are printed.
    """
    found = glove_ooc.compare(vectors, *corpus, output=output, **given)
    if output is None and found:
        printing.show(found, False, _lines)


def _lines(found: "Comparison") -> Iterator[str]:
    rows = found[: None if "group" in found[0] else _SHOWN_WORDS]
    texts = [k for k, cell in enumerate(rows[0].values()) if isinstance(cell, str)]
    cells = [[_cell(name, value) for name, value in row.items()] for row in rows]
    return printing.table([list(rows[0]), *cells], texts)


def _cell(name: str, value: str | float | None) -> str:
    if isinstance(value, str):
        return " ".join(value.split(" ")[:_SHOWN_NEAR]) if name.startswith("near") else value
    return (
        "-" if value is None else format(value, _FORMATS.get(name, "," if isinstance(value, int) else ".3f"))
    )
