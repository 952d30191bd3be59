"""What a source of vectors makes of each item of some test sets. Sets of words follow gensim's rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.embedding.pooling import line_means
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.scoring.sets import EvaluationSet
from glove_ooc.scoring.words import SetWords
from glove_ooc.settings import ScoreSettings, UnknownWords
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.indexing import indexed
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.store import VectorStore

RESTRICT_VOCAB = 300_000
_TAIL_COUNT = 10  # an item that occurs at most this often is in the tail
_EXAMPLES = 5
_PAIRS_AT_ONCE = 64


@dataclass(frozen=True)
class Trial:
    """The outcome of each item of one set."""

    values: Array  # a pair's cosine, or whether the answer was right
    covered: Array  # whether the source knows the item's words
    unknown: UnknownWords  # what became of the others
    unknown_words: int
    unknown_examples: tuple[str, ...]
    restricted: int | None  # the number of words that took part, if the source has more
    sections: dict[str, Array] = field(default_factory=dict)  # which items belong to each
    baseline: Array | None = None  # the values that a guess without vectors gets

    @property
    def scored(self) -> Array:
        """Tell which items enter the score."""
        return self.covered | (self.unknown != "skip")


def run_trials(
    source: Source,
    sets: Sequence[EvaluationSet],
    settings: ScoreSettings,
    runtime: Runtime,
    folder: Path | None,
) -> list[Trial]:
    """Run a trial for each set. Vectors that must be copied and do not fit in memory wait in `folder`."""
    word_sets = [each for each in sets if each.kind not in ("sentences", "sessions")]
    limit = _limit(settings, settings.unknown or "skip", folded=len(word_sets) == len(sets))
    store = indexed(source, runtime, folder, limit and limit + 1)  # one more tells whether it has more
    examiner = _Examiner(store, settings, runtime.less(store.nbytes))
    others = {"sentences": examiner.sentences, "sessions": examiner.sessions}
    of_words = iter(examiner.words(word_sets) if word_sets else [])
    return [others[each.kind](each) if each.kind in others else next(of_words) for each in sets]


def _limit(settings: ScoreSettings, unknown: UnknownWords, *, folded: bool) -> int | None:
    """Return how many words take part, or None for all."""
    return settings.restrict_vocab or (RESTRICT_VOCAB if folded and unknown == "skip" else None)


class _Examiner:
    def __init__(self, store: VectorStore, settings: ScoreSettings, runtime: Runtime) -> None:
        self._store, self._settings, self._runtime = store, settings, runtime
        if settings.unknown == "spelling" and not store.ngrams:
            runtime.report.warn(f"{store.path} has no n-grams to spell with: export a .gvt with --subwords")

    def _unknown(self, usual: UnknownWords) -> UnknownWords:
        wanted = self._settings.unknown or usual
        return "zeros" if wanted == "spelling" and not self._store.ngrams else wanted

    def _look_up(self, words: Iterator[str], unknown: UnknownWords, *, folded: bool) -> SetWords:
        limit = _limit(self._settings, unknown, folded=folded)
        known = SetWords(words, self._store, limit, self._runtime, folded=folded)
        if unknown == "spelling":
            known.spell()
        return known

    def _trial(
        self, values: Array, covered: Array, unknown: UnknownWords, known: SetWords, ids: Array
    ) -> Trial:
        missing = list(dict.fromkeys(ids[~known.found[ids]].tolist()))
        examples = tuple(known.spellings[k] for k in missing[:_EXAMPLES])
        return Trial(values, covered, unknown, len(missing), examples, known.restricted)

    def words(self, sets: Sequence[EvaluationSet]) -> list[Trial]:
        unknown = self._unknown("skip")
        texts = [[word for item in each.items for word in item.words] for each in sets]
        known = self._look_up((word for words in texts for word in words), unknown, folded=True)
        scale_to_unit(known.vectors)
        matrices = [
            known.ids(words).reshape(len(each.items), -1) for each, words in zip(sets, texts, strict=True)
        ]
        # Spelling can ask a question, but only a known word can answer it.
        usable = known.found | known.has_vector()
        asked = [usable[ids].all(axis=1) & (ids.shape[1] == 4) for ids in matrices]
        questions = np.vstack(
            [np.empty((0, 4), np.int64), *(t[a] for t, a in zip(matrices, asked, strict=True) if a.any())]
        )
        right = known.answers_rightly(questions)
        trials = []
        for each, ids, own in zip(sets, matrices, asked, strict=True):
            values = np.zeros(len(ids)) if each.kind == "analogy" else known.cosines(ids)
            values[own], right = right[: own.sum()], right[own.sum() :]
            trial = self._trial(values, known.covers(ids), unknown, known, ids)
            trials.append(replace(trial, sections=_sections(each)))
        return trials

    def sessions(self, content: EvaluationSet) -> Trial:
        """Rank all other items by their cosine to a session's last one, and look for the next among them."""
        unknown, top = self._unknown("zeros"), self._settings.recall_at
        items = [word for item in content.items for word in item.words]
        known = self._look_up(iter(items), unknown, folded=False)
        scale_to_unit(known.vectors)
        pairs = known.ids(items).reshape(-1, 2)
        asked = known.has_vector()[pairs[:, 0]] & known.found[pairs[:, 1]]
        right = np.zeros(len(pairs))
        right[asked] = known.are_near(pairs[asked], top)
        last, wanted = known.rows[pairs].T
        popular = (wanted >= 0) & (wanted - ((last >= 0) & (last < wanted)) < top)
        tail = {"tail": known.counts[pairs[:, 0]] <= _TAIL_COUNT} if known.frequencies.tokens else {}
        trial = self._trial(right, known.covers(pairs), unknown, known, pairs)
        return replace(trial, sections=tail, baseline=popular)

    def sentences(self, content: EvaluationSet) -> Trial:
        """Give sentences the vectors that `embed` does. A pair is covered if both have a known word."""
        unknown, starts = self._unknown("spelling"), range(0, len(content.items), _PAIRS_AT_ONCE)
        cut = self._store.text_settings(
            {"tokenizer": self._settings.tokenizer, "lowercase": self._settings.lowercase}
        )
        texts = (
            [text for item in content.items[k : k + _PAIRS_AT_ONCE] for text in item.words] for k in starts
        )
        parts = [self._store.tokenize(some, cut, self._runtime) for some in texts]
        if not any(len(part.words) for part in parts):
            raise InputError(f"{content.path}: its sentences have no tokens; --tokenizer says what one is")
        known = self._look_up((word for part in parts for word in part.words), unknown, folded=False)
        weights = known.frequencies.weights(known.rows, known.counts) * known.has_vector()
        cosines, covered, used = [], [], []
        for part in parts:
            ids, ends = known.ids(part.words), part.ids == LINE_END
            means = line_means(part.ids, known.vectors[ids], weights[ids], np.zeros(self._store.dim + 1))
            scale_to_unit(means)
            cosines.append((means[::2] * means[1::2]).sum(axis=1))
            used.append(ids[part.ids[~ends]])
            found = np.bincount(ends.cumsum()[~ends], known.found[used[-1]], len(means))
            covered.append(found.reshape(-1, 2).all(axis=1))
        return self._trial(
            np.concatenate(cosines), np.concatenate(covered), unknown, known, np.concatenate(used)
        )


def _sections(content: EvaluationSet) -> dict[str, Array]:
    numbers: dict[str, int] = {}
    section = np.array([numbers.setdefault(item.section, len(numbers)) for item in content.items])
    return {name: section == k for name, k in numbers.items() if name}
