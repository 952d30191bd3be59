"""From a table of named pairs to a counts file, with no word list and within the budget.

It goes as counting does. The table is read once into pieces, whose dictionaries add up to the vocabulary.
Each piece then becomes a sorted run of ids, and the runs merge.
"""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus import Tokens
from glove_ooc.counts.exchange.pair_list import NamedPairs, PairTable
from glove_ooc.counts.file import BYTES_PER_ROW, Header, write_counts
from glove_ooc.counts.pairs import add_real, pair_keys
from glove_ooc.errors import InputError
from glove_ooc.jobs.recipes import Recipe
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.packed import write_run
from glove_ooc.sort.records import Records, sort
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.files import remove_matching
from glove_ooc.tabular import Batch
from glove_ooc.tabular.numbers import Points
from glove_ooc.tabular.rows import MISSING_ADVICE
from glove_ooc.units import MIB
from glove_ooc.vocabulary import selection
from glove_ooc.vocabulary.lists import WordList
from glove_ooc.vocabulary.lookup import Lookup
from glove_ooc.vocabulary.spool import PieceSummary, Spool, SpooledPiece, piece_bytes
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary, writing_words
from glove_ooc.words import MISSING, WordIndex, Words

SCRATCH_NAMES = (
    *map(RunFolder.names, ("piece", "words-piece", "pairs")),
    r"names\.h5",
    *selection.SELECTION_NAMES,
)
READING_BYTES = 32 * MIB  # for the least piece, which is one batch of rows
LEAST_ROW_BYTES = 8  # in a file, as a rule
_PEAK_BYTES_PER_BYTE = 8  # of a piece's names with their offsets
_SORTING_BYTES = 64  # for each row of a piece
_LARGEST_WEIGHT = 2**31  # that one row adds to its names' counts, which must not overflow


def import_pairs(
    table: PairTable,
    listed: WordList | None,
    recipe: Recipe,
    folder: Path,
    output: Path,
    runtime: Runtime,
) -> None:
    """Carry on from whatever `folder` holds. `listed` is the words to keep, if they are given."""
    spool, settings, runtime = Spool(folder), table.settings, runtime.less(table.nbytes)
    _spool_table(table, spool, runtime.less(listed.nbytes if listed else 0))
    if not (path := folder / "names.h5").exists():
        _settle_names(table, spool, listed, path, runtime)
        selection.clear_selection(folder)
    vocabulary, summaries, runs = StoredVocabulary.at(path), spool.summaries(), RunFolder(folder, "pairs")
    runtime = runtime.less(listed.nbytes if listed else 0)  # a resume has not stored it
    selection.require_words(len(vocabulary), runtime)
    _sort_pieces(spool, summaries, Lookup(vocabulary, folder, "pieces"), settings.symmetric, runs, runtime)
    batches = runs.merged(add_real, runtime.less(BYTES_PER_ROW * len(vocabulary)), "merging", len(summaries))
    header = Header(dict(recipe), settings.symmetric, None, vocabulary.file.header["tokens"])
    write_counts(output, batches, vocabulary, header)


def rewind(folder: Path, files: int) -> None:
    """Remove all work that depends on more than the first so many files of the table."""
    remove_matching(folder, re.compile("|".join(SCRATCH_NAMES[1:])))  # all but the pieces
    spool = Spool(folder)
    spool.truncate(sum(each.after["file"] < files and not each.after["ended"] for each in spool.summaries()))


def _sort_pieces(
    spool: Spool,
    summaries: list[PieceSummary],
    lookup: Lookup,
    symmetric: bool,
    runs: RunFolder,
    runtime: Runtime,
) -> None:
    """Write a sorted run of ids for each piece that has none yet."""
    bytes_each = max(each.nbytes + _SORTING_BYTES * each.ids // 2 for each in summaries)
    lookup.announce(functools.partial(spool.words, len(summaries), bytes_each), runtime)
    find, before = lookup.opened(runtime), [0, *itertools.accumulate(each.words for each in summaries)]

    def store(number: int) -> int:
        piece = SpooledPiece(spool.path(number))
        rows, columns = piece.word_ids(find, before[number])[piece.ids()].reshape(-1, 2).T
        kept = (rows != MISSING) & (columns != MISSING)
        if symmetric:
            rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
        values = piece.extra("x") * np.where(symmetric & (rows == columns), 2, 1)  # both directions are one
        records = Records(pair_keys(rows[kept], columns[kept]), values[kept].view(np.uint64))
        write_run(runs.path((number, number + 1)), [add_real(sort(records))])
        return len(kept)

    missing = [number for gap in runs.gaps(len(summaries)) for number in range(*gap)]
    with runtime.report.progress("sorting", sum(summaries[k].ids for k in missing) // 2, "rows") as advance:
        for rows in runtime.less(lookup.nbytes).map(store, missing, bytes_each):
            runtime.stop.progressed = True
            advance(rows)


def _spool_table(table: PairTable, spool: Spool, runtime: Runtime) -> None:
    """Store the rows that are not stored yet. A table has no places to seek to, so a resume skims it."""
    summaries = spool.summaries()
    if summaries and summaries[-1].after["ended"]:
        return
    start = (summaries[-1].after["file"], summaries[-1].after["batches"]) if summaries else (0, 0)
    parsing, runtime = runtime.within(Share.DECODERS), runtime.beside(Share.DECODERS)
    size = 2 * piece_bytes(dataclasses.replace(runtime, threads=1), table.size)  # one thread cuts the rows

    def parsed(placed: tuple[tuple[int, int], Batch]) -> tuple[tuple[int, int], NamedPairs]:
        return placed[0], table.pairs(placed[0][0], placed[1].parse())

    def pieces() -> Iterator[tuple[list[NamedPairs], dict[str, Any]]]:
        held, points = list[NamedPairs](), Points(*summaries[-1].after["points"]) if summaries else Points()
        for (file, batches), pairs in parsing.map(parsed, table.batches(start), lambda each: each[1].nbytes):
            held.append(pairs)
            if all(points := points.joined(pairs.points)):
                raise InputError(
                    f"{table.path} has the counts {points.decimal} and {points.thousands}, so a point may"
                    " mark decimals or thousands: write the counts without marks for thousands"
                )
            if sum(pairs.names.nbytes for pairs in held) >= size:
                yield held, {"file": file, "batches": batches, "ended": False, "points": points}
                held = []
        yield held, {"file": len(table.digests), "batches": 0, "ended": True}

    def store(numbered: tuple[int, tuple[list[NamedPairs], dict[str, Any]]]) -> int:
        number, (held, after) = numbered
        values = np.concatenate([np.empty(0), *(pairs.values for pairs in held)])
        tokens = _numbered(Words.join([pairs.names for pairs in held]), values, runtime)
        skipped = sum(pairs.skipped for pairs in held)
        spool.store(number, dataclasses.replace(tokens, bad_lines=skipped), 0, after, x=values)
        return len(values)

    bytes_each = _PEAK_BYTES_PER_BYTE * size + READING_BYTES
    with runtime.report.progress(
        "reading", None, "rows", sum(each.ids for each in summaries) // 2
    ) as advance:
        for rows in runtime.map(store, enumerate(pieces(), len(summaries)), bytes_each):
            runtime.stop.progressed = True
            advance(rows)


def _numbered(names: Words, values: Array, runtime: Runtime) -> Tokens:
    """Number the names. A name's count is the total of its rows, each rounded up to a whole number."""
    first = WordIndex(names, Runtime(runtime.room, 1)).find(names)
    new = first == np.arange(len(first), dtype=np.int32)
    ids = (new.cumsum(dtype=np.int32) - 1)[first].view(np.uint32)
    counts = np.zeros(np.count_nonzero(new), np.int64)
    np.add.at(counts, ids, np.ceil(values.clip(max=_LARGEST_WEIGHT)).astype(np.int64).repeat(2))
    text = unicodedata.normalize("NFC", str(names.take(np.flatnonzero(new)).text.data, "utf-8"))
    return Tokens(ids, Words.from_bytes(text.encode()), counts, 0, 0)


def _settle_names(
    table: PairTable, spool: Spool, listed: WordList | None, path: Path, runtime: Runtime
) -> None:
    """Write the kept names to `path`, and say what became of the rows."""
    summaries, settings = spool.summaries(), table.settings
    doubtful, seen = WordIndex(Words.of(table.doubtful), runtime), dict[str, int]()

    def totals(working: Runtime) -> Iterator[Vocabulary]:
        for total in spool.totals(len(summaries), working):
            found = np.flatnonzero(doubtful.find(total.words) != MISSING).tolist()
            seen.update({total.words[k]: int(total.counts[k]) for k in found})  # this may be a second pass
            yield total

    if listed:
        parts, census = selection.recount(totals, listed, spool.folder, runtime)
    else:
        parts, census = selection.select(
            totals, settings.min_count, settings.max_vocab, spool.folder, runtime
        )
    with writing_words(path, parts) as writer:
        writer.header = {"tokens": census.kept_tokens}
    rows, kept = sum(each.ids for each in summaries) // 2, census.kept_words
    runtime.stop.progressed = True
    runtime.report.say(f"read {rows:,} rows with {census.distinct:,} names, and kept {kept:,} names")
    if skipped := sum(each.bad_lines for each in summaries):
        runtime.report.warn(f"skipped {skipped:,} rows that lack a name or are bad; {MISSING_ADVICE}")
    if table.doubtful and sum(seen.values()) == 2 * table.doubtful_rows:
        header = ",".join(table.doubtful)
        runtime.report.warn(
            f"the first row's names occur nowhere else: if it is a header, give --columns {header}"
        )
    if not kept:
        cause = "is in --vocab" if listed else "has a count that reaches --min-count"
        raise InputError(
            f"no name in {table.path} {cause}" if rows else f"{table.path} has no pairs with a count"
        )
