"""The step between reading and the vocabulary: settle the phrases, and write the pieces again with them.

Phrases are found in rounds. The first pairs words. Each further round joins the phrases known so far and
pairs the tokens that result, so `new york` and `times` become `new york times`, and the longest phrase can
double. A round's phrases are stored, and so is each piece, so a resume repeats next to nothing.
"""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.corpus import Tokens
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import PhraseSettings, VocabularySettings
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format
from glove_ooc.vocabulary.collocations import Search, find_phrases, require_room
from glove_ooc.vocabulary.phrases import SPACE, UNDERSCORE, Phrases, glued, in_stored_order
from glove_ooc.vocabulary.spool import Spool, pass_progress
from glove_ooc.vocabulary.vocabulary import NO_PHRASES, StoredVocabulary, Vocabulary
from glove_ooc.words import MISSING, WordIndex, Words

JOINED = "joined"  # the name of the pieces that result
_FOUND = Format("found phrases", 1)


@dataclass(frozen=True)
class Phrasing:
    """The phrases that a count asks for: those that the settings find, and those listed."""

    settings: PhraseSettings
    listed: Words = NO_PHRASES

    @property
    def wanted(self) -> bool:
        return bool(self.settings.phrases or len(self.listed))

    def report_listed(self, vocabulary: StoredVocabulary, runtime: Runtime) -> None:
        """Say how many listed phrases became words. A list that does not suit the corpus shows here."""
        if not len(self.listed):
            return
        listed, lost = len(self.listed), _not_kept(self.listed, vocabulary, runtime)
        message = f"{listed - len(lost):,} of the {listed:,} listed phrases are in the vocabulary"
        if len(lost):
            message += f"; {self.listed[int(lost[0])]!r} is among those that do not occur, or were not kept"
        (runtime.report.warn if len(lost) == listed else runtime.report.say)(message)

    def searches(self, limits: VocabularySettings | None) -> list[Search]:
        """Return what each round looks for. `limits` is None where the vocabulary is given."""
        longest, least = self.settings.phrases or 1, self.settings.phrase_min_count
        return [
            Search(
                range(3 if number else 2, longest + 1),
                self.settings.phrase_threshold,
                max(least, limits.min_count) if limits else least,
                limits.max_vocab if limits else None,
            )
            for number in range((longest - 1).bit_length())
        ]


def _not_kept(phrases: Words, vocabulary: StoredVocabulary, runtime: Runtime) -> Array:
    """Return the places of the phrases that are not among the vocabulary's words, or never occur."""
    tokens = glued(phrases)
    index, occurs = WordIndex(tokens, runtime), np.zeros(len(tokens), np.bool_)
    for part in vocabulary.parts():
        places = index.find(part.words)
        occurs[places[(places != MISSING) & (part.counts > 0)]] = True
    return np.flatnonzero(~occurs[index.find_many(tokens, runtime)])


def dropped_phrases(vocabulary: StoredVocabulary, runtime: Runtime) -> Vocabulary:
    """Return the tokens of the phrases that were joined and then not kept, with counts of 0."""
    phrases = vocabulary.phrases()
    tokens = glued(phrases.take(_not_kept(phrases, vocabulary, runtime)))
    distinct = np.unique(WordIndex(tokens, runtime).find(tokens))  # `a_b c` and `a b_c` are one token
    return Vocabulary(tokens.take(distinct), np.zeros(len(distinct), np.int64))


def join_phrases(
    plain: Spool, phrasing: Phrasing, limits: VocabularySettings | None, runtime: Runtime
) -> tuple[Spool, Words]:
    """Return the pieces with their phrases joined, and those phrases."""
    found = NO_PHRASES
    for number, search in enumerate(phrasing.searches(limits), 1):
        path = plain.folder / f"phrases-{number}.h5"
        source = Spool(plain.folder, f"round{number}") if len(found) else plain
        if not path.exists():
            working = runtime.less(phrasing.listed.nbytes + found.nbytes)
            if source != plain:
                _rewrite(plain, source, found, SPACE, working)
            _store(path, Words.join([found, find_phrases(source, search, working)]))
            runtime.stop.progressed = True
            source.clear_runs()
            if source != plain:
                source.clear()
        earlier, found = len(found), Words.from_text(ArrayFile(path, _FOUND).read("phrases"))
        if len(found) == earlier:
            break
    if phrasing.settings.phrases:
        runtime.report.say(f"found {len(found):,} phrases")
    if not len(phrases := Words.join([found, phrasing.listed])):
        return plain, phrases
    del found
    require_room(Phrases.room_needed(phrases), runtime)
    joined, phrases = Spool(plain.folder, JOINED), in_stored_order(phrases, runtime)
    _rewrite(plain, joined, phrases, UNDERSCORE, runtime.less(phrasing.listed.nbytes))
    return joined, phrases


def _store(path: Path, phrases: Words) -> None:
    with write_arrays(path, _FOUND, {"phrases": "u1"}) as writer:
        writer.append(phrases=phrases.text)


def _rewrite(plain: Spool, joined: Spool, words: Words, glue: int, runtime: Runtime) -> None:
    """Write those pieces of `joined` that are still missing."""
    summaries, done = plain.summaries(), joined.summaries()
    if len(done) == len(summaries):
        return
    require_room(Phrases.room_needed(words), runtime)
    phrases = Phrases(words, runtime, glue)
    runtime = runtime.less(phrases.nbytes)

    def store(number: int, tokens: Tokens, taken: int) -> int:
        joined.store(number, tokens, summaries[number].consumed, {"taken": taken})
        return summaries[number].tokens

    # Pieces are loaded, matched and stored side by side, and each of the three has a like share.
    step = runtime.within(Share.LOADED_PIECES)
    bytes_each = 3 * max(each.nbytes for each in summaries)
    taken = done[-1].after["taken"] if done else 0
    results = phrases.join_pieces(plain.read(summaries, len(done), step), step, bytes_each, taken)
    numbered = zip(itertools.count(len(done)), results)
    with pass_progress("joining phrases", summaries, len(done), runtime) as advance:
        for tokens in step.map(lambda item: store(item[0], *item[1]), numbered, bytes_each):
            runtime.stop.progressed = True
            advance(tokens)
