"""Lists for histories that a Python program holds, as `Vectors.recommend` gives them."""

import numbers
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import UsageError
from glove_ooc.recommending.histories import Histories
from glove_ooc.recommending.links import Links
from glove_ooc.recommending.lists import batch_bytes, batch_limits
from glove_ooc.recommending.origin import warn_of_model, weighting_for
from glove_ooc.recommending.popular import Popular
from glove_ooc.recommending.recommender import Recommender
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import ExactSearch, excluding_pairs
from glove_ooc.search.keys import Found
from glove_ooc.search.similar import Ranker
from glove_ooc.settings import RankingSettings, TextSettings
from glove_ooc.tabular.frames import is_frame
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import MISSING


class Recommendation(NamedTuple):
    item: str
    score: float


def _names_in(given: Any, store: VectorStore, runtime: Runtime) -> tuple[list[list[str]], bool]:
    """Return the names in one history or many, and whether it was one. A string is a name or a line."""
    if isinstance(given, str):
        if store.row_of(given) != MISSING:
            return [[given]], True
        tokens = store.tokenize([" ".join(given.splitlines())], store.text_settings({}), runtime)
        return [[tokens.words[k] for k in tokens.ids.tolist() if k != LINE_END]], True
    if isinstance(given, Mapping) or is_frame(given):  # their keys would pass for items
        raise UsageError(
            f"give a list of items or a list of such lists, not a {type(given).__name__}:"
            " glove_ooc.recommend reads tables"
        )
    listed = list(given) if isinstance(given, Iterable) else [given]
    several = bool(listed) and all(
        isinstance(each, Iterable) and not isinstance(each, str) for each in listed
    )
    return [list(map(_name, history)) for history in (listed if several else [listed])], not several


def _name(item: object) -> str:
    if isinstance(item, bool) or not isinstance(item, str | numbers.Integral):
        raise UsageError(f"an item must be a string or a whole number, not {item!r:.60}")
    return str(item)


class KeptLinks:
    """The links of the counts that were last asked for, until they or the vectors change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._made: tuple[Ranker, str, Links] | None = None  # with the identity of the counts

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptLinks, ()

    def get(self, path: Path, ranker: Ranker) -> tuple[CountsFile, Links]:
        """Return the counts and their links, whose memory is taken from the ranker's room."""
        counts = CountsFile(path)
        with self._lock:
            if not self._made or self._made[:2] != (ranker, counts.identity()):
                if self._made and self._made[0] is ranker:
                    ranker.runtime = ranker.runtime.less(-self._made[2].nbytes)
                self._made = None
                with tempfile.TemporaryDirectory(prefix="glove-ooc-") as folder:
                    links = Links(counts, ranker.store, Path(folder), ranker.runtime)
                self._made = ranker, counts.identity(), links
                ranker.runtime = ranker.runtime.less(links.nbytes)
            return counts, self._made[2]


def recommend_in_memory(
    given: Any, ranker: Ranker, n: int, settings: RankingSettings, kept: KeptLinks
) -> list[Recommendation] | list[list[Recommendation]]:
    store, (items, is_one) = ranker.store, _names_in(given, ranker.store, ranker.runtime)
    counts, links = kept.get(Path(settings.counts), ranker) if settings.counts else (None, None)
    warn_of_model(store, ranker.runtime.report)
    weighting = weighting_for(settings.preset, store, counts, TextSettings())
    recommender = Recommender(store, weighting, settings.repeats, min(n, len(store)))
    lists = _lists(items, recommender, links, ranker.runtime)
    return lists[0] if is_one else lists


def _lists(
    items: Sequence[Sequence[str]], recommender: Recommender, links: Links | None, runtime: Runtime
) -> list[list[Recommendation]]:
    """Return a list for each history of item names. The caller pays for the memory of both."""
    store, lists = recommender.store, list[list[Recommendation]]()
    names = [item for each in items for item in each]
    histories = Histories.of(store.rows_of(names), np.array(list(map(len, items))))
    longest, popular = int(histories.lengths.max(initial=0)), None
    search = ExactSearch(store.vectors, runtime.less(batch_bytes(recommender, longest)))
    with runtime.report.progress("recommending", len(histories), "histories") as advance:
        for batch in histories.batches(*batch_limits(recommender)):
            targets, excluded = recommender.targets(batch), recommender.excluded(batch)
            keys = np.vstack(list(search.best(targets, excluding_pairs(excluded), recommender.n, "dot")))
            if links:
                keys = recommender.blended(batch, keys, recommender.by_counts(batch, links))
            if Popular.is_needed(keys):
                popular = popular or Popular(store, recommender.n + longest)
                popular.fill(keys, excluded)
            rows, scores = Found.of(keys)
            listed = store.words_at(rows[rows >= 0].astype(np.int64))
            named = map(Recommendation, listed, scores[rows >= 0].tolist())
            lists += [[next(named) for _ in range(size)] for size in (rows >= 0).sum(axis=1).tolist()]
            advance(len(batch))
    return lists
