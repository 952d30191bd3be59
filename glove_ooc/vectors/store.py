"""The vector store: what any model, `.gvt` file or vector file becomes for look-ups and searches."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from glove_ooc.errors import DamagedFileError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.storage.checked_json import damaged, parsed
from glove_ooc.storage.lazy import AnyArray, ScaledArray, parts_of, rows_in
from glove_ooc.units import MIB
from glove_ooc.vectors.gvt.index import candidates, first_candidates, hashes_of
from glove_ooc.vectors.ngrams import Hashes, NgramScheme, mean_rows
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.words import MISSING, NEWLINE, Words, normalize_word, underscored

if TYPE_CHECKING:
    from glove_ooc.corpus import Tokens
    from glove_ooc.vocabulary.phrases import Phrases

WORD_ARRAYS = {"words": "u1", "word_offsets": "<i8", "word_counts": "<i8", "index": "<u8"}
PHRASES, NGRAMS = "phrases", "ngram_vectors"  # arrays that only some stores have
SCALES = {"vectors": "vector_scales", NGRAMS: "ngram_scales"}  # those that go with matrices of int8
_WORDS_AT_ONCE, _LETTERS_AT_ONCE = 1 << 13, 1 << 16
_FEW_WORDS = 16  # fewer are found faster one by one


def store_header(source: Source, tokens: int) -> dict[str, Any]:
    return {"text": source.text and source.text.recipe(), "tokens": tokens, "made": source.origin()}


@dataclass(frozen=True)
class StoredNgrams:
    scheme: NgramScheme
    rows: AnyArray

    def batches(self) -> Iterator[Array]:
        return parts_of(self.rows)

    def means(self, batch: Batch) -> Array:
        return self.spelled(batch.words)

    def spelled(self, words: Words) -> Array:
        vectors = np.zeros((len(words), self.rows.shape[1]), np.float32)
        letters = max(1, rows_in(2 * MIB, self.rows) // self.scheme.per_byte)
        cuts = np.flatnonzero(np.diff(words.offsets[:-1] // letters)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(words)]):
            offsets, buckets = self.scheme.hashes(words.slice(start, stop))
            used, places = np.unique(buckets, return_inverse=True)
            rows = self.rows[used].astype(np.float32, copy=False)
            vectors[start:stop] = mean_rows(Hashes(offsets, places.astype(np.int32)), rows[None])
        return vectors


class VectorStore(Source):
    """Words and their vectors, any of which can be had without reading the others. Threads may share it.

    Its arrays may be mapped, on disk or in memory. `nbytes` is the most memory that they come to hold.
    """

    ngrams: StoredNgrams | None

    def __init__(
        self, path: Path, header: Mapping[str, Any], arrays: Mapping[str, AnyArray], nbytes: int
    ) -> None:
        self.path, self.header, self.arrays, self.nbytes = path, header, arrays, nbytes
        self.vectors = _matrix(arrays, "vectors")
        self.counts, self._index = arrays["word_counts"], arrays["index"]
        self._letters, self._offsets = arrays["words"], arrays["word_offsets"]
        self.rows, self.dim = self.vectors.shape
        self.rows_at_once = min(_WORDS_AT_ONCE, rows_in(MIB, self.vectors))
        self.tokens: int = header["tokens"]  # the sum of the counts
        self.text = TextSettings.from_recipe(header["text"]) if header["text"] else None
        if NGRAMS in arrays:
            self.ngrams = StoredNgrams(parsed(NgramScheme, header["subwords"], path), _matrix(arrays, NGRAMS))
        self._cut = self.text_settings({})
        self._phrase_index: Phrases | None = None

    def __len__(self) -> int:
        return self.vectors.shape[0]

    # How names and text are cut

    def normal_form(self, name: str) -> str:
        """Return a name as the corpus's reader would have stored it: `Rye Bread` may be `rye_bread`."""
        return normalize_word(underscored(name) or name, self._cut)

    def row_of(self, name: str) -> int:
        """Return the row of a name as it is typed, or else of its normal form, or else MISSING."""
        row = self._row(_utf8(name))
        return self._row(_utf8(self.normal_form(name))) if row == MISSING else row

    def rows_of(self, names: Sequence[str]) -> Array:
        """Return `row_of` for each name, as int64."""
        if len(names) < _FEW_WORDS:
            return np.array([self.row_of(name) for name in names], np.int64)
        rows = self.find(as_words(names))
        absent = np.flatnonzero(rows == MISSING)
        rows[absent] = self.find(as_words([self.normal_form(names[k]) for k in absent.tolist()]))
        return rows

    def spellings(self, names: Sequence[str], rows: Array) -> list[str]:
        """Return names that have these rows as they are stored, and any others in their normal form."""
        stored = iter(self.words_at(rows[rows != MISSING]))
        pairs = zip(names, rows.tolist(), strict=True)
        return [self.normal_form(name) if row == MISSING else next(stored) for name, row in pairs]

    def phrase_index(self, runtime: Runtime) -> "Phrases":
        """Return the index that joins the vectors' phrases in tokens. It is built once."""
        from glove_ooc.vocabulary.phrases import Phrases  # a look-up loads no kernel

        if self._phrase_index is None:
            needed = Phrases.room_needed(phrases := self.phrases())
            runtime.require(Share.PHRASES.room_for(needed), f"the phrases of {self.path}")
            self._phrase_index = Phrases(phrases, runtime)
        return self._phrase_index

    def tokenize(self, texts: Sequence[str], settings: TextSettings, runtime: Runtime) -> "Tokens":
        """Cut some texts in memory into tokens, with a line for each text and its phrases joined."""
        from glove_ooc.corpus import Corpus, tokenize

        corpus = Corpus(iter(texts), settings, one_line_each=True)
        (piece,) = corpus.pieces(MIB + 4 * sum(len(text) + 1 for text in texts))
        return self.phrase_index(runtime).join(tokenize(piece, settings))

    # Words to rows, and back

    def find(self, words: Words) -> Array:
        """Return the row of each word exactly as it is spelled, as int64, or MISSING."""
        rows = np.empty(len(words), np.int64)
        for start in range(0, len(words), _WORDS_AT_ONCE):
            wanted = words.slice(start, start + _WORDS_AT_ONCE).encoded()
            try:
                found = first_candidates(self._index, len(self), hashes_of(wanted))
            except IndexError:
                raise self._inconsistent() from None
            hits = np.flatnonzero(found != MISSING)
            for k, word in zip(hits.tolist(), self.words_at(found[hits]).encoded(), strict=True):
                if word != wanted[k]:  # two words with one hash
                    found[k] = self._row(wanted[k])
            rows[start : start + len(found)] = found
        return rows

    def _row(self, word: bytes) -> int:
        for row in candidates(self._index, len(self), word):
            if row >= len(self):
                raise self._inconsistent()
            start, stop = self._offsets[row : row + 2].tolist()
            if stop - start == len(word) + 1 and self._letters[start : stop - 1].tobytes() == word:
                return row
        return MISSING

    def words_at(self, rows: Array) -> Words:
        starts, stops = self.word_bounds(rows)
        if (stops - starts).sum() <= _LETTERS_AT_ONCE:
            return self._words(self._gathered(starts, stops), len(rows))
        order = np.argsort(rows)  # so that each part reads its own stretch of the text
        cuts = np.flatnonzero(np.diff(np.cumsum((stops - starts)[order]) // _LETTERS_AT_ONCE)) + 1
        text = np.concatenate([self._gathered(starts[part], stops[part]) for part in np.split(order, cuts)])
        return self._words(text, len(rows)).take(np.argsort(order))

    def word_bounds(self, rows: Array) -> tuple[Array, Array]:
        """Return where these rows' words start and stop in the text of all words."""
        if len(rows) and rows.max() >= len(self):
            raise self._inconsistent()
        starts, stops = self._offsets[np.concatenate([rows, rows + 1])].reshape(2, -1)
        if not ((starts >= 0) & (starts < stops) & (stops <= len(self._letters))).all():
            raise self._inconsistent()
        return starts, stops

    def _gathered(self, starts: Array, stops: Array) -> Array:
        places = np.repeat(stops - np.cumsum(stops - starts), stops - starts)
        return self._letters[places + np.arange(len(places))]

    def words_between(self, start: int, stop: int) -> Words:
        offsets = self._offsets[start : stop + 1]
        return self._words(self._letters[int(offsets[0]) : int(offsets[-1])].copy(), len(offsets) - 1)

    def _words(self, text: Array, count: int | None = None) -> Words:
        """Make words of stored text. Kernels check no bounds, so the offsets are found anew from it."""
        try:
            str(text.data, "utf-8")
        except UnicodeDecodeError:
            raise self._inconsistent() from None
        words = Words(text, np.append(0, np.flatnonzero(text == NEWLINE) + 1))
        if count not in (None, len(words)):
            raise self._inconsistent()
        return words

    def _inconsistent(self) -> DamagedFileError:
        return damaged(self.path, "its words and its index do not go together")

    # Vectors

    def take(self, rows: Array | slice) -> Array:
        """Return some rows' vectors, as a new array of float32."""
        return self.vectors[rows].astype(np.float32, copy=isinstance(rows, slice))

    def spelled(self, words: Words) -> Array:
        """Return the vectors that spelling alone gives these words; zeros, if there are no n-grams."""
        return self.ngrams.spelled(words) if self.ngrams else np.zeros((len(words), self.dim), np.float32)

    def ranges(self, limit: int | None = None) -> Iterator[tuple[int, int]]:
        """Yield ranges that cover the first `limit` rows, each small enough to read at once."""
        step, rows = self.rows_at_once, min(len(self), limit or len(self))
        return ((start, min(start + step, rows)) for start in range(0, rows, step))

    def batches(self, runtime: Runtime) -> Generator[Batch]:
        for start, stop in self.ranges():
            yield Batch(
                self.words_between(start, stop), self.take(slice(start, stop)), self.counts[start:stop]
            )

    def phrases(self) -> Words:
        return self._words(np.array(self.arrays[PHRASES][:] if PHRASES in self.arrays else [], np.uint8))

    def identity(self) -> str:
        return str(self.header["digest"])

    def origin(self) -> dict[str, Any]:
        return dict(self.header["made"])


def _matrix(arrays: Mapping[str, AnyArray], name: str) -> AnyArray:
    return ScaledArray(arrays[name], arrays[SCALES[name]]) if arrays[name].dtype == np.int8 else arrays[name]


def as_words(names: Sequence[str]) -> Words:
    """Return names from outside as `Words`. One that holds a newline then matches no stored word."""
    return Words.of(name.replace("\n", "\r") for name in names)


def _utf8(name: str) -> bytes:
    return name.encode(errors="surrogatepass")
