"""Scores on test sets, for any source of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.scoring import bootstrap
from glove_ooc.scoring.bootstrap import Interval, Statistic
from glove_ooc.scoring.sets import EvaluationSet
from glove_ooc.scoring.trials import Trial, run_trials
from glove_ooc.settings import Errors, ScoreSettings, SetKind, UnknownWords
from glove_ooc.vectors.open import open_source
from glove_ooc.vectors.source import Source


@dataclass(frozen=True)
class Section:
    name: str
    score: float | None
    covered: int
    total: int


@dataclass(frozen=True)
class Ranking:
    """How well one way of recommending finds the held-out items, in lists of `n`. A miss counts 0."""

    by: str
    n: int
    hit_rate: float | None
    ndcg: float | None
    mrr: float | None
    tail_hit_rate: float | None  # None if the tail has no cases
    tail_ndcg: float | None
    tail_mrr: float | None


@dataclass(frozen=True)
class Score:
    set: str
    score: float | None  # accuracy or recall as a fraction, or Spearman's rho; None if too little is covered
    covered: int  # the items whose words all have vectors; of sentences, the pairs in which both have some
    total: int
    kind: SetKind
    sections: tuple[Section, ...] = ()
    interval: Interval | None = None  # 95%, by the bootstrap
    unknown: UnknownWords = "skip"  # with any other, the score is over all items
    unknown_words: int = 0
    unknown_examples: tuple[str, ...] = ()
    baseline: float | None = None  # for next items, the recall of always naming the most frequent items
    # Where models are compared: this one, and its score less the first one's on the items that both score.
    vectors: str | None = field(default=None, compare=False)
    difference: float | None = None
    difference_interval: Interval | None = None
    rankings: tuple[Ranking, ...] = ()  # for recommendations: the one that `score` is of, and its baselines


class Evaluation:
    """Test sets, on which one source of vectors after another can be scored."""

    def __init__(self, sets: Sequence[EvaluationSet], settings: ScoreSettings) -> None:
        self._sets, self._settings = sets, settings
        self._first: list[Trial] | None = None

    def scores(self, source: Source, runtime: Runtime, folder: Path | None = None) -> list[Score]:
        """Score each set. Vectors that must be copied and do not fit in memory wait in `folder`."""
        trials = run_trials(source, self._sets, self._settings, runtime, folder)
        return [self._score(*pair, source, runtime) for pair in zip(self._sets, trials, strict=True)]

    def compared(self, source: Source, name: str, runtime: Runtime) -> list[Score]:
        """Score each set, with its difference from that of the source that came here first."""
        trials = run_trials(source, self._sets, self._settings, runtime, None)
        self._first, scores = self._first or trials, []
        for content, trial, first in zip(self._sets, trials, self._first, strict=True):
            score = replace(self._score(content, trial, source, runtime), vectors=name)
            if trial is not first:
                both = trial.scored & first.scored
                gain = _difference(*(_statistic(content, each.values, both) for each in (trial, first)))
                difference, interval = self._estimate(gain, both, runtime)
                score = replace(score, difference=difference, difference_interval=interval)
            scores.append(score)
        return scores

    def _estimate(
        self, of: Statistic, items: Array, runtime: Runtime
    ) -> tuple[float | None, Interval | None]:
        size, settings = int(items.sum()), self._settings
        interval = bootstrap.interval(of, size, settings.resamples, settings.seed, runtime)
        return bootstrap.value(of, size), interval

    def _seems_miscut(self, trial: Trial, source: Source) -> bool:
        """Tell whether nothing said how to cut sentences, and unknown words have capitals or punctuation."""
        said = source.text or self._settings.tokenizer
        return not said and any(word != word.lower() or not word.isalnum() for word in trial.unknown_examples)

    def _score(self, content: EvaluationSet, trial: Trial, source: Source, runtime: Runtime) -> Score:
        def mean(values: Array, items: Array) -> float | None:
            return float(values[items].mean()) if items.any() else None

        if trial.unknown_words:
            runtime.report.say(_about_unknown_words(content, trial, source))
        if content.kind == "sentences" and self._seems_miscut(trial, source):
            runtime.report.warn(
                f"{source.path} does not record how its corpus was read, so the sentences of {content.path}"
                " keep their capitals and punctuation: if its words have none, give --tokenizer words and"
                " --lowercase, or else --tokenizer whitespace"
            )
        score, interval = self._estimate(
            _statistic(content, trial.values, trial.scored), trial.scored, runtime
        )
        sections = tuple(
            Section(
                name, mean(trial.values, own & trial.scored), int(trial.covered[own].sum()), int(own.sum())
            )
            for name, own in trial.sections.items()
        )
        return Score(
            set=str(content.path),
            score=score,
            covered=int(trial.covered.sum()),
            total=len(content.items),
            kind=content.kind,
            sections=sections,
            interval=interval,
            unknown=trial.unknown,
            unknown_words=trial.unknown_words,
            unknown_examples=trial.unknown_examples,
            baseline=None if trial.baseline is None else mean(trial.baseline, trial.scored),
        )


class Scorer(Protocol):
    """What `score_vectors` needs of an `Evaluation`."""

    def scores(self, source: Source, runtime: Runtime) -> list[Score]: ...

    def compared(self, source: Source, name: str, runtime: Runtime) -> list[Score]: ...


def score_vectors(
    paths: Sequence[Path], names: Sequence[str], evaluation: Scorer, errors: Errors, runtime: Runtime
) -> list[Score]:
    """Score the vectors at each path. Several are compared with the first, by `names`."""
    scores = []
    for path in paths[1:]:
        with open_source(path, errors):
            pass  # a mistyped name is refused before the work
    for path, name in zip(paths, names, strict=True):
        with open_source(path, errors) as source:
            scores += (
                evaluation.compared(source, name, runtime)
                if paths[1:]
                else evaluation.scores(source, runtime)
            )
    return scores


def _statistic(content: EvaluationSet, values: Array, items: Array) -> Statistic:
    rated = content.kind in ("similarity", "sentences")
    ratings = np.array([item.rating for item in content.items])[items] if rated else None
    return bootstrap.statistic(values[items], ratings)


def _difference(one: Statistic, other: Statistic) -> Statistic:
    return lambda weights: one(weights) - other(weights)


def _about_unknown_words(content: EvaluationSet, trial: Trial, source: Source) -> str:
    place = f"the first {trial.restricted:,} words of {source.path}" if trial.restricted else source.path
    items = f"{int((~trial.covered).sum()):,} of its {len(content.items):,} items"
    if trial.unknown == "spelling":
        done = "their vectors come from their spelling"
    elif content.kind == "sentences":
        done = "they are left out; --tokenizer and --lowercase say how sentences are read"
    elif trial.unknown == "skip":
        done = f"{items} are skipped, which --unknown can change"
    else:
        done = f"{items} {'get a cosine of 0' if content.kind == 'similarity' else 'count as wrong'}"
    examples = ", ".join(repr(word[:40]) for word in trial.unknown_examples)
    return (
        f"{content.path}: {trial.unknown_words:,} of its words are not in {place}, such as {examples}; {done}"
    )
