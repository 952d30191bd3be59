"""The commands that make counts, models and vectors."""

from pathlib import Path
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


@flags.command(flags.corpus, _vectors_output, flags.of(FitOptions))
def fit(corpus: list[Path], output: str, **given: Any) -> None:
    """Count, train and export: from text to word vectors.

    CORPUS is files, folders, or - for standard input. The work folder keeps counts.h5 and model/.
    """
    glove_ooc.fit(corpus, output, **given)


@flags.command(flags.corpus, _counts_output, flags.of(CountOptions))
def count(corpus: list[Path], output: str, **given: Any) -> None:
    """Count co-occurrences into a counts file.

    CORPUS is files, folders, or - for standard input. A line is a document.
    """
    glove_ooc.count(corpus, output, **given)


@flags.command(
    click.argument("counts"), flags.output("MODEL", "The model folder to write."), flags.of(TrainOptions)
)
def train(counts: str, output: str, **given: Any) -> None:
    """Train a model from a counts file."""
    glove_ooc.train(counts, output, **given)


@flags.command(click.argument("model"), _vectors_output, flags.of(ExportOptions))
def export(model: str, output: str, **given: Any) -> None:
    """Write a model's word vectors, also while it trains.

    MODEL may also be a table or anyone's vector file, to convert: -o NAME.gvt makes a table of it.
    """
    glove_ooc.export(model, output, **given)


@flags.command(
    flags.corpus, flags.output("FILE", "The list to write, or - for standard output."), flags.of(VocabOptions)
)
def vocab(corpus: list[Path], output: str, **given: Any) -> None:
    """List a corpus's words with their counts."""
    glove_ooc.vocab(corpus, output, **given)


@flags.command(click.argument("inputs", nargs=-1, required=True), _counts_output, flags.of(MergeOptions))
def merge(inputs: tuple[str, ...], output: str, **given: Any) -> None:
    """Add counts files together by word."""
    glove_ooc.merge(inputs, output, **given)


@flags.command(
    click.argument("counts"),
    flags.output("FOLDER", "The folder to write into."),
    flags.of(ExportCountsOptions),
    name="export-counts",
)
def export_counts(counts: str, output: str, **given: Any) -> None:
    """Write vocab.txt with Stanford's cooccurrence.bin or SciPy's .npz."""
    glove_ooc.export_counts(counts, output, **given)


@flags.command(click.argument("file"), _counts_output, flags.of(ImportCountsOptions), name="import-counts")
def import_counts(file: str, output: str, **given: Any) -> None:
    """Make a counts file from a table of pairs, Stanford's cooccurrence.bin or SciPy's .npz."""
    glove_ooc.import_counts(file, output, **given)


@flags.command(click.argument("model"))
def checkpoint(model: str) -> None:
    """Ask a running train or fit for a checkpoint, and wait for it.

    MODEL is its model folder, or the work folder of fit.
    """
    glove_ooc.checkpoint(model)
