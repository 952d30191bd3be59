"""Finding phrases: adjacent tokens that occur together far more often than chance would have it.

The score of a pair is its normalised pointwise mutual information (NPMI; Bouma 2009), which is 0 for
independent tokens and 1 for two that never part. That alone accepts `it is`, `has been` and `aus dem`. What
marks function words in every language is how common they are, so a word pays a penalty that grows with its
share of the corpus. In Simple English Wikipedia, against a threshold of 0.4:

    pair            NPMI    penalty    score
    los angeles     0.98    0          0.98
    new zealand     0.67    0.20       0.47
    has been        0.63    0.35       0.28

The penalty has a ceiling, so that `united states` (0.94) passes however often a corpus speaks of it.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.errors import ResourceError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES
from glove_ooc.sort.packed import write_run
from glove_ooc.sort.records import Records, add_equal
from glove_ooc.sort.runs import RunFolder
from glove_ooc.vocabulary import selection
from glove_ooc.vocabulary.phrases import SPACE, Phrases, Stretch, held_while_fitting, lengths_of, stretches
from glove_ooc.vocabulary.spool import PieceSummary, Spool, pass_progress
from glove_ooc.vocabulary.vocabulary import Vocabulary
from glove_ooc.words import MISSING, WordIndex, Words

_COMMON_SHARE = 1 / 2000  # of the tokens; a rarer word has no penalty
_PENALTY_PER_DECADE = 0.4
_LARGEST_PENALTY = 0.35  # for a pair
_BYTES_PER_TOKEN = 48  # its place, its record and the sum, while a piece's pairs are sorted
_BYTES_PER_CANDIDATE = 8  # its length and its place in the index
_SCORED_AT_ONCE = 1 << 15
_SCORING_BYTES = 256 * _SCORED_AT_ONCE


@dataclass(frozen=True)
class Search:
    """What makes two adjacent tokens a phrase. A token may be a shorter phrase, with spaces in it."""

    lengths: range  # in words
    threshold: float
    min_count: int
    max_vocab: int | None


def find_phrases(spool: Spool, search: Search, runtime: Runtime) -> Words:
    """Find the phrases in the spooled pieces, in no useful order. It carries on from any stored runs."""
    summaries = spool.summaries()
    runs, pieces = spool.runs("neighbours"), len(summaries)
    candidates = _Candidates(spool, pieces, search, runtime)
    runtime = runtime.less(candidates.nbytes)
    for first, _ in runs.gaps(pieces)[:1]:
        _count_bigrams(spool, summaries, first, candidates, runs, runtime)
    working = runtime.beside(Share.PHRASES)
    batches = runs.merged(_summed, working.beside(Share.BIGRAMS), "scoring phrases", pieces)
    frequent = (part for batch in batches for part in candidates.frequent(batch))
    found = working.within(Share.BIGRAMS).map(candidates.phrases, frequent, _SCORING_BYTES)
    parts, needed = held_while_fitting(found, Phrases.room_needed, runtime)
    require_room(needed, runtime, candidates.nbytes)
    return Words.join(parts)


def require_room(needed: int, runtime: Runtime, held: int = 0, purpose: str = "holding the phrases") -> None:
    """Refuse phrases whose index, of `needed` bytes, does not fit its share of the room."""
    try:
        runtime.less(-held).require(Share.PHRASES.room_for(needed) + held, purpose)
    except ResourceError as error:
        raise ResourceError(f"{error}; or find fewer with --phrase-min-count or --phrase-threshold") from None


class _Candidates:
    """The tokens that are frequent enough to be part of a phrase."""

    def __init__(self, spool: Spool, pieces: int, search: Search, runtime: Runtime) -> None:
        totals, name = functools.partial(spool.totals, pieces), f"for_{spool.name}"
        parts, census = selection.select(
            totals, search.min_count, search.max_vocab, spool.folder, runtime, name
        )
        held, needed = held_while_fitting(parts, lambda p: p.nbytes + _BYTES_PER_CANDIDATE * len(p), runtime)
        require_room(needed, runtime, purpose="holding the words that may be in phrases")
        kept = Vocabulary.join(held)
        held.clear()
        self._search, self._tokens, self._counts = search, census.tokens, kept.counts
        # A phrase that --max-vocab cut would take its words with it.
        self._least = int(kept.counts[-1]) if len(kept) == search.max_vocab else search.min_count
        self._lengths = lengths_of(kept.words).astype(np.int16)
        self._index = WordIndex(kept.words, runtime)
        self.nbytes = self._index.nbytes + self._counts.nbytes + self._lengths.nbytes

    def bigrams(self, stretch: Stretch) -> Records:
        """Count the bigrams of candidates that start in the piece. A key is two ids, and they are sorted."""
        places = stretch.places(self._index)
        keys, wanted = np.empty(len(places), np.uint64), self._search.lengths
        keys = keys[: _list_bigrams(places, self._lengths, wanted.start, wanted.stop, keys)]
        keys.sort()
        return _summed(Records(keys, np.ones(len(keys), np.uint64)))

    def frequent(self, pairs: Records) -> Iterator[Records]:
        """Yield those of the counted bigrams that occur often enough, some at a time."""
        places = np.flatnonzero(pairs.values >= self._least)
        for part in np.split(places, range(_SCORED_AT_ONCE, len(places), _SCORED_AT_ONCE)):
            yield Records(pairs.keys[part], pairs.values[part])

    def phrases(self, pairs: Records) -> Words:
        """Return those of the counted bigrams that score high enough."""
        ids, offsets = pairs.keys.view(np.int32).reshape(-1, 2), self._index.words.offsets
        short = (offsets[ids + 1] - offsets[ids]).sum(axis=1) - 1 <= MAX_TOKEN_BYTES
        passed = self._scores(ids, pairs.values) >= self._search.threshold
        both = self._index.words.take(ids[short & passed].ravel())
        both.text[both.offsets[1::2] - 1] = SPACE
        return Words(both.text, both.offsets[::2].copy())

    def _scores(self, ids: Array, counts: Array) -> Array:
        shares, together = self._counts[ids] / self._tokens, counts / self._tokens
        npmi = np.log(together / shares.prod(axis=1)) / -np.log(together)
        decades = np.log10(shares / _COMMON_SHARE).clip(min=0) * (self._lengths[ids] == 1)
        scores: Array = npmi - (_PENALTY_PER_DECADE * decades.sum(axis=1)).clip(max=_LARGEST_PENALTY)
        return scores


def _count_bigrams(
    spool: Spool,
    summaries: list[PieceSummary],
    first: int,
    candidates: _Candidates,
    runs: RunFolder,
    runtime: Runtime,
) -> None:
    """Write a sorted run for each piece from `first` on."""

    def store(numbered: tuple[int, Stretch]) -> int:
        number, stretch = numbered
        write_run(runs.path((number, number + 1)), [candidates.bigrams(stretch)])
        return summaries[number].tokens

    bytes_each = max(each.nbytes + _BYTES_PER_TOKEN * each.ids for each in summaries)
    pieces = enumerate(stretches(spool.read(summaries, first, runtime.within(Share.LOADED_PIECES)), 1), first)
    with pass_progress("finding phrases", summaries, first, runtime) as advance:
        for tokens in runtime.beside(Share.LOADED_PIECES).map(store, pieces, bytes_each):
            runtime.stop.progressed = True
            advance(tokens)


def _summed(records: Records) -> Records:
    return records.slice(0, add_equal(*records))


@kernel
def _list_bigrams(places: Array, lengths: Array, shortest: int, too_long: int, keys: Array) -> int:
    """List adjacent candidates that together have a wanted length. Returns how many there are."""
    filled = np.uint64(0)
    for k in range(len(places) - 1):
        first, second = places[k], places[k + 1]
        if first != MISSING and second != MISSING and shortest <= lengths[first] + lengths[second] < too_long:
            keys[filled] = np.uint64(second) << np.uint64(32) | np.uint64(first)
            filled += np.uint64(1)
    return signed(filled)
