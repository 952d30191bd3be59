"""The commands that look at counts, models and vectors."""

from typing import Any

import click

import glove_ooc
from glove_ooc.cli import flags, printing
from glove_ooc.cli.info_lines import info_lines
from glove_ooc.settings import NeighbourOptions, VectorsOptions


@flags.command(click.argument("path"), flags.json)
def info(path: str, as_json: bool) -> None:
    """Describe counts, a model, a work folder or vectors, also during a run."""
    printing.show(glove_ooc.info(path), as_json, info_lines)


@flags.command(flags.resources)
def demo(**given: Any) -> None:
    """Train on Python's own documentation, and show some neighbours."""
    from glove_ooc.api.demo import demo as run_demo

    printing.show(run_demo(**given), False, printing.demo_lines)


@flags.command(
    click.argument("vectors"),
    click.argument("words", nargs=-1, required=True),
    click.option("--minus", multiple=True, metavar="WORD", help="Subtract this word. May be repeated."),
    flags.n,
    flags.json,
    flags.of(VectorsOptions),
)
def similar(vectors: str, words: list[str], minus: list[str], n: int, as_json: bool, **given: Any) -> None:
    """List the words nearest to the sum of WORDS."""
    printing.show(
        glove_ooc.Vectors(vectors, **given).similar(words, minus, n), as_json, printing.neighbour_lines
    )


@flags.command(
    click.argument("vectors"),
    flags.output("FILE", "The .tsv or .parquet file, or - for standard output."),
    flags.of(NeighbourOptions),
)
def neighbours(vectors: str, output: str, **given: Any) -> None:
    """Write the nearest words of every word, or of those in a list."""
    glove_ooc.neighbours(vectors, output, **given)


@flags.command(
    click.argument("counts"),
    click.argument("word"),
    click.argument("other", required=False),
    flags.n,
    flags.json,
    flags.resources,
)
def pairs(counts: str, word: str, other: str | None, n: int, as_json: bool, **given: Any) -> None:
    """List a word's strongest contexts, or those that tell two words apart."""
    printing.show(glove_ooc.Counts(counts, **given).pairs(word, other, n), as_json, printing.context_lines)


@flags.command(
    click.argument("vectors"),
    click.argument("words", nargs=-1),
    flags.output("FIGURE", "The picture to write, such as figure.png."),
    click.option("--history", is_flag=True, help="Draw a model's cost, throughput and disk wait by epoch."),
    click.option("--font", metavar="FILE", help="A font that has the words' letters."),
    flags.n,
    flags.of(VectorsOptions),
)
def plot(
    vectors: str, words: list[str], output: str, history: bool, font: str | None, n: int, **given: Any
) -> None:
    """Draw a map of WORDS with their neighbours, or a model's history."""
    if history == bool(words):
        raise click.UsageError("give either words or --history")
    if history:
        glove_ooc.Vectors(vectors, **given).plot_history(output)
    else:
        glove_ooc.Vectors(vectors, **given).plot(words, output, n, font)
