"""The words nearest to a few targets, as a notebook or `similar` asks for them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import ExactSearch, Found
from glove_ooc.search.quantised import Sketch
from glove_ooc.settings import Metric, Unknown, whole_number
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.lookup import find, normalised
from glove_ooc.vectors.source import Batch, Source, scan
from glove_ooc.words import MISSING

Term = str | Array  # a word, or a vector that stands where a word could

_NEIGHBOUR_BYTES = 400
_SPARE = 4  # rows beyond those wanted, since the last ranking rounds otherwise than the search


@dataclass(frozen=True)
class Neighbour:
    """A word, with its cosine to what was asked; or its dot product, if that was asked for."""

    word: str
    similarity: float


class Ranker:
    """Ranks a source's words by their nearness to targets. Of equally near ones, the earlier comes first.

    Any source can be ranked in a pass. A table gives a shortlist first, which is ranked by the same sums.
    """

    def __init__(self, source: Source, runtime: Runtime) -> None:
        self.source, self._runtime = source, runtime
        self._sketch: Sketch | None = None
        self._asked = False

    def vectors(self, terms: Sequence[Term], unknown: Unknown) -> tuple[list[str | None], Array]:
        """Each term's word as the source spells it, if it is a word; and the terms' vectors."""
        words = normalised(self.source, [term for term in terms if isinstance(term, str)])
        found = find(self.source, words, self._runtime, unknown).vectors if words else ()
        pairs = zip(words, found, strict=True)
        listed = [next(pairs) if isinstance(term, str) else (None, term) for term in terms]
        vectors = np.array([vector for _, vector in listed], np.float32).reshape(-1, self.source.dim)
        return [name for name, _ in listed], vectors

    def similar(
        self, terms: Sequence[Term], minus: Sequence[Term], n: int, unknown: Unknown = "error"
    ) -> list[Neighbour]:
        """The `n` other words nearest to the sum of the unit vectors of `terms`, less those of `minus`."""
        whole_number("n", n, 1)
        if not terms and not minus:
            raise UsageError("give at least one word to find the neighbours of")
        names, vectors = self.vectors([*terms, *minus], unknown)
        scale_to_unit(vectors)
        target = vectors[: len(terms)].sum(axis=0) - vectors[len(terms) :].sum(axis=0)
        if not target.any():
            shown = ", ".join("a vector" if name is None else repr(name) for name in names)
            raise InputError(f"the vectors of {shown} add up to zero: choose other words")
        return self.nearest(target[None], [set(names)], n)[0]

    def nearest(
        self, targets: Array, excluded: Sequence[Collection[str | None]], n: int, metric: Metric = "cosine"
    ) -> list[list[Neighbour]]:
        """For each target the `n` nearest words, but those excluded for it. A target of zeros has none."""
        source, targets = self.source, targets.copy()
        self._runtime.require(4 * min(n, source.rows or n) * _NEIGHBOUR_BYTES, f"-n {n}")
        if metric == "cosine":
            scale_to_unit(targets)
        lists = [_List(target, words, n, metric) for target, words in zip(targets, excluded, strict=True)]
        if isinstance(source, Table):
            wanted = max(1, min(len(source), n + max(map(len, excluded), default=0) + _SPARE))
            for each, rows in zip(lists, self._shortlists(source, targets, wanted, metric), strict=True):
                for start in range(0, len(rows), source.rows_at_once):
                    some = rows[start : start + source.rows_at_once]
                    each.consider(_scaled(Batch(source.words_at(some), source.take(some)), metric))
        else:
            for batch in scan(source, "finding neighbours", self._runtime):
                _scaled(batch, metric)
                for each in lists:
                    each.consider(batch)
        return [each.best if each.target.any() else [] for each in lists]

    def _shortlists(self, table: Table, targets: Array, n: int, metric: Metric) -> Iterator[Array]:
        """For each target, rows in rising order that include its `n` best."""
        runtime, size = self._runtime, Sketch.room_needed(table)
        if len(targets) == 1 and metric == "cosine" and targets.any():
            if self._asked and not self._sketch and size <= Share.SKETCH.of(runtime.room - table.nbytes):
                self._sketch = Sketch(table, runtime.less(table.nbytes + size))  # one question would not pay
            self._asked = True
            if self._sketch:
                yield self._sketch.shortlist(targets[0], n)
                return
        search = ExactSearch(table, runtime.less(size if self._sketch else 0))
        with runtime.report.progress("finding neighbours", len(targets) * len(table), "pairs") as advance:
            for keys in search.best(targets, np.full(len(targets), MISSING), n, metric, advance):
                yield from (rows[rows != MISSING] for rows in np.sort(Found.of(keys).rows.astype(np.int64)))


def _scaled(batch: Batch, metric: Metric) -> Batch:
    if metric == "cosine":
        scale_to_unit(batch.values)
    return batch


class _List:
    """One target's nearest words among those considered so far."""

    def __init__(self, target: Array, excluded: Collection[str | None], n: int, metric: Metric) -> None:
        self.target, self._excluded, self._n, self._metric = target, excluded, n, metric
        self.best: list[Neighbour] = []

    def consider(self, batch: Batch) -> None:
        best, n = self.best, self._n
        scores = np.einsum("nd,d->n", batch.values, self.target)  # unlike @, on one thread
        if self._metric == "cosine":
            scores = scores.clip(-1, 1)
        rows = np.flatnonzero(scores > (best[-1].similarity if len(best) == n else -np.inf))
        for row in rows[np.argsort(-scores[rows], kind="stable")[: n + len(self._excluded)]].tolist():
            if (word := batch.words[row]) not in self._excluded:
                best.append(Neighbour(word, float(scores[row])))
        best.sort(key=lambda neighbour: -neighbour.similarity)
        del best[n:]
