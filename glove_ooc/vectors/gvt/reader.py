"""A table: words and their vectors, any of which can be had without reading the others."""

from collections.abc import Generator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.errors import DamagedFileError, UsageError
from glove_ooc.native import Array
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings
from glove_ooc.storage.checked_json import Format, damaged, parsed
from glove_ooc.storage.lazy import AnyArray, rows_in
from glove_ooc.storage.mapped import MappedFile, kind_of
from glove_ooc.units import MIB
from glove_ooc.vectors.gvt.index import candidates, first_candidates, hashes_of, homes_for
from glove_ooc.vectors.ngrams import Hashes, NgramScheme, mean_rows
from glove_ooc.vectors.source import Batch, CountedBatch
from glove_ooc.words import MISSING, NEWLINE, Words

TABLE = Format("table", 1)
SUFFIX = ".gvt"
WORD_ARRAYS = {"words": "u1", "word_offsets": "<i8", "word_counts": "<i8", "index": "<u8"}
PHRASES, NGRAMS = "phrases", "ngram_vectors"  # arrays that only some tables have
_WORDS_AT_ONCE, _LETTERS_AT_ONCE = 1 << 13, 1 << 16


def encoded(words: Words) -> list[bytes]:
    return words.text.tobytes().split(b"\n")[:-1]


def is_table(path: Path) -> bool:
    """A file that is named as a table counts as one, so that damage to it is reported as such."""
    return path.is_file() and (path.suffix.lower() == SUFFIX or kind_of(path) == TABLE.kind)


class Table:
    """The arrays of a table, which may be mapped, on disk or in memory. Any thread may use them.

    `nbytes` is the most memory that they come to hold. A table is also a `Source`.
    """

    def __init__(
        self, path: Path, header: Mapping[str, Any], arrays: Mapping[str, AnyArray], nbytes: int
    ) -> None:
        self.path, self.header, self.arrays, self.nbytes = path, header, arrays, nbytes
        self.vectors, self.counts, self._index = arrays["vectors"], arrays["word_counts"], arrays["index"]
        self._text, self._offsets = arrays["words"], arrays["word_offsets"]
        self.dim: int = self.vectors.shape[1]
        self.rows: int | None = len(self)
        self.exact = True
        self.rows_at_once = min(_WORDS_AT_ONCE, rows_in(MIB, self.vectors))
        self.tokens: int = header["tokens"]  # the sum of the counts
        self.text = TextSettings.from_recipe(header["text"]) if header["text"] else None
        self.subwords = parsed(NgramScheme, header["subwords"], path) if NGRAMS in arrays else None

    @staticmethod
    def open(path: Path, room: int) -> "Table":
        """Open a table file, which is mapped if it fits in `room`."""
        file = MappedFile(path, TABLE, room)
        try:
            table = Table(path, file.header, file.arrays, file.nbytes)
            if not table._consistent():
                raise ValueError("the arrays do not go together")
        except (LookupError, TypeError, ValueError, AttributeError, UsageError) as error:
            raise damaged(path, "it does not describe a table") from error
        return table

    def _consistent(self) -> bool:
        scheme = self.subwords
        return (
            self.vectors.dtype in ("<f2", "<f4")
            and self.vectors.shape == (len(self), self.dim)
            and all(self.arrays[name].dtype == dtype for name, dtype in WORD_ARRAYS.items())
            and all(len(self.arrays[name].shape) == 1 for name in WORD_ARRAYS)
            and len(self._offsets) - 1 == len(self.counts) == len(self)
            and len(self._index) > homes_for(len(self))
            and (not scheme or self.arrays[NGRAMS].shape == (scheme.buckets, self.dim))
            and (
                not scheme
                or (scheme.buckets > 0 and 0 < scheme.shortest <= scheme.longest <= MAX_TOKEN_BYTES)
            )
            and isinstance(self.tokens, int)
            and isinstance(self.header["made"], dict)
        )

    def __len__(self) -> int:
        return self.vectors.shape[0]

    def row(self, word: str) -> int:
        """The row of a word as it is spelled, or MISSING."""
        return self._row(word.encode(errors="surrogatepass"))

    def _row(self, word: bytes) -> int:
        for row in candidates(self._index, len(self), word):
            if row >= len(self):
                raise self._inconsistent()
            start, stop = self._offsets[row : row + 2].tolist()
            if stop - start == len(word) + 1 and self._text[start : stop - 1].tobytes() == word:
                return row
        return MISSING

    def find(self, words: Words) -> Array:
        """The row of each word as int64, or MISSING."""
        rows = np.empty(len(words), np.int64)
        for start in range(0, len(words), _WORDS_AT_ONCE):
            wanted = encoded(words.slice(start, start + _WORDS_AT_ONCE))
            try:
                found = first_candidates(self._index, len(self), hashes_of(wanted))
            except IndexError:
                raise self._inconsistent() from None
            hits = np.flatnonzero(found != MISSING)
            for k, word in zip(hits.tolist(), encoded(self.words_at(found[hits])), strict=True):
                if word != wanted[k]:  # two words with one hash
                    found[k] = self._row(wanted[k])
            rows[start : start + len(found)] = found
        return rows

    def take(self, rows: Array | slice) -> Array:
        """Some rows' vectors, as a new array of float32."""
        return self.vectors[rows].astype(np.float32, copy=isinstance(rows, slice))

    def spelled(self, words: Words) -> Array:
        """The vectors that spelling alone gives these words; zeros, if the table has no n-grams."""
        vectors = np.zeros((len(words), self.dim), np.float32)
        if scheme := self.subwords:
            letters = max(1, rows_in(2 * MIB, self.arrays[NGRAMS]) // scheme.per_byte)
            cuts = np.flatnonzero(np.diff(words.offsets[:-1] // letters)) + 1
            for start, stop in pairwise([0, *cuts.tolist(), len(words)]):
                offsets, buckets = scheme.hashes(words.slice(start, stop))
                used, places = np.unique(buckets, return_inverse=True)
                rows = self.arrays[NGRAMS][used].astype(np.float32, copy=False)
                vectors[start:stop] = mean_rows(Hashes(offsets, places.astype(np.int32)), rows)
        return vectors

    def phrases(self) -> Words:
        """The phrases that were joined in the corpus, each with spaces between its words."""
        text = np.array(self.arrays[PHRASES][:] if PHRASES in self.arrays else [], np.uint8)
        return self._words(text, int(np.count_nonzero(text == NEWLINE)))

    def words_at(self, rows: Array) -> Words:
        if len(rows) and rows.max() >= len(self):
            raise self._inconsistent()
        starts, stops = self._offsets[np.concatenate([rows, rows + 1])].reshape(2, -1)
        if not ((starts >= 0) & (starts < stops) & (stops <= len(self._text))).all():
            raise self._inconsistent()
        if (stops - starts).sum() <= _LETTERS_AT_ONCE:
            return self._words(self._letters(starts, stops), len(rows))
        order = np.argsort(rows)  # so that each part reads its own stretch of the text
        cuts = np.flatnonzero(np.diff(np.cumsum((stops - starts)[order]) // _LETTERS_AT_ONCE)) + 1
        text = np.concatenate([self._letters(starts[part], stops[part]) for part in np.split(order, cuts)])
        return self._words(text, len(rows)).take(np.argsort(order))

    def _letters(self, starts: Array, stops: Array) -> Array:
        places = np.repeat(stops - np.cumsum(stops - starts), stops - starts)
        return self._text[places + np.arange(len(places))]

    def words_between(self, start: int, stop: int) -> Words:
        offsets = self._offsets[start : stop + 1]
        return self._words(self._text[int(offsets[0]) : int(offsets[-1])].copy(), len(offsets) - 1)

    def _words(self, text: Array, count: int) -> Words:
        """Kernels check no bounds, so the offsets that they get are found anew from the text."""
        try:
            whole = str(text.data, "utf-8").count("\n") == count
        except UnicodeDecodeError:
            whole = False
        if not whole:
            raise self._inconsistent()
        return Words.from_text(text)

    def _inconsistent(self) -> DamagedFileError:
        return damaged(self.path, "its words and its index do not go together")

    def spans(self) -> Generator[tuple[int, int]]:
        """Ranges of rows that cover the table, each small enough to read at once."""
        step = self.rows_at_once
        return ((start, min(start + step, len(self))) for start in range(0, len(self), step))

    def batches(self) -> Generator[Batch]:
        for start, stop in self.spans():
            rows = slice(start, stop)
            yield CountedBatch(self.words_between(start, stop), self.take(rows), self.counts[rows])
