"""`merge`, `import_counts` and `export_counts`."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import xxhash

from glove_ooc.api.call import Call, stored_path
from glove_ooc.api.public import takes
from glove_ooc.corpus import file_identity
from glove_ooc.counts.exchange import matrices, merging, pair_import
from glove_ooc.counts.exchange.pair_list import PairTable, is_pair_table
from glove_ooc.counts.file import BYTES_PER_PAIR, LISTED, CountsFile
from glove_ooc.counts.run import finished_counts, report_counts, stored_counts
from glove_ooc.errors import UsageError
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.settings import (
    ExportCountsOptions,
    ImportCountsOptions,
    MergeOptions,
    PairTableSettings,
    PathName,
    PresetSettings,
    TextSettings,
    flag,
)
from glove_ooc.sort.runs import disk_to_sort
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import digest
from glove_ooc.units import show_size
from glove_ooc.vocabulary.lists import WordList


@takes(MergeOptions)
def merge(inputs: PathName | Iterable[PathName], output: PathName, **options: Any) -> Path:
    """Add counts files together by word. `min_count` and `max_vocab` apply to the sums, if given."""
    call, path = Call(options, MergeOptions), stored_path(output)
    counts = [
        CountsFile(Path(name)) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    ]
    if not counts:
        raise UsageError("give at least one counts file to merge")
    call.check_outputs([path], [each.path for each in counts])
    limits = call.options.get("min_count"), call.options.get("max_vocab")
    recipe = merging.shared_settings(counts) | {"--min-count": limits[0], "--max-vocab": limits[1]}
    recipe["inputs"] = f"{digest(' '.join(each.identity() for each in counts).encode()):016x}"
    recipe[LISTED] = merging.shared_list(counts) if limits == (None, None) else None

    def make(folder: Path) -> None:
        merging.merge_counts(counts, recipe, folder, path, call.runtime)

    return _make_counts(call, path, recipe, sum(each.stored for each in counts), make)


@takes(ImportCountsOptions)
def import_counts(file: PathName, output: PathName, **options: Any) -> Path:
    """Make a counts file from a table of name, name and perhaps count, or from a matrix.

    The table is CSV, TSV, Parquet, Arrow or JSON Lines, or a folder of such files. The matrix is Stanford's
    `cooccurrence.bin` or SciPy's `.npz`, and needs `vocab` to name its rows.
    """
    call, source, path = Call(options, ImportCountsOptions), Path(file), stored_path(output)
    vocab = call.path("vocab")
    call.check_outputs([path], [source, vocab])
    with call.reading():
        if is_pair_table(source, listed=bool(vocab)):
            return _import_table(call, source, path)
        if not vocab:
            raise UsageError("give --vocab, the list of the words of the matrix's rows")
        for name in sorted(call.options.keys() & PairTableSettings.options.keys()):
            if call.options[name] != PairTableSettings.options[name].default:
                raise UsageError(f"{flag(name)} is for a table of pairs, and {source} is read as a matrix")
        listed = WordList(vocab, call.runtime)
        recipe = {"inputs": file_identity(source), LISTED: listed.digest}
        recipe |= _listed_counts(listed, path) | call.choices.settings(PresetSettings).recipe()

    def make(folder: Path) -> None:
        matrices.import_counts(source, listed, recipe, folder, path, call.runtime)

    return _make_counts(call, path, recipe, matrices.entry_count(source), make)


@takes(ExportCountsOptions)
def export_counts(counts: PathName, output: PathName, **options: Any) -> Path:
    """Write `vocab.txt` and `cooccurrence.bin` or `cooccurrence.npz` into the folder `output`."""
    call, source, folder = Call(options, ExportCountsOptions), CountsFile(Path(counts)), stored_path(output)
    format = call.options.get("format", ExportCountsOptions.format)
    files.check_writable(folder, folder=True)
    work = call.work_folder(folder)
    _announce(call, source.pairs, work, folder, matrices.STANFORD.itemsize)
    if not call.dry_run:
        recipe = {"counts": source.identity()}
        with (
            call.running(folders=[folder, work]),
            _scratch(work).making(recipe, True, call.runtime.report, cheap=True) as scratch,
        ):
            matrices.export_counts(source, format, folder, scratch, call.runtime)
        call.runtime.report.say(f"wrote {source.pairs:,} pairs to {folder / matrices.FILE_NAMES[format]}")
    return folder


def _import_table(call: Call, source: Path, path: Path) -> Path:
    settings, runtime = PairTableSettings.pick(call.options), call.runtime
    table = PairTable(source, settings, runtime.report)
    runtime.require(table.nbytes + pair_import.READING_BYTES, f"reading {source}")
    recipe = settings.recipe() | call.choices.settings(PresetSettings).recipe()
    recipe |= {"inputs": table.identity, LISTED: None}
    listed = None
    if vocab := call.path("vocab"):
        if call.options.keys() & {"min_count", "max_vocab"}:
            raise UsageError("--vocab is taken whole: leave out --min-count and --max-vocab")
        listed = WordList(vocab, runtime.less(table.nbytes), TextSettings())
        recipe[LISTED] = listed.digest

    def make(folder: Path) -> None:
        pair_import.import_pairs(table, listed, recipe, folder, path, runtime)

    return _make_counts(call, path, recipe, table.size // pair_import.LEAST_ROW_BYTES, make)


def _listed_counts(listed: WordList, output: Path) -> dict[str, str]:
    """The recipe's entry for a list's counts. Version 1 had none, so its files are asked for the counts."""
    old = stored_counts(output)
    if old and old.file.header["version"] == 1:
        stored = xxhash.xxh3_64()
        for part in old.vocabulary.parts():
            stored.update(part.counts.data)
        if stored.hexdigest() == listed.counts_digest:
            return {}
    return {"counts in --vocab": listed.counts_digest}


def _scratch(work: Path) -> Scratch:
    """The three commands share a folder, so each can clear what another has left there."""
    return Scratch(
        work / "sorting", (*merging.SCRATCH_NAMES, *matrices.SCRATCH_NAMES, *pair_import.SCRATCH_NAMES)
    )


def _announce(call: Call, pairs: int, work: Path, output: Path, output_bytes_per_pair: int) -> None:
    scratch = disk_to_sort(pairs, call.runtime.room)
    written = output_bytes_per_pair * pairs
    call.runtime.report.say(
        f"plan: sort about {pairs:,} pairs; disk needed about {show_size(scratch + written)}"
    )
    if not (work / "sorting").exists():
        files.require_disk({work: scratch, output: written})


def _make_counts(
    call: Call, path: Path, recipe: dict[str, Any], pairs: int, make: Callable[[Path], None]
) -> Path:
    work = call.work_folder(path)
    scratch = _scratch(work)
    if not (finished := finished_counts(path, recipe, call.overwrite, call.runtime.report)):
        _announce(call, pairs, work, path, BYTES_PER_PAIR)
    if call.dry_run:
        return path
    with call.running([path], [work]):
        if finished:
            finished.file.verify()
            scratch.clear()
        else:
            with scratch.making(recipe, call.overwrite, call.runtime.report) as folder:
                make(folder)
    report_counts(CountsFile(path), call.runtime.report, "already made" if finished else "wrote")
    return path
