"""Making a vector store of a model or a vector file: in memory as far as it fits, and otherwise on disk.

What goes to disk lies in files without a name, in a given folder or else in the system's temporary one.
"""

from contextlib import closing
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_WORDS
from glove_ooc.storage.lazy import AnyArray, LazyArray, cached, row_bytes
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.combining import PLAIN, combined
from glove_ooc.vectors.gvt.index import build_index, hashes_of, homes_for
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.store import PHRASES, WORD_ARRAYS, VectorStore, store_header
from glove_ooc.vocabulary.vocabulary import STORED_ARRAYS
from glove_ooc.words import WordIndex, Words

_SLOT_BYTES = 12  # of the index, for each word
_WORD_BYTES = 48  # its letters, offset, count and slots


class WordArrays:
    """A store's arrays about its words, while they are gathered. Each keeps up to `room` in memory."""

    def __init__(self, folder: Path | None, room: int | None = None) -> None:
        self.spills = {name: Spill(kind, folder, room) for name, kind in WORD_ARRAYS.items()}
        self._folder, self._hashes, self.tokens = folder, Spill("<u4", folder), 0
        self.spills["word_offsets"].append(np.zeros(1))

    def __len__(self) -> int:
        return self._hashes.length

    def add(self, words: Words, counts: Array) -> None:
        self.tokens += int(counts.sum())
        self.spills["word_counts"].append(counts)
        self.spills["word_offsets"].append(words.offsets[1:] + self.spills["words"].length)
        self.spills["words"].append(words.text)
        self._hashes.append(hashes_of(words.encoded()))
        if len(self) > MAX_WORDS:
            raise InputError(f"a vector store holds at most {MAX_WORDS:,} words: give --top")

    def indexed(self, runtime: Runtime) -> dict[str, AnyArray]:
        """Build the index, and return all the arrays."""
        _fill_index(self.spills["index"], self._hashes, self._folder, runtime)
        return {name: spill.array() for name, spill in self.spills.items()}


def _fill_index(index: Spill, hashes: Spill, folder: Path | None, runtime: Runtime) -> None:
    return_freed_memory()
    with runtime.report.progress("indexing", homes_for(hashes.length), "slots") as advance:
        for slots in build_index(hashes.array(), runtime.within(Share.INDEX_KEYS), folder):
            index.append(slots)
            advance(len(slots))


def copy_bytes(source: Source, runtime: Runtime) -> int:
    """Estimate how much disk `indexed` takes."""
    size = 0 if isinstance(source, VectorStore) else source.likely_rows() * (4 * source.dim + _WORD_BYTES)
    return size if size > Share.STORE.of(runtime.room) else 0


def indexed(
    source: Source, runtime: Runtime, folder: Path | None, rows: int | None = None, beside: int = 0
) -> VectorStore:
    """Return a store for long work, with at least the first `rows` of a source.

    It takes at most half the room that is left `beside` so many bytes. It is quick to read again and again,
    and no other program can change its memory: a `.gvt` is kept as it is read, and all else is copied.
    """
    room, folder = Share.STORE.of(runtime.room - beside), folder if folder and folder.is_dir() else None
    store = (
        _kept(source, room)
        if isinstance(source, VectorStore)
        else copied(source.first(rows), room, folder, runtime)
    )
    return _HeldWords(store, runtime) if store.nbytes + _HeldWords.room_needed(store) <= room else store


class _HeldWords(VectorStore):
    """A store with all its words at hand. Kernels find and gather them, so no thread waits for the GIL."""

    @staticmethod
    def room_needed(store: VectorStore) -> int:
        return 6 * len(store.arrays["words"]) + 24 * len(store)  # with the copies that checking them takes

    def __init__(self, store: VectorStore, runtime: Runtime) -> None:
        self._held = WordIndex(store.words_between(0, len(store)), runtime)
        super().__init__(store.path, store.header, store.arrays, store.nbytes + self._held.nbytes)

    def find(self, words: Words) -> Array:
        return self._held.find(words).astype(np.int64)

    def words_at(self, rows: Array) -> Words:
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self):  # the kernel checks no bounds
            raise self._inconsistent()
        return self._held.words.take(rows)


def _kept(store: VectorStore, room: int) -> VectorStore:
    if (size := sum(len(array) * row_bytes(array) for array in store.arrays.values())) > room:
        return store
    return VectorStore(
        store.path, store.header, {name: cached(array) for name, array in store.arrays.items()}, size
    )


def copied(source: Source, room: int, folder: Path | None, runtime: Runtime) -> VectorStore:
    """Copy a source in one pass. The copy holds at most `room`, and the rest of it goes to `folder`."""
    room = min(room, Share.STORE.of(max(0, runtime.room - source.reader_bytes)))
    words, vectors = WordArrays(folder, room), Spill("<f4", folder, room)
    index = words.spills["index"]
    spills = [vectors, *words.spills.values()]  # in the order in which they leave memory

    def held() -> int:
        return sum(spill.nbytes for spill in spills) + index.in_memory * _SLOT_BYTES * len(words)

    with closing(source.scan("reading vectors", runtime.less(room))) as batches:
        for batch in batches:
            words.add(batch.words, batch.counts_or_zeros)
            vectors.append(batch.values)
            for spill in spills:
                if held() > room:
                    spill.move_to_disk()
    nbytes = held()
    arrays = words.indexed(runtime.less(room)) | {"vectors": vectors.array(source.dim)}
    arrays[PHRASES] = source.phrases().text
    return _store_of(source, words.tokens, arrays, nbytes + len(arrays[PHRASES]))


def model_store(model: Model, runtime: Runtime) -> VectorStore:
    """Return a store that reads a model's words and vectors where they are wanted, and keeps what fits."""
    vocabulary, room = model.stored_vocabulary, Share.STORE.of(runtime.room)
    hashes, index, tokens = Spill("<u4", None), Spill("<u8", None, room), 0
    with runtime.report.progress("reading words", model.words, "words") as advance:
        for part in vocabulary.parts():
            hashes.append(hashes_of(part.words.encoded()))
            tokens += int(part.counts.sum())
            advance(len(part))
    _fill_index(index, hashes, None, runtime.less(room))

    def read_vectors(start: int, stop: int) -> Array:
        return combined(model, start, stop, PLAIN).values

    arrays: dict[str, AnyArray] = {"index": index.array()}
    if vocabulary.phrase_bytes:
        arrays[PHRASES] = vocabulary.file.lazy(PHRASES)
    vectors = {"vectors": LazyArray((model.words, model.dim), np.float32, read_vectors)}
    words, held = {name: vocabulary.file.lazy(name) for name in STORED_ARRAYS}, index.nbytes
    for group, size in ((words, vocabulary.nbytes), (vectors, 4 * model.words * model.dim)):
        fits = held + size <= room
        arrays |= {name: cached(array) if fits else array for name, array in group.items()}
        held += size * fits
    return _store_of(ModelSource(model, PLAIN), tokens, arrays, held)


def _store_of(source: Source, tokens: int, arrays: dict[str, AnyArray], nbytes: int) -> VectorStore:
    header = store_header(source, tokens) | {"digest": source.identity()}
    return VectorStore(source.path, header, arrays, nbytes)
