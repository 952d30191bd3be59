"""Words with their counts as sorter records, so that the external sort can add dictionaries together.

A word is one record for its count, then one for each eight bytes of its text and newline. All have
the word's hash as their key, so a stable merge keeps them together. The hash only orders words:
two words are the same when their bytes are.
"""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.sort.records import Records
from glove_ooc.text.words import NEWLINE, Words, same_word
from glove_ooc.vocabulary.vocabulary import Vocabulary


def to_records(dictionary: Vocabulary) -> tuple[Records, Array]:
    """The sorted records, and the order in which the words stand there."""
    words, hashes = dictionary.words, dictionary.words.hashes()
    order = hashes.argsort()
    size = len(words) + int(((np.diff(words.offsets) + 7) // 8).sum())
    keys, values = np.empty(size, np.uint64), np.zeros(size, np.uint64)
    _pack(words.text, words.offsets, dictionary.counts, hashes, order, keys, values, values.view(np.uint8))
    return Records(keys, values), order


def from_records(records: Records) -> Vocabulary:
    text, counts = np.empty(8 * records.size, np.uint8), np.empty(records.size // 2, np.int64)
    words, length = _unpack(records.values, records.values.view(np.uint8), text, counts)
    return Vocabulary(Words.from_text(text[:length].copy()), counts[:words].copy())


def add_counts(records: Records) -> Records:
    return records.slice(0, _add_counts(*records, records.values.view(np.uint8)))


@kernel
def _pack(
    text: Array,
    offsets: Array,
    counts: Array,
    hashes: Array,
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
            keys[record] = hashes[word]
            record += 1


@inline
def _next_word(raw: Array, record: int) -> int:
    at = 8 * (record + 1)
    while raw[at] != NEWLINE:
        at += 1
    return at // 8 + 1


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
        twin = first
        while twin < filled and not same_word(raw, 8 * (twin + 1), raw, 8 * (record + 1)):
            twin = _next_word(raw, twin)
        if twin < filled:
            values[twin] += values[record]
        else:
            for source in range(record, following):
                keys[filled], values[filled] = keys[source], values[source]
                filled += 1
        record = following
    return filled
