"""A set of phrases, and the joining of their words into single tokens.

A phrase is kept as its words with single spaces between them. Joining goes along each line from the left,
and takes the longest phrase that starts at each place. With `new york`, `new york times` and `times square`:

    the new york times square office   ->   the new_york_times square office
"""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from glove_ooc.corpus import LINE_END, Tokens
from glove_ooc.native import Array
from glove_ooc.native.hashing import mix
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vocabulary.ranking import rank
from glove_ooc.vocabulary.vocabulary import Vocabulary
from glove_ooc.words import MISSING, NEWLINE, WordIndex, Words

Part = TypeVar("Part")

SPACE, UNDERSCORE = b" _"


class Stretch(NamedTuple):
    """A piece's tokens, with the first words of later pieces that carry on its last line."""

    tokens: Tokens
    following: Sequence[str] = ()

    def places(self, index: WordIndex) -> Array:
        """Find each token, and then each following word, in `index`. A line end is MISSING."""
        by_id = np.append(index.find(self.tokens.words), np.int32(MISSING))
        places = np.empty(len(self.tokens.ids) + len(self.following), np.int32)
        _look_up(self.tokens.ids, by_id, places)
        places[len(self.tokens.ids) :] = index.find(Words.of(self.following))
        return places


def stretches(pieces: Iterable[Tokens], reach: int) -> Iterator[Stretch]:
    """Give each piece the next `reach` words of its last line, from as many later pieces as that takes."""
    waiting = deque[tuple[Tokens, list[str]]]()
    for tokens in pieces:
        first = tokens.ids[:reach].tolist()
        ended = LINE_END in first
        words = [tokens.words[k] for k in first[: first.index(LINE_END) if ended else reach]]
        for _, following in waiting:
            following += words[: reach - len(following)]
        while waiting and (ended or len(waiting[0][1]) == reach):
            yield Stretch(*waiting.popleft())
        waiting.append((tokens, []))
    yield from (Stretch(*rest) for rest in waiting)


def in_stored_order(phrases: Words, runtime: Runtime) -> Words:
    """Put the distinct phrases in the order of their bytes, so that equal sets are stored alike."""
    first = WordIndex(phrases, runtime).find_many(phrases, runtime)
    phrases = phrases.take(np.flatnonzero(first == np.arange(len(phrases))))
    return phrases.take(rank(Vocabulary(phrases, np.zeros(len(phrases), np.int64)), runtime))


def glued(phrases: Words, glue: int = UNDERSCORE) -> Words:
    """Spell the phrases as tokens, with the byte `glue` between their words."""
    return Words(np.where(phrases.text == SPACE, np.uint8(glue), phrases.text), phrases.offsets)


def lengths_of(phrases: Words) -> Array:
    """Count the words of each phrase."""
    return np.diff(np.flatnonzero(phrases.text == SPACE).searchsorted(phrases.offsets)) + 1


def held_while_fitting(
    parts: Iterable[Part], bytes_of: Callable[[Part], int], runtime: Runtime
) -> tuple[list[Part], int]:
    """Return the parts that fit in the phrases' share, and the bytes of all, for a refusal to name."""
    held, needed = [], 0
    for part in parts:
        needed += bytes_of(part)
        if Share.PHRASES.room_for(needed) <= runtime.room:
            held.append(part)
    return held, needed


class Phrases:
    """An index over distinct phrases, which any number of threads may use at once."""

    def __init__(self, words: Words, runtime: Runtime, glue: int = UNDERSCORE) -> None:
        self.words, self._glue = words, glue
        parts = Words.from_text(glued(words, NEWLINE).text)
        self._index = WordIndex(parts, runtime)
        # Phrase k is `_parts[_starts[k] : _starts[k + 1]]`, and equal words have equal numbers there.
        self._parts = self._index.find_many(parts, runtime)
        self._starts = parts.offsets.searchsorted(words.offsets)
        self._table = np.full(2 * len(words) + 1, MISSING, np.int32)
        self._longest = np.zeros(len(parts), np.uint16)  # of the phrases that start with a word
        _fill(self._table, self._parts, self._starts, self._longest)
        self.reach = int(self._longest.max(initial=1)) - 1  # how far a phrase can go beyond its first word

    @staticmethod
    def room_needed(words: Words) -> int:
        """Return the memory that the index takes at its peak, `words` included."""
        return 3 * len(words.text) + 22 * int(np.count_nonzero(words.text == SPACE)) + 46 * len(words)

    @property
    def nbytes(self) -> int:
        arrays = self.words, self._index, self._parts, self._starts, self._table, self._longest
        return sum(each.nbytes for each in arrays)

    def join(self, tokens: Tokens) -> Tokens:
        """Join the phrases in whole lines. The result may list a word twice, or with a count of 0."""
        return self._join(Stretch(tokens), 0)[0]

    def join_pieces(
        self, pieces: Iterable[Tokens], runtime: Runtime, bytes_each: int = 0, taken: int = 0
    ) -> Iterator[tuple[Tokens, int]]:
        """Join the phrases in pieces that may be cut within a line. A phrase goes to its first word's piece.

        Each result comes with the number of tokens after it that its last phrase has taken, and `taken`
        is that number from the piece before the first. It is nearly always 0, which the threads assume.
        """
        guesses = runtime.map(lambda s: (s, self._join(s, 0)), stretches(pieces, self.reach), bytes_each)
        for stretch, guess in guesses:
            tokens, taken = self._join(stretch, taken) if taken else guess
            yield tokens, taken

    def _join(self, stretch: Stretch, taken: int) -> tuple[Tokens, int]:
        """Join the phrases of a piece whose first `taken` tokens are part of an earlier one's."""
        tokens, found = stretch.tokens, stretch.places(self._index)
        _match(self._table, self._parts, self._starts, self._longest, found)
        counts = tokens.counts.copy()
        size, taken = _choose(tokens.ids, found, self._starts, counts, taken)
        return self._spell(
            dataclasses.replace(tokens, ids=found[:size].view(np.uint32), counts=counts)
        ), taken

    def _spell(self, tokens: Tokens) -> Tokens:
        """Add the phrases that were chosen to the piece's words, and number them so."""
        ids, known = tokens.ids, len(tokens.words)
        chosen = np.flatnonzero(ids.view(np.int32) >= known)  # a line end is negative
        used, numbers, counts = np.unique(ids[chosen], return_inverse=True, return_counts=True)
        ids[chosen] = known + numbers
        words = Words.join([tokens.words, glued(self.words.take(used - known), self._glue)])
        return dataclasses.replace(tokens, words=words, counts=np.append(tokens.counts, counts))


@kernel
def _look_up(ids: Array, by_id: Array, places: Array) -> None:
    """Translate local ids. The last item of `by_id` stands for a line end."""
    last = np.uint32(len(by_id) - 1)
    for k in range(len(ids)):
        places[k] = by_id[min(ids[k], last)]


@inline
def _slot(table: Array, parts: Array, starts: Array, text: Array, start: int, length: int) -> int:
    """Find the slot of the phrase `text[start : start + length]`, or the empty one where it belongs."""
    state = np.uint64(0)
    for at in range(start, start + length):
        state = mix(state + np.uint64(text[at] + 1))
    slot = signed(((state >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32))
    while table[slot] != MISSING:
        first, same = starts[table[slot]], 0
        if starts[table[slot] + 1] - first == length:
            while same < length and parts[first + same] == text[start + same]:
                same += 1
            if same == length:
                break
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def _fill(table: Array, parts: Array, starts: Array, longest: Array) -> None:
    for phrase in range(len(starts) - 1):
        start, length = starts[phrase], starts[phrase + 1] - starts[phrase]
        table[_slot(table, parts, starts, parts, start, length)] = phrase
        longest[parts[start]] = max(longest[parts[start]], length)


@kernel
def _match(table: Array, parts: Array, starts: Array, longest: Array, text: Array) -> None:
    """Replace each word of `text` by the longest phrase that starts there."""
    for k in range(len(text)):
        most = 0 if text[k] == MISSING else min(signed(longest[text[k]]), len(text) - k)
        length, phrase = 1, MISSING
        while length < most and text[k + length] != MISSING:
            length += 1
        while length > 1 and phrase == MISSING:
            phrase = table[_slot(table, parts, starts, text, k, length)]
            length -= 1
        text[k] = phrase


@kernel
def _choose(ids: Array, found: Array, starts: Array, counts: Array, taken: int) -> tuple[int, int]:
    """Write the joined ids over `found`, where phrase k follows the piece's words as `len(counts) + k`.

    It takes the joined words out of `counts`, and returns the number of ids and the tokens still taken.
    """
    filled = 0
    for k in range(len(ids)):
        phrase = found[k]
        if not taken:
            found[filled] = ids[k] if phrase == MISSING else len(counts) + phrase
            filled += 1
            taken = 0 if phrase == MISSING else starts[phrase + 1] - starts[phrase]
        if taken:
            counts[ids[k]] -= 1
            taken -= 1
    return filled, taken
