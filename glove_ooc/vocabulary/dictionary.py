"""Words with their counts as sorter records, so that the external sort can add dictionaries together.

A word is one record for its count, then one for each eight bytes of its text and newline. All have
the word's hash as their key, so a stable merge keeps them together. The hash only orders words:
two words are the same when their bytes are. Any other key that follows from the word serves too, and so does
any other number in place of its count.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records, Reducer, unreduced
from glove_ooc.sort.runs import RunFolder, Sorted
from glove_ooc.units import KIB
from glove_ooc.vocabulary.vocabulary import PART_BYTES, Vocabulary
from glove_ooc.words import NEWLINE, Words
from glove_ooc.words.kernels import same_word

Keys = Callable[[Vocabulary], Array]  # a uint64 for each word


def _hashes(dictionary: Vocabulary) -> Array:
    return dictionary.words.hashes()


def sort_words(
    parts: Iterable[Vocabulary],
    runs: RunFolder,
    runtime: Runtime,
    label: str,
    reduce: Reducer = unreduced,
    keys: Keys = _hashes,
) -> Iterator[Records]:
    """Sort any number of words, as records, by their keys. Among equals an earlier part comes first.

    A resume must give the same words in the same order, and passes over those that are in the runs.
    """
    done, size = runs.reached(), max(2 * KIB, min(PART_BYTES, Share.WORD_PART.of(runtime.room)))

    def remaining() -> Iterator[tuple[int, Vocabulary]]:
        stop = 0
        for part in (small for whole in parts for small in whole.split(size)):
            runtime.stop.check()
            start, stop = stop, stop + len(part)
            if stop > done:
                yield stop, part if start >= done else part.take(np.arange(done - start, len(part)))

    def sort_part(numbered: tuple[int, Vocabulary]) -> Sorted:
        return numbered[0], to_records(numbered[1], keys)[0]

    batches = runtime.within(Share.NEW_BATCHES).map(sort_part, remaining(), 6 * size)
    return runs.collect(batches, reduce, runtime, label)


def to_records(dictionary: Vocabulary, keys: Keys = _hashes) -> tuple[Records, Array]:
    """Return the sorted records, and the order in which the words stand there."""
    words, word_keys = dictionary.words, keys(dictionary)
    order = word_keys.argsort()
    size = len(words) + int(((np.diff(words.offsets) + 7) // 8).sum())
    records = Records(np.empty(size, np.uint64), np.zeros(size, np.uint64))
    raw = records.values.view(np.uint8)
    _pack(words.text, words.offsets, dictionary.counts, word_keys, order, *records, raw)
    return records, order


def from_records(records: Records) -> Vocabulary:
    text, counts = np.empty(8 * records.size, np.uint8), np.empty(records.size // 2, np.int64)
    words, length = _unpack(records.values, records.values.view(np.uint8), text, counts)
    return Vocabulary(Words.from_text(text[:length].copy()), counts[:words].copy())


def add_counts(records: Records) -> Records:
    return records.slice(0, _add_counts(*records, records.values.view(np.uint8)))


def twins(records: Records) -> tuple[Array, Array]:
    """Return each word's number, which stands for its count, and that of the first word that equals it."""
    own, first = np.empty((2, records.size // 2), np.int64)
    words = _find_twins(*records, records.values.view(np.uint8), own, first)
    return own[:words], first[:words]


@kernel
def _pack(
    text: Array,
    offsets: Array,
    counts: Array,
    word_keys: Array,
    order: Array,
    keys: Array,
    values: Array,
    raw: Array,
) -> None:
    record = 0
    for word in order:
        length = offsets[word + 1] - offsets[word]
        values[record] = counts[word]
        for k in range(length):
            raw[8 * (record + 1) + k] = text[offsets[word] + k]
        for _ in range(1 + (length + 7) // 8):
            keys[record] = word_keys[word]
            record += 1


@inline
def _next_word(raw: Array, record: int) -> int:
    at = 8 * (record + 1)
    while raw[at] != NEWLINE:
        at += 1
    return at // 8 + 1


@inline
def _twin(raw: Array, start: int, stop: int, record: int) -> int:
    """Find the first word from `start` to `stop` that is the word at `record`, or else `stop`."""
    while start < stop and not same_word(raw, 8 * (start + 1), raw, 8 * (record + 1)):
        start = _next_word(raw, start)
    return start


@kernel
def _find_twins(keys: Array, values: Array, raw: Array, own: Array, first: Array) -> int:
    record = words = group = 0  # `group` is the first word that has the current hash
    while record < len(keys):
        if keys[record] != keys[group]:
            group = record
        own[words], first[words] = values[record], values[_twin(raw, group, record, record)]
        record, words = _next_word(raw, record), words + 1
    return words


@kernel
def _unpack(values: Array, raw: Array, text: Array, counts: Array) -> tuple[int, int]:
    record = words = length = 0
    while record < len(values):
        counts[words] = values[record]
        words += 1
        at = 8 * (record + 1)
        while True:
            text[length] = raw[at]
            length += 1
            if raw[at] == NEWLINE:
                break
            at += 1
        record = at // 8 + 1
    return words, length


@kernel
def _add_counts(keys: Array, values: Array, raw: Array) -> int:
    record = filled = 0
    first = 0  # the first finished word that has the current hash
    while record < len(keys):
        following = _next_word(raw, record)
        if keys[record] != keys[first]:
            first = filled
        twin = _twin(raw, first, filled, record)
        if twin < filled:
            values[twin] += values[record]
        else:
            for source in range(record, following):
                keys[filled], values[filled] = keys[source], values[source]
                filled += 1
        record = following
    return filled
