"""`eval --kind recommendations`: hide each history's last item, and look for it in the list for the rest.

The lists come from the steps that `recommend` takes. Every history of two items or more is a case, and one
whose last item is unknown is a miss. The *tail* is the cases whose last item is not among the most frequent
fifth of the items.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus import CorpusSource, Cursor
from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.recommending.columns import with_own_columns
from glove_ooc.recommending.histories import Histories
from glove_ooc.recommending.history_file import HistoryFile, Named, Tally, write_histories
from glove_ooc.recommending.inputs import Inputs
from glove_ooc.recommending.lists import Lister
from glove_ooc.recommending.metrics import metrics, ranks_in
from glove_ooc.recommending.origin import refuse_trained_answers
from glove_ooc.recommending.popular import Popular
from glove_ooc.recommending.reading import read_histories, warn_of_unknown_items
from glove_ooc.recommending.recommender import Recommender
from glove_ooc.runtime.execution import Runtime
from glove_ooc.scoring import bootstrap
from glove_ooc.scoring.evaluation import Ranking, Score, Section
from glove_ooc.search.keys import NO_KEY
from glove_ooc.settings import RankingSettings, ScoreSettings
from glove_ooc.storage.lazy import parts_of
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.source import Source
from glove_ooc.words import MISSING, Words

_HEAD = 5  # one item in so many is outside the tail
_POPULARITY = "popularity alone"


class NextItems:
    """Histories on which one source of vectors after another can be scored."""

    def __init__(self, sets: Sequence[Any], given: Mapping[str, Any]) -> None:
        """`sets` are paths, or one corpus of another kind. `given` has the options of `eval`."""
        paths = [Path(each) for each in sets if isinstance(each, str | os.PathLike)]
        if not sets or (len(sets) > 1 and len(paths) < len(sets)):
            raise UsageError("give the histories as files, or as one table or iterable")
        self._histories: CorpusSource = paths or sets[0]
        self._name, self._given = " ".join(map(str, paths)) or "the histories", given
        self._settings, self._ranking = ScoreSettings.pick(given), RankingSettings.pick(given)
        self._first_hits: Spill | None = None

    def scores(self, source: Source, runtime: Runtime) -> list[Score]:
        return [self._score(source, runtime)[0]]

    def compared(self, source: Source, name: str, runtime: Runtime) -> list[Score]:
        """Score vectors, with the difference of their hit rate from that of those that came here first."""
        score, hits = self._score(source, runtime, again=True)
        first = self._first_hits = self._first_hits or hits
        score = replace(score, vectors=name)
        if hits is first or hits.length != first.length:
            return [score]
        both = zip(parts_of(hits.array()), parts_of(first.array()), strict=True)
        lost, same, gained = sum(
            (np.bincount(own - other + 1, minlength=3) for own, other in both), np.zeros(3, np.int64)
        )
        interval = self._interval({-1: lost, 0: same, 1: gained})
        return [replace(score, difference=float(gained - lost) / hits.length, difference_interval=interval)]

    def _interval(self, cases_by_value: Mapping[int, int]) -> bootstrap.Interval | None:
        return bootstrap.interval_of_mean(cases_by_value, self._settings.resamples, self._settings.seed)

    def _score(self, source: Source, runtime: Runtime, again: bool = False) -> tuple[Score, Spill]:
        self._given = with_own_columns(self._given, source, self._histories, sessions=True)
        inputs = Inputs(
            source, self._histories, self._given, self._ranking, self._settings.recall_at, runtime
        )
        if again and not inputs.corpus.rereadable:
            raise UsageError("--compare reads the histories once for each model, so they must be files")
        with tempfile.TemporaryDirectory(prefix="glove-ooc-") as name:
            recommender, reading, runtime = inputs.recommender(folder := Path(name))
            trial = _Trial(inputs, recommender, folder, reading)
            trial.run(self._ranking, runtime)
        if trial.repeated and not recommender.repeats:
            runtime.report.say(
                f"{self._name}: {trial.repeated:,} of {len(trial.cases):,} last items came earlier in"
                " their history too, and count as misses without --repeats"
            )
        rankings = [
            Ranking(by, recommender.n, *metrics(ranks.sum(axis=0)), *metrics(ranks[1]))
            for by, ranks in trial.ranks.items()
        ]
        ranks, own = trial.ranks[rankings[0].by], rankings[0]
        score = Score(
            set=self._name,
            score=own.hit_rate,
            covered=int(trial.covered.sum()),
            total=len(trial.cases),
            kind="recommendations",
            sections=(Section("tail", own.tail_hit_rate, int(trial.covered[1]), int(ranks[1].sum())),),
            interval=self._interval({0: int(ranks[:, 0].sum()), 1: int(ranks[:, 1:].sum())}),
            unknown="zeros",
            baseline=rankings[-1].hit_rate,
            rankings=tuple(rankings),
        )
        return score, trial.hits


class _Trial:
    """The cases of a corpus, and where one model's lists have their answers."""

    def __init__(self, inputs: Inputs, recommender: Recommender, folder: Path, runtime: Runtime) -> None:
        """Read the cases into `folder`."""
        self._counts, self._recommender, self._folder = inputs.counts, recommender, folder
        self._answers, self.hits = Spill(np.int32, None), Spill(np.int8, None)
        self.ranks: dict[str, Array] = {}  # for each ranking, the cases of the head and of the tail by rank
        self.covered, self.repeated = np.zeros(2, np.int64), 0
        corpus, store, tally = inputs.corpus, recommender.store, Tally()
        with (
            corpus.grouped(Cursor(), folder, runtime) as left,
            closing(read_histories(corpus, store, folder, tally, left)) as batches,
        ):
            self.cases: HistoryFile = write_histories(folder / "cases.h5", self._asked(batches), tally)
        if not len(self.cases):
            raise InputError("there is nothing to score, since no history has two items")
        warn_of_unknown_items(tally, store, runtime.report)
        refuse_trained_answers(inputs.vectors, store.tokens, inputs.counts, corpus, tally, runtime.report)

    def _asked(self, batches: Iterator[Named]) -> Iterator[Named]:
        for batch in batches:
            asked, answers = batch.histories.cases()
            self._answers.append(answers)
            yield Named(asked, Words.of([]))

    def run(self, settings: RankingSettings, runtime: Runtime) -> None:
        recommender, n, head = self._recommender, self._recommender.n, len(self._recommender.store) // _HEAD
        lister = Lister(recommender, self.cases, self._folder, runtime)
        by_vectors, _, remark = lister.search(settings)
        if remark:
            runtime.report.say(remark)
        links = lister.links(self._counts) if self._counts else None
        popular = Popular(recommender.store, n + self.cases.longest)

        def rank(histories: Histories, start: int, stop: int) -> tuple[Histories, Array, dict[str, Array]]:
            answers, near = self._answers.read(start, stop), by_vectors.between(start, stop)
            lists = {"vectors": near}
            if links:
                votes = recommender.by_counts(histories, links)
                blended = recommender.blended(histories, near, votes)
                lists = {
                    "vectors and counts": blended,
                    "vectors alone": near,
                    "counts alone": votes[:, :n].copy(),
                }
            lists[_POPULARITY], excluded = np.full(near.shape, NO_KEY), recommender.excluded(histories)
            for keys in lists.values():
                popular.fill(keys, excluded)
            return histories, answers, {by: ranks_in(keys, answers) for by, keys in lists.items()}

        for histories, answers, found in lister.map(rank, "scoring", links.nbytes if links else 0):
            in_tail, owners = ((answers == MISSING) | (answers >= head)).astype(np.int64), histories.owners
            for by, ranks in found.items():
                np.add.at(self.ranks.setdefault(by, np.zeros((2, n + 1), np.int64)), (in_tail, ranks), 1)
            self.hits.append(next(iter(found.values())) > 0)
            known = histories.rows != MISSING
            covered = np.unique(owners[known & (answers[owners] != MISSING)])
            self.covered += np.bincount(in_tail[covered], minlength=2)
            self.repeated += len(np.unique(owners[known & (histories.rows == answers[owners])]))
