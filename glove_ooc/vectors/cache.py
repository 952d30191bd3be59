"""Models and vector files as tables, as far as the room allows."""

from contextlib import closing
from functools import partial

import numpy as np

from glove_ooc.model.reader import Model, stored_vocabulary
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.lazy import AnyArray, LazyArray, cached
from glove_ooc.vectors.combining import PLAIN, combined
from glove_ooc.vectors.gvt.index import build_index, hashes_of
from glove_ooc.vectors.gvt.reader import PHRASES, Table, encoded
from glove_ooc.vectors.gvt.writer import table_header
from glove_ooc.vectors.source import Source, scan
from glove_ooc.vocabulary.vocabulary import STORED_ARRAYS, StoredVocabulary
from glove_ooc.words import Words

_INDEX_BYTES = 18  # for each word: its slots, and its hash while they are filled
_WORD_BYTES = _INDEX_BYTES + 16  # with its offset and its count


def phrase_arrays(model: Model) -> dict[str, AnyArray]:
    """The array in which a table keeps a model's phrases, if it has any."""
    vocabulary = stored_vocabulary(model.path, model.manifest)
    return {PHRASES: _stored(vocabulary, PHRASES)} if vocabulary.phrase_bytes else {}


def _stored(vocabulary: StoredVocabulary, name: str) -> LazyArray:
    file = vocabulary.file
    return LazyArray((file.length(name),), vocabulary.dtypes[name], partial(file.read, name))


def model_table(model: Model, runtime: Runtime, *, whole: bool) -> Table | None:
    """A model's table; or None if its index does not fit, or not all of it where it is wanted `whole`.

    Words and vectors are read where they are first wanted, and then kept if the room has space for all.
    """
    vocabulary, room = stored_vocabulary(model.path, model.manifest), Share.TABLE.of(runtime.room)
    held, vector_bytes = _INDEX_BYTES * model.words, 4 * model.words * model.dim
    if held + whole * (vocabulary.nbytes + vector_bytes) > room:
        return None

    def read_vectors(start: int, stop: int) -> Array:
        return combined(model, start, stop, PLAIN).values

    hashes, tokens = bytearray(), 0
    with runtime.report.progress("indexing", model.words, "words") as advance:
        for part in vocabulary.parts():
            hashes += hashes_of(encoded(part.words)).data
            tokens += int(part.counts.sum())
            advance(len(part))

    arrays: dict[str, AnyArray] = {"index": _index(hashes, runtime)} | phrase_arrays(model)
    vectors = {"vectors": LazyArray((model.words, model.dim), np.float32, read_vectors)}
    words = {name: _stored(vocabulary, name) for name in STORED_ARRAYS}
    for group, size in ((words, vocabulary.nbytes), (vectors, vector_bytes)):
        fits = held + size <= room
        arrays |= {name: cached(array) if fits else array for name, array in group.items()}
        held += size * fits
    return Table(model.path, table_header(model.text, tokens), arrays, held)


def file_table(source: Source, runtime: Runtime) -> Table | None:
    """A vector file, parsed into memory; or None if it does not fit. `source` has the rest of the room."""
    room, each = Share.TABLE.of(runtime.room), 4 * source.dim + _WORD_BYTES
    if (source.rows or 0) * each > room:
        return None
    values, text, hashes = bytearray(), bytearray(), bytearray()  # these grow without being copied
    with closing(scan(source, "reading", runtime)) as batches:
        for batch in batches:
            if (len(hashes) // 4 + len(batch.words)) * each + len(text) + len(batch.words.text) > room:
                return None
            values += np.ascontiguousarray(batch.values).data
            text += batch.words.text.data
            hashes += hashes_of(encoded(batch.words)).data
    words = Words.from_text(np.frombuffer(text, np.uint8))
    arrays = {
        "vectors": np.frombuffer(values, np.float32).reshape(-1, source.dim),
        "words": words.text,
        "word_offsets": words.offsets,
        "word_counts": np.zeros(len(words), np.int64),
        "index": _index(hashes, runtime),
    }
    return Table(source.path, table_header(source.text), arrays, len(words) * each + len(text))


def _index(hashes: bytearray, runtime: Runtime) -> Array:
    index = bytearray()
    for part in build_index(np.frombuffer(hashes, "<u4"), runtime.within(Share.VECTOR_BATCHES)):
        index += part.data
    return np.frombuffer(index, "<u8")
