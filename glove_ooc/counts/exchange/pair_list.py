"""Reading a pair list: rows of a name, a name and perhaps a count, as SQL, Spark or NetworkX writes them."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import file_identity
from glove_ooc.corpus.files import folder_files, with_partitions
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, PairTableSettings, TextSettings
from glove_ooc.storage.checked_json import digest
from glove_ooc.storage.inputs import opened_content
from glove_ooc.tabular import Batch, ReaderMemory, Rows, Wanted, read_table, table_batches
from glove_ooc.tabular.arrays import each_cell, lengths_of, pc, words_of
from glove_ooc.tabular.cells import cells_of
from glove_ooc.tabular.dialects import is_numeral
from glove_ooc.tabular.formats import named_kind
from glove_ooc.tabular.memory import PYARROW_BYTES
from glove_ooc.tabular.numbers import Points
from glove_ooc.tabular.table import caseless
from glove_ooc.words import Words

_SHAPE = "a table of pairs has a name, a name and perhaps a count"
_SAMPLE_ROWS = 20
_ESCAPED_FORMULA = r"^'('*[=+@-].)"  # as `neighbours` writes it to TSV
_COUNT_TITLE = re.compile(r"n|cnt|counts?|count\(.*\)|weight|score|freq(uency)?", re.IGNORECASE)


class NamedPairs(NamedTuple):
    """Some rows of the table, less those that are skipped."""

    names: Words  # two for each row
    values: Array  # float64
    skipped: int
    points: Points


class _Top(NamedTuple):
    """The first row of a file."""

    cells: list[str]
    is_header: bool


def is_pair_table(path: Path, listed: bool) -> bool:
    """Tell whether a file to import is a table, and not a matrix. `listed` is whether it has a word list."""
    suffix = path.suffix.lower()
    if (
        path.is_dir()
        or named_kind(path.name)
        or suffix in (".parquet", ".arrow", ".feather", ".edgelist", ".edges")
    ):
        return True
    return not listed and suffix not in (".npz", ".bin")


class PairTable:
    """A file of pairs, or a folder of such files. Making it checks the first rows of each."""

    def __init__(self, path: Path, settings: PairTableSettings, runtime: Runtime) -> None:
        self.path, self.settings, memory, warned = path, settings, ReaderMemory(), set[str]()

        def warn(name: str, problem: str) -> None:
            if problem not in warned:
                warned.add(problem)
                runtime.report.warn(f"{name} {problem}")

        text = TextSettings.pick(
            {name: getattr(settings, name) for name in ("encoding", "errors", "delimiter", "missing")}
        )
        self._wanted = Wanted(settings.columns, text, edge_list=True, require=memory.require, warn=warn)
        self._parts = parts = [path]
        if path.is_dir():
            self._parts = parts = [
                Path(each.name) for each in folder_files(str(path), tables=True) if each.size
            ]
        self.digests = [
            with_partitions(bytes.fromhex(file_identity(part)), str(part), settings.columns or ())
            for part in parts
        ]
        self.identity = f"{digest(' '.join(each.hex() for each in self.digests).encode()):016x}"
        self.size = sum(part.stat().st_size for part in parts)
        memory.begin(runtime, 0)
        tops = {part: top for part in parts if (top := self._top_of(part))}
        self.nbytes = PYARROW_BYTES + memory.settle()
        if not tops:
            raise InputError(f"{path} has no rows")
        header = next((top.cells for top in tops.values() if top.is_header), [])
        titles = [caseless(name) for name in header if _is_count_title(name)]
        if len(header) == 3 and len(titles) == 1 and titles != ["n"]:  # in `m,n,value` it is no count
            header = sorted(header, key=_is_count_title)
        self._columns = {
            part: settings.columns or _columns_of(part, top, header) for part, top in tops.items()
        }
        if len({len(columns) for columns in self._columns.values()}) > 1:
            raise InputError(f"some files of {path} have a column of counts, and some have none")
        in_doubt = [top.cells for top in tops.values() if not header and _may_be_header(top.cells)]
        self.doubtful = next(iter(in_doubt), [])  # a first row that was taken for data, but may be a header
        self.doubtful_rows = in_doubt.count(self.doubtful)  # the files that start with it
        first = next(iter(self._columns.values()))
        counted = f"their counts in {first[2]}" if len(first) == 3 else "1 for each row"
        runtime.report.say(f"reading pairs from the columns {first[0]} and {first[1]}, with {counted}")

    def _top_of(self, part: Path) -> _Top | None:
        with contextlib.closing(read_table(part, self._wanted)) as batches:
            if (rows := next(filter(len, batches), None)) is None:
                return None
        if self.settings.columns:
            return _Top(list(self.settings.columns), True)
        sample = [each_cell(cells_of(column).text[:_SAMPLE_ROWS]) for column in rows.columns]
        first = list(rows.names or (cells[0].decode(errors="replace").strip() for cells in sample))
        while len(first) > 2 and not first[-1] and not any(sample[len(first) - 1]):
            first.pop()  # it comes from a delimiter at the end of each line
        if (
            len(first) == 2
            and all(b" " in cell.strip() for cell in sample[0])
            and all(map(is_numeral, sample[1]))
        ):
            raise InputError(
                f"{part} starts with {rows.shown(0, 0)} and {rows.shown(1, 0)}: if those are two words and"
                " their count, give --delimiter ' '; if they are two names, give"
                f" --columns {','.join(rows.names or '12')}"
            )
        return _Top(first, rows.names is not None)

    def batches(self, start: tuple[int, int]) -> Iterator[tuple[tuple[int, int], Batch]]:
        """Yield the batches from `start` on, each with the place after it: a file, and its batches so far."""
        for file, part in enumerate(self._parts):
            if file >= start[0] and part in self._columns:
                # The first look has warned already, and has settled whether there is a header.
                wanted = replace(self._wanted, columns=self._columns[part], warn=lambda *_: None)
                with opened_content(part) as content:
                    batches = table_batches(content, wanted)
                    yield from (((file, k), batch) for k, batch in enumerate(batches, 1) if (file, k) > start)

    def pairs(self, file: int, rows: Rows) -> NamedPairs:
        """Take the pairs of some rows. One without a name is skipped, and any other fault is a bad record."""
        rows.reject(
            cells_of(rows.columns[0]).lists | cells_of(rows.columns[1]).lists,
            lambda _: f"holds a list: {_SHAPE}",
        )
        tokens, part = [rows.tokens(0), rows.tokens(1)], self._parts[file]
        if list(self._columns[part][:2]) == ["word", "neighbour"] and part.suffix != ".parquet":
            tokens = [pc.replace_substring_regex(each, _ESCAPED_FORMULA, r"\1") for each in tokens]
        lengths = np.stack(list(map(lengths_of, tokens)))
        named = lengths.all(axis=0)
        values, points = rows.numbers(2) if len(rows.columns) == 3 else (np.ones(len(rows)), Points())
        rows.reject(
            named & (lengths.max(axis=0) > MAX_TOKEN_BYTES),
            lambda _: f"has a name of over {MAX_TOKEN_BYTES:,} bytes",
        )
        rows.reject(
            named & ~(np.isfinite(values) & (values >= 0)),
            lambda row: (
                f"has the count {rows.shown(2, row)}, which is not plainly a number of 0 or more, such as"
                " 1200 or 0.5; --columns says where the names and the count are"
            ),
        )
        good = named & ~rows.bad
        kept = np.flatnonzero(good & (values > 0))
        names = Words.join([words_of(each) for each in tokens])
        both = np.stack([kept, len(rows) + kept], axis=1).ravel()
        return NamedPairs(names.take(both), values[kept], len(rows) - int(good.sum()), points)


def _columns_of(part: Path, top: _Top, header: Sequence[str]) -> Sequence[str]:
    """Choose a file's columns: by the names in the first `header` of its folder, or else by their numbers."""
    if len(top.cells) == 1:
        raise InputError(f"{part} has one column: {_SHAPE}; --delimiter says what stands between them")
    named = top.is_header or (bool(header) and set(map(caseless, top.cells)) == set(map(caseless, header)))
    if len(top.cells) > 3 or not top.cells[0] or (named and any(map(_is_count_title, header[:2]))):
        shown = ", ".join(map(repr, top.cells[:_SAMPLE_ROWS]))
        raise InputError(f"{part} has the columns {shown}: {_SHAPE}, so pick those with --columns")
    if named and len(top.cells) == len(header):
        return header
    return top.cells if named else [str(k + 1) for k in range(len(top.cells))]


def _is_count_title(name: str) -> bool:
    return bool(_COUNT_TITLE.fullmatch(name))


def _may_be_header(cells: Sequence[str]) -> bool:
    return len(cells) == 2 and not any(is_numeral(cell.encode()) for cell in cells)
