"""The commands. `glove_ooc` loads its functions on first use, so `--help` stays quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

import glove_ooc
from glove_ooc.cli import options, printing
from glove_ooc.settings import CountsFormat

_corpus = click.argument("corpus", nargs=-1, required=True, type=click.Path(readable=False))
_counts_output = options.output("COUNTS", "The counts file to write.")
_vectors_output = options.output("FILE", "The vector file to write, or - for standard output.")


def _call(function: Callable[..., object], *arguments: object, **given: Any) -> None:
    function(*arguments, **options.from_process_start(given))


def _paths(corpus: tuple[str, ...]) -> list[Path]:
    return [Path(name) for name in corpus]


@click.group("glove-ooc", context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="glove-ooc")
def glove_ooc_group() -> None:
    """GloVe word vectors for corpora and vocabularies larger than RAM.

    To resume any command after an interruption, run it again.
    """


command = glove_ooc_group.command


@command()
@options.together(_corpus, _vectors_output, options.counting, options.training, options.seed)
@options.together(options.exporting, options.running)
def fit(corpus: tuple[str, ...], **given: Any) -> None:
    """Count, train and export: from text to word vectors.

    CORPUS is files, folders, or - for standard input. The work folder keeps counts.h5 and model/.
    """
    _call(glove_ooc.fit, _paths(corpus), **given)


@command()
@options.together(_corpus, _counts_output, options.counting, options.seed, options.running)
def count(corpus: tuple[str, ...], **given: Any) -> None:
    """Count co-occurrences into a counts file.

    CORPUS is files, folders, or - for standard input. A line is a document.
    """
    _call(glove_ooc.count, _paths(corpus), **given)


@command()
@options.together(click.argument("counts"), options.output("MODEL", "The model folder to write."))
@options.together(options.training, options.seed, options.running)
def train(**given: Any) -> None:
    """Train a model from a counts file."""
    _call(glove_ooc.train, **given)


@command()
@options.together(click.argument("model"), _vectors_output, options.exporting, options.running)
def export(**given: Any) -> None:
    """Write a model's word vectors, also while it trains."""
    _call(glove_ooc.export, **given)


@command()
@options.together(click.argument("path"), options.json)
def info(path: str, as_json: bool) -> None:
    """Describe a counts file or a model, also while it trains."""
    printing.show(glove_ooc.info(path), as_json, printing.info_lines)


@command()
@options.resources
def demo(**given: Any) -> None:
    """Train on Python's own documentation, and show some neighbours."""
    from glove_ooc.api.demo import demo

    printing.show(demo(**given), False, printing.demo_lines)


@command("eval")
@options.together(click.argument("vectors"), click.argument("sets", nargs=-1, required=True))
@options.option("--restrict-vocab", int, "Use only this many words, the most frequent.", 300_000)
@options.together(options.json, options.resources)
def evaluate(
    vectors: str, sets: tuple[str, ...], restrict_vocab: int | None, as_json: bool, **given: Any
) -> None:
    """Score a model or a vector file on analogy and similarity sets."""
    scores = glove_ooc.Vectors(vectors, **given).evaluate(*sets, restrict_vocab=restrict_vocab)
    printing.show(scores, as_json, printing.score_lines)


@command()
@options.together(click.argument("vectors"), click.argument("words", nargs=-1, required=True))
@click.option("--minus", multiple=True, metavar="WORD", help="Subtract this word. May be repeated.")
@options.together(options.n, options.json, options.resources)
def similar(vectors: str, words: list[str], minus: list[str], n: int, as_json: bool, **given: Any) -> None:
    """List the words nearest to the sum of WORDS."""
    printing.show(
        glove_ooc.Vectors(vectors, **given).similar(words, minus, n), as_json, printing.neighbour_lines
    )


@command()
@options.together(click.argument("counts"), click.argument("word"), click.argument("other", required=False))
@options.together(options.n, options.json, options.resources)
def pairs(counts: str, word: str, other: str | None, n: int, as_json: bool, **given: Any) -> None:
    """List a word's strongest contexts, or those that tell two words apart."""
    printing.show(glove_ooc.Counts(counts, **given).pairs(word, other, n), as_json, printing.context_lines)


@command()
@options.together(click.argument("vectors"), click.argument("words", nargs=-1))
@options.output("FIGURE", "The picture to write, such as figure.png.")
@options.option("--history", bool, "Draw a model's cost, throughput and disk wait by epoch.")
@options.option("--font", "FILE", "A font that has the words' letters.")
@options.together(options.n, options.resources)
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


@command()
@options.together(_corpus, options.output("FILE", "The list to write, or - for standard output."))
@options.together(options.text, options.limits, options.running)
def vocab(corpus: tuple[str, ...], **given: Any) -> None:
    """List a corpus's words with their counts."""
    _call(glove_ooc.vocab, _paths(corpus), **given)


@command()
@options.together(click.argument("inputs", nargs=-1, required=True), _counts_output)
@options.option("--min-count", int, "Drop words whose summed count is lower.", "keep all")
@options.together(options.max_vocab, options.running)
def merge(**given: Any) -> None:
    """Add counts files together by word."""
    _call(glove_ooc.merge, **given)


@command("export-counts")
@options.together(click.argument("counts"), options.output("FOLDER", "The folder to write into."))
@click.option("--format", type=click.Choice(get_args(CountsFormat)), default="stanford", show_default=True)
@options.running
def export_counts(**given: Any) -> None:
    """Write vocab.txt with Stanford's cooccurrence.bin or SciPy's .npz."""
    _call(glove_ooc.export_counts, **given)


@command("import-counts")
@options.together(click.argument("file"), _counts_output)
@click.option("--vocab", required=True, metavar="FILE", help="The words of the matrix's rows, in order.")
@options.running
def import_counts(**given: Any) -> None:
    """Make a counts file from Stanford's cooccurrence.bin or SciPy's .npz."""
    _call(glove_ooc.import_counts, **given)
