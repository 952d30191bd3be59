"""The commands that make counts, models and vectors."""

from collections.abc import Callable
from typing import Any

import click

import glove_ooc
from glove_ooc.cli import flags
from glove_ooc.settings import (
    CountOptions,
    ExportCountsOptions,
    ExportOptions,
    FitOptions,
    ImportCountsOptions,
    MergeOptions,
    TrainOptions,
    VocabOptions,
)

_counts_output = flags.output("COUNTS", "The counts file to write.")
_vectors_output = flags.output("FILE", "The vector file to write, or - for standard output.")


def _call(function: Callable[..., object], *arguments: object, **given: Any) -> None:
    function(*arguments, **flags.from_process_start(given))


@flags.command()
@flags.together(flags.corpus, _vectors_output, flags.of(FitOptions))
def fit(corpus: tuple[str, ...], **given: Any) -> None:
    """Count, train and export: from text to word vectors.

    CORPUS is files, folders, or - for standard input. The work folder keeps counts.h5 and model/.
    """
    _call(glove_ooc.fit, flags.paths(corpus), **given)


@flags.command()
@flags.together(flags.corpus, _counts_output, flags.of(CountOptions))
def count(corpus: tuple[str, ...], **given: Any) -> None:
    """Count co-occurrences into a counts file.

    CORPUS is files, folders, or - for standard input. A line is a document.
    """
    _call(glove_ooc.count, flags.paths(corpus), **given)


@flags.command()
@flags.together(click.argument("counts"), flags.output("MODEL", "The model folder to write."))
@flags.of(TrainOptions)
def train(**given: Any) -> None:
    """Train a model from a counts file."""
    _call(glove_ooc.train, **given)


@flags.command()
@flags.together(click.argument("model"), _vectors_output, flags.of(ExportOptions))
def export(**given: Any) -> None:
    """Write a model's word vectors, also while it trains.

    MODEL may also be a table or anyone's vector file, to convert: -o NAME.gvt makes a table of it.
    """
    _call(glove_ooc.export, **given)


@flags.command()
@flags.together(flags.corpus, flags.output("FILE", "The list to write, or - for standard output."))
@flags.of(VocabOptions)
def vocab(corpus: tuple[str, ...], **given: Any) -> None:
    """List a corpus's words with their counts."""
    _call(glove_ooc.vocab, flags.paths(corpus), **given)


@flags.command()
@flags.together(click.argument("inputs", nargs=-1, required=True), _counts_output)
@flags.of(MergeOptions)
def merge(**given: Any) -> None:
    """Add counts files together by word."""
    _call(glove_ooc.merge, **given)


@flags.command("export-counts")
@flags.together(click.argument("counts"), flags.output("FOLDER", "The folder to write into."))
@flags.of(ExportCountsOptions)
def export_counts(**given: Any) -> None:
    """Write vocab.txt with Stanford's cooccurrence.bin or SciPy's .npz."""
    _call(glove_ooc.export_counts, **given)


@flags.command("import-counts")
@flags.together(click.argument("file"), _counts_output)
@flags.of(ImportCountsOptions)
def import_counts(**given: Any) -> None:
    """Make a counts file from a table of pairs, Stanford's cooccurrence.bin or SciPy's .npz."""
    _call(glove_ooc.import_counts, **given)


@flags.command()
@click.argument("model")
def checkpoint(model: str) -> None:
    """Ask a running train or fit for a checkpoint, and wait for it.

    MODEL is its model folder, or the work folder of fit.
    """
    glove_ooc.checkpoint(model)
