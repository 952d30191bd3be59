"""A guess at the size of a corpus's counts, from a sample of its start.

The number of distinct things in n tokens, whether words or pairs, grows about as n^b. The sample tells b:
it is the share of those things that were seen just once. As n grows, b slowly falls.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import LINE_END, Corpus, tokenize
from glove_ooc.corpus.tokenizers.segmenters import segmenter_of
from glove_ooc.counts.file import BYTES_PER_PAIR
from glove_ooc.native import Array
from glove_ooc.runtime import limits
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import VocabularySettings, WindowSettings
from glove_ooc.units import KIB, show_duration, show_rough, show_size
from glove_ooc.vocabulary.lists import WordList
from glove_ooc.vocabulary.vocabulary import fits

_PIECE_BYTES = 256 * KIB
_MOST_TOKENS, _BYTES_PER_TOKEN = 1_000_000, 100
_SAMPLING_SECONDS = 2  # a slow tokeniser gets a smaller sample
_MOST_KEYS = 1_000_000  # pairs that are sorted
_MOST_DISTANCES = 32  # that are looked at; a wider window is taken at even steps
_SET_WINDOW = 256  # stands for a whole line
_SLOWING = 0.025  # the share by which b falls each time that n grows by the factor e
_LEAST_GROWTH = 0.4

# CPU time on a core of today, in seconds.
_READING = {"whitespace": 10e-9, "words": 15e-9}  # a byte; a segmenter knows its own
_UNPACKING = 10e-9  # a byte
_PER_TOKEN_PAIR, _PER_PAIR = 8e-9, 60e-9
_PER_WORD, _PER_WORD_ON_DISK = 1e-6, 4e-6
_START_UP, _SERIAL = 1.5, 0.07  # seconds; a share of the CPU time

_LETTERS, _WORD_BYTES = 10, 70  # of a word; and its disk, in dictionaries and vocabularies
_ROOM_PER_TOKEN = 10  # of a chunk
_SPOOLED_BYTES, _PACKED_BYTES = 3.5, 5.5  # a token, with its part of the dictionaries; a pair in a sorted run
_REPEATING, _MOST_REPEATS = 0.3, 2.5


@dataclass(frozen=True)
class Forecast:
    """What a whole corpus is likely to come to."""

    sampled: float  # the share of the corpus that was read for this
    text_bytes: int  # once it is unpacked
    tokens: int
    words: int  # that are kept
    stored: int  # pairs, of which a symmetric one is stored once
    pairs: int  # directed
    cpu_seconds: float  # of counting

    def seconds(self, threads: int) -> float:
        """Estimate the time of counting, a part of which is on one thread."""
        return _START_UP + self.cpu_seconds * (_SERIAL + (1 - _SERIAL) / min(threads, limits.cores()))

    def disk_bytes(self, room: int) -> float:
        """Add up the pieces, the counts and the sorted runs, which repeat some of each other's pairs."""
        chunks = max(1, _ROOM_PER_TOKEN * self.tokens / room)
        runs = _PACKED_BYTES * self.stored * min(chunks**_REPEATING, _MOST_REPEATS) if chunks > 1 else 0
        return _SPOOLED_BYTES * self.tokens + runs + BYTES_PER_PAIR * self.stored + _WORD_BYTES * self.words

    def lines(self, runtime: Runtime, phrases: bool) -> Iterator[str]:
        """Put the forecast in words. Joined pieces, for `phrases`, take about as much disk as the text."""
        sample = "all of it" if self.sampled == 1 else f"its first {float(f'{100 * self.sampled:.2g}'):g}%"
        yield (
            f"by {sample}, that is about {show_size(self.text_bytes)} of text,"
            f" {show_rough(self.tokens)} tokens, {show_rough(self.words)} kept words and"
            f" {show_rough(self.pairs)} pairs"
        )
        disk = show_size(self.disk_bytes(runtime.room) + phrases * self.text_bytes)
        yield f"counting takes about {show_duration(self.seconds(runtime.threads))}; disk needed about {disk}"
        yield f"such guesses may be off by a factor of {2 if self.sampled > 0.01 else 5}"


def forecast(
    corpus: Corpus, keep: VocabularySettings | WordList, window: WindowSettings, runtime: Runtime
) -> Forecast | None:
    """Make the forecast for a corpus of files. A stream, an event log or an empty corpus has none."""
    if not corpus.size or corpus.settings.group_by:
        return None
    word_hashes, word_of, lines, text_bytes, sampled = _sample(corpus, runtime)
    if not len(word_of):
        return None
    tokens, counts = len(word_of) / sampled, np.bincount(word_of)
    least = 1 if isinstance(keep, WordList) else keep.min_count
    words = (
        len(keep)
        if isinstance(keep, WordList)
        else min(_grown(counts, least, sampled), keep.max_vocab or math.inf)
    )

    chance = np.sqrt((window.subsample or 1) * len(word_of) / counts.clip(1)) * (counts >= least * sampled)
    kept = np.random.default_rng(0).random(len(word_of)) < chance[word_of]
    stored, token_pairs = _pairs(word_hashes[word_of[kept]], lines[kept], window, sampled, runtime)
    sides = 2 if window.context == "both" else 1
    stored = min(stored, words**2 / sides)

    per_byte = _reading_seconds(corpus) + _UNPACKING * (text_bytes / sampled > 1.5 * corpus.size)
    seconds = (per_byte * text_bytes + _PER_TOKEN_PAIR * token_pairs) / sampled + _PER_PAIR * stored
    words, stored = max(1, round(words)), max(1, round(stored))
    seconds += words * (_PER_WORD if fits(words, _LETTERS * words, runtime.room) else _PER_WORD_ON_DISK)
    return Forecast(
        sampled, round(text_bytes / sampled), round(tokens), words, stored, sides * stored, seconds
    )


def _reading_seconds(corpus: Corpus) -> float:
    segmenter = segmenter_of(corpus.settings)
    return segmenter.seconds_per_byte if segmenter else _READING[corpus.settings.tokenizer]


class _Sample(NamedTuple):
    """The first tokens of a corpus."""

    word_hashes: Array  # of its distinct words
    word_of: Array  # each token's place among those
    lines: Array  # each token's line
    text_bytes: int
    share: float  # of the corpus


def _sample(corpus: Corpus, runtime: Runtime) -> _Sample:
    wanted = min(_MOST_TOKENS, runtime.room // _BYTES_PER_TOKEN)
    wanted = min(wanted, int(_SAMPLING_SECONDS / (_LETTERS * _reading_seconds(corpus))))
    hashes, ids, ends = [np.empty(0, np.uint64)], [np.empty(0, np.uint32)], [np.empty(0, bool)]
    text_bytes, consumed, share = 0, 0, 1.0
    with contextlib.closing(corpus.pieces(_PIECE_BYTES)) as pieces:
        for piece in pieces:
            if sum(map(len, ids)) >= wanted or text_bytes > _BYTES_PER_TOKEN * wanted:
                share = min(1, max(1, consumed) / (corpus.size or 1))
                break
            tokens = tokenize(piece, corpus.settings)
            ends.append(tokens.ids == LINE_END)
            ids.append(tokens.ids[~ends[-1]] + sum(map(len, hashes)))
            hashes.append(tokens.words.hashes())
            text_bytes, consumed = text_bytes + len(piece.text), consumed + piece.consumed
    is_end = np.concatenate(ends)
    distinct, places = np.unique(np.concatenate(hashes), return_inverse=True)
    lines = np.cumsum(is_end, dtype=np.int32)[~is_end]
    return _Sample(distinct, places[np.concatenate(ids)], lines, text_bytes, share)


def _pairs(
    hashes: Array, lines: Array, window: WindowSettings, sampled: float, runtime: Runtime
) -> tuple[float, float]:
    """Estimate the distinct pairs of the whole corpus, and count the pairs of tokens in the sample."""
    width = min(
        _SET_WINDOW if window.unordered else window.window, int(np.bincount(lines, minlength=1).max())
    )
    distances = range(1, width + 1, math.ceil(max(1, width) / _MOST_DISTANCES))
    # A pair is kept by its key, so with all its repeats.
    one_in = np.uint64(max(1, math.ceil(len(distances) * len(hashes) / _MOST_KEYS)))

    def keys_at(distance: int) -> tuple[Array, int]:
        later = hashes[distance:] * np.uint64(1 if window.context == "both" else 3)
        found = (hashes[:-distance] + later)[lines[distance:] == lines[:-distance]]
        return found[found <= np.iinfo(np.uint64).max // one_in], len(found)

    found = [
        (np.empty(0, np.uint64), 0),
        *runtime.within(Share.NEW_BATCHES).map(keys_at, distances, 3 * hashes.nbytes),
    ]
    keys, token_pairs = zip(*found, strict=True)
    _, repeats = np.unique(np.concatenate(keys), return_counts=True)
    return int(one_in) * _grown(repeats, 1, sampled / distances.step), sum(token_pairs) * distances.step


def _grown(counts: Array, least: int, sampled: float) -> float:
    """Estimate how many things the whole has `least` times, given how often each was in its sample."""
    # Seeing a thing `least` times in the whole is like seeing it fewer times in a part.
    times = max(1, round(least * sampled))
    if not (seen := int((counts >= times).sum())):
        return 0.0
    growth, steps = min(1, times * (counts == times).sum() / seen), math.log(times / (least * sampled))
    return float(seen * math.exp(growth * steps * max(_LEAST_GROWTH, 1 - _SLOWING * steps)))
