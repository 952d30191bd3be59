"""From the totals of all distinct tokens to the kept words in their order."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_WORDS
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.vocabulary.lists import LIST_NAME, WordList
from glove_ooc.vocabulary.lookup import LOOKUP_NAMES, Lookup
from glove_ooc.vocabulary.ranking import rank, ranked_on_disk
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary, fits, writing_words
from glove_ooc.words import MISSING, PART_WORDS

SELECTION_NAMES = (r"kept-\w+\.h5", RunFolder.names(r"ranked-\w+"), re.escape(LIST_NAME), *LOOKUP_NAMES)
BYTES_PER_WORD = 8  # of room, for a vocabulary of any size

# Gives every distinct token with its count, in no useful order but always in the same.
Totals = Callable[[Runtime], Iterable[Vocabulary]]


@dataclass
class Census:
    """Where the words went."""

    tokens: int = 0
    distinct: int = 0
    rare_words: int = 0  # under --min-count
    rare_tokens: int = 0
    kept_words: int = 0  # that occur; known once all the kept words have been taken
    kept_tokens: int = 0

    def frequent(self, total: Vocabulary, min_count: int) -> Vocabulary:
        """Take note of some totals, and return those that reach `min_count`."""
        part = total.take(np.flatnonzero(total.counts >= min_count))
        self.tokens += int(total.counts.sum())
        self.distinct += len(total)
        self.rare_words += len(total) - len(part)
        self.rare_tokens += int(total.counts.sum() - part.counts.sum())
        return part

    def keep(self, part: Vocabulary) -> Vocabulary:
        self.kept_words += int(np.count_nonzero(part.counts))
        self.kept_tokens += int(part.counts.sum())
        return part


def require_words(words: int, runtime: Runtime) -> None:
    """Refuse to work on the pairs of more words than the room has a few bytes for."""
    runtime.require(BYTES_PER_WORD * words, f"a vocabulary of {words:,} words")


def clear_selection(folder: Path) -> None:
    """Remove what `select` and `recount` have stored, once their words are safe elsewhere."""
    files.remove_matching(folder, re.compile("|".join(SELECTION_NAMES)))


def select(
    totals: Totals, min_count: int, max_vocab: int | None, folder: Path, runtime: Runtime, name: str = "words"
) -> tuple[Iterator[Vocabulary], Census]:
    """Select the words within the limits, by falling count and then by their bytes.

    Words that do not fit in memory go to files of this `name` in `folder`, from which a resume carries on.
    """
    path, most = folder / f"kept-{name}.h5", max_vocab or MAX_WORDS
    if not path.exists():
        census, held = Census(), list[Vocabulary]()
        parts = (census.frequent(total, min_count) for total in totals(runtime.beside(Share.KEPT_WORDS)))
        if _hold(parts, held, most, runtime):
            return map(census.keep, _drained([_ranked(held, most, runtime)])), census
        with writing_words(path, itertools.chain(_drained(held), parts)) as writer:
            writer.header = {"census": dataclasses.asdict(census)}
        runtime.stop.progressed = True
    kept = StoredVocabulary.at(path)
    if len(kept) > MAX_WORDS and not max_vocab:
        raise InputError(f"{len(kept):,} words is over the limit of {MAX_WORDS:,}: set --max-vocab")
    census, ranked = Census(**kept.file.header["census"]), RunFolder(folder, f"ranked-{name}")
    return map(census.keep, _first(most, ranked_on_disk(kept, ranked, runtime))), census


def recount(
    totals: Totals, listed: WordList, folder: Path, runtime: Runtime
) -> tuple[Iterator[Vocabulary], Census]:
    """Exactly the listed words, in their own order, with the counts found."""
    words, census = listed.store(folder, runtime), Census()
    require_words(len(words), runtime)
    lookup = Lookup(words, folder, "listed")
    lookup.announce(lambda working: (total.words for total in totals(working)), runtime)
    find, counts = lookup.opened(runtime), np.zeros(len(words), np.int64)
    for total in totals(runtime.less(lookup.nbytes + counts.nbytes)):
        ids = find(total.words, census.distinct)
        counts[ids[ids != MISSING]] += total.counts[ids != MISSING]
        census.tokens += int(total.counts.sum())
        census.distinct += len(total)
    parts = (Vocabulary(p.words, counts[start : start + len(p)]) for start, p in words.placed_parts())
    return map(census.keep, parts), census


def _hold(parts: Iterator[Vocabulary], held: list[Vocabulary], most: int, runtime: Runtime) -> bool:
    """Move parts to `held` for as long as they fit, less words that cannot be among the first `most`.

    Returns whether all of them fitted.
    """
    words = text_bytes = 0
    for part in parts:
        held.append(part)
        words, text_bytes = words + len(part), text_bytes + len(part.words.text)
        if not fits(words, text_bytes, runtime.room) or words > MAX_WORDS:
            return False
        if words > most + most // 4:
            held.append(_ranked(held, most, runtime))
            words, text_bytes = most, len(held[0].words.text)
    return True


def _drained(parts: list[Vocabulary]) -> Iterator[Vocabulary]:
    """Yield the parts, each of which is freed once it has been used."""
    while parts:
        yield parts.pop(0)


def _first(most: int, parts: Iterable[Vocabulary]) -> Iterator[Vocabulary]:
    for part in parts:
        yield part if len(part) <= most else part.take(np.arange(most))
        if (most := most - len(part)) <= 0:
            return


def _ranked(parts: list[Vocabulary], most: int, runtime: Runtime) -> Vocabulary:
    """Return the first `most` words in order. It empties `parts`, to free them early."""
    vocabulary = Vocabulary.join(parts)
    parts.clear()
    order = rank(vocabulary, runtime)[:most]
    taken = list(runtime.map(vocabulary.take, np.split(order, range(PART_WORDS, len(order), PART_WORDS))))
    del vocabulary, order
    return Vocabulary.join(taken)
