"""Answering a question about the stored text: which words differ, or how some words do."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.comparing import rows
from glove_ooc.comparing.bands import StoredText, score_words
from glove_ooc.comparing.census import take_census
from glove_ooc.comparing.folds import SHORTEST_STRETCH, Folds
from glove_ooc.comparing.groups import Grouping
from glove_ooc.comparing.scores import CommonWords, Scorer
from glove_ooc.comparing.statistics import LEAST_FOLDS, least_p
from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.keys import unit_rows
from glove_ooc.settings import QuestionSettings
from glove_ooc.storage.checked_json import digest
from glove_ooc.vectors.lookup import look_up
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import Words

_ROW_BYTES = 160  # for a word in a group: its score as stored and as sorted, and the word itself
_FEW_FOLDS_P = 1e-3  # if no p can be lower than this, few q will be low
_LISTED_GROUPS = 4
_SURE = 0.05  # the q under which the report counts a difference


@dataclass(frozen=True)
class Answer:
    groups: list[str]  # in the order in which they are shown
    words: Words
    scores: Array  # SCORE [words, groups]
    columns: rows.Columns
    findings: list[str]  # for the closing report


class Question:
    """What is asked of some vectors. Making it refuses a word that they lack."""

    def __init__(self, settings: QuestionSettings, store: VectorStore) -> None:
        self._settings, self._axis = settings, _axis(settings, store)
        named = look_up(store, settings.words or (), "error")[0]
        self._named = np.array(list(dict.fromkeys(named.tolist())), np.int64)

    def answer(
        self, text: StoredText, grouping: Grouping, names: Sequence[str], folder: Path, runtime: Runtime
    ) -> Answer:
        """`names` are what the groups are called, by their numbers."""
        settings, store, order = self._settings, text.store, grouping.order(text.end.groups)
        census = take_census(text.pieces, text.end, len(store), settings.least_uses, runtime)
        folds = Folds.deal(census.sizes, grouping.least_documents)
        _describe(folds, census.sizes, names, order, runtime)
        words = np.sort(self._named) if settings.words else census.shared
        if not settings.words:
            _require_folds(folds, names, runtime)
        held = _ROW_BYTES * len(words) * len(names) + 8 * len(census.common) * store.dim
        runtime.require(2 * held, f"without a higher --min-count, comparing {len(words):,} words")
        runtime, common = runtime.less(held), CommonWords(census.common, store.take(census.common))
        scorer = Scorer(folds, common, self._axis, settings, runtime)
        name = f"{digest(json.dumps(settings.recipe()).encode()):016x}"
        scores = score_words(words, text, scorer, folder, name, runtime)
        groups, near = [names[k] for k in order], store.words_at(census.common)
        if settings.words:
            spelled, scores = store.words_at(self._named), scores[words.searchsorted(self._named)][:, order]
            columns = rows.by_group(spelled, scores, _as_words(groups), near, self._axis is not None)
        else:
            spelled, scores = store.words_at(words), scores[:, :: 1 if order == [0, 1] else -1]
            columns = rows.ranked(spelled, scores, groups if grouping.by_column else "ab", near)
        if not len(columns["word"]):
            raise InputError(
                f"there is too little text for a test: no word has {settings.least_uses:,} uses, in at least"
                f" {LEAST_FOLDS} folds, on both sides; lower --min-count"
            )
        return Answer(groups, spelled, scores, columns, self._findings(scores, columns))

    def _findings(self, scores: Array, columns: rows.Columns) -> list[str]:
        findings = [f"{np.count_nonzero(np.asarray(columns['q']) < _SURE):,} have q under {_SURE}"]
        unscored = np.isnan(scores["p"]) & np.isnan(scores["lean"])
        if self._settings.words and unscored.any():
            findings.append(f"too little text to score {unscored.sum():,} of them")
        elif unscored.any():
            findings.append(f"{unscored[:, 0].sum():,} more words are in too few folds for a test")
        return findings


def _as_words(names: Sequence[str]) -> Words:
    return Words.of(name.encode(errors="replace").decode().replace("\n", " ") for name in names)


def _axis(settings: QuestionSettings, store: VectorStore) -> Array | None:
    """Return the unit vector that points from the mean of the --minus words to that of the --toward words."""
    if not settings.toward:
        return None
    toward, minus = (
        unit_rows(look_up(store, names or (), None)[1]) for names in (settings.toward, settings.minus)
    )
    axis = toward.mean(axis=0, dtype=np.float64) - (minus.mean(axis=0, dtype=np.float64) if len(minus) else 0)
    if (length := np.linalg.norm(axis)) < 1e-6:
        raise UsageError("--toward and --minus give no direction: name words that differ")
    return np.asarray(axis / length)


def _describe(
    folds: Folds, sizes: Array, names: Sequence[str], order: Sequence[int], runtime: Runtime
) -> None:
    """Say how the first groups were dealt, and warn of files that were too few to be the documents."""
    counts, documents = np.diff(folds.starts), np.count_nonzero(sizes, axis=1)
    for k in order[:_LISTED_GROUPS]:
        dealt = "whole documents"
        if stretches := int(folds.stretches[k]):
            dealt = f"stretches of {folds.tokens[k] // stretches:,} tokens"
            dealt += f", since {documents[k]} files are too few to be its documents" * bool(documents[k] > 1)
        runtime.report.say(f"{names[k]}: {folds.tokens[k]:,} known tokens in {counts[k]} folds of {dealt}")
    if len(order) > _LISTED_GROUPS:
        runtime.report.say(f"and {len(order) - _LISTED_GROUPS:,} more groups")


def _require_folds(folds: Folds, names: Sequence[str], runtime: Runtime) -> None:
    """Refuse to rank words on too few folds, and warn of so few that nothing can be sure."""
    counts = np.diff(folds.starts).tolist()
    for name, count, stretches in zip(names, counts, folds.stretches, strict=True):
        if count < LEAST_FOLDS:
            needed = (
                f"{LEAST_FOLDS * SHORTEST_STRETCH:,} known tokens"
                if stretches
                else f"{LEAST_FOLDS} documents"
            )
            raise InputError(f"{name} has too little text for a test, which needs {needed} on each side")
    if (least := least_p(*counts)) > _FEW_FOLDS_P:
        runtime.report.warn(
            f"with {counts[0]} and {counts[1]} folds no p can be under {least:.2g}: it takes more"
            " documents to be sure. If files are only parts of a text, join them"
        )
