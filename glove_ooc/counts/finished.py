"""Telling whether the counts that a command is to make are there already."""

from pathlib import Path

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import ConflictError, DamagedFileError, InputError
from glove_ooc.jobs.recipes import Recipe, comparable, reusable
from glove_ooc.runtime.progress import Reporter


def stored_counts(path: Path) -> CountsFile | None:
    """Open the counts at an output's path, if any. A file of another kind is never replaced."""
    try:
        return CountsFile(path) if path.exists() else None
    except (DamagedFileError, InputError) as error:
        raise ConflictError(f"{error}; remove it yourself, or choose another output") from error


def finished_counts(
    path: Path, recipe: Recipe, overwrite: bool, report: Reporter | None = None
) -> CountsFile | None:
    """Open the counts at `path`, if they were made by `recipe`. Keys that only they have are not compared."""
    counts = stored_counts(path)
    stored = comparable(counts.header.recipe, recipe) if counts else recipe
    return counts if reusable(path, stored, recipe, overwrite, report) else None


def describe_counts(counts: CountsFile) -> str:
    return f"{counts.path}: {counts.words:,} words, {counts.pairs:,} pairs"
