"""Approximate search by faiss, for a store of any size.

Rows are dealt round-robin to *shards* of about 12 MiB, each a faiss index of its own: inverted lists of
codes, with four bits for two numbers. Shards are stored, and come into memory in turn unless all fit. They
only name candidates, which are then scored exactly from the store.

Shards and blocks of targets have fixed sizes, and faiss runs each call on one thread. So results depend on
neither the budget nor the threads.
"""

import io
import math
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.extras import require_extra
from glove_ooc.search.exact import Advance, Excluded
from glove_ooc.search.keys import NO_KEY, Found, best_of, keys_of, prepared
from glove_ooc.search.sifting import inverse_lengths, offer
from glove_ooc.settings import Metric
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format
from glove_ooc.storage.lazy import REUSED_BYTES, AnyArray
from glove_ooc.units import MIB, ceil_div, round_up
from glove_ooc.vectors.store import VectorStore

SHARD_NAMES = r"shard-\d+\.h5"
FAISS_BYTES = 16 * MIB  # the library
_SHARD = Format("faiss shard", 1)
_SHARD_BYTES = 12 * MIB  # of codes and ids
_LOADED_BYTES = 16 * MIB  # a shard with its centroids, and its lists' padding
_BUILDING_BYTES = 40 * MIB  # a shard beside its copy on the way to or from disk, and some rows
_TRAINING_BYTES, _TRAINING_ROWS = 8 * MIB, 24  # of vectors; and for each list
_BLOCK_VALUES = 1 << 15  # of the targets in one call to faiss
_BLOCK_BYTES = 4 * MIB  # what such a call takes, beside its candidates
_CANDIDATE_BYTES = 48
_CANDIDATE_ROWS = 300  # that exact search scores in the time that one candidate takes
_WAVE_BLOCKS = 8  # for each thread: they pay for loading the shards


class Effort(NamedTuple):
    """How hard to look."""

    lists: float  # the share of a shard's lists that a target visits
    candidates: int  # that are scored exactly, for each neighbour wanted

    def kept(self, n: int) -> int:
        return self.candidates * max(n, 5)

    def pays(self, rows: int, n: int) -> bool:
        """Tell whether this is less work than scoring all the rows. A code costs about as much as a row."""
        return self.lists * rows + _CANDIDATE_ROWS * self.kept(n) < rows


EFFORTS = [
    Effort(1 / share, candidates)
    for share, candidates in [
        (64, 6),
        (32, 8),
        (16, 10),
        (11, 12),
        (8, 14),
        (6, 16),
        (4, 20),
        (3, 24),
        (2, 32),
    ]
]


def faiss() -> Any:
    return require_extra("faiss", "search", "--approximate")


def _one_thread_faiss() -> Any:
    """Limit faiss to the calling thread, which must be our own: OpenMP has a setting for each."""
    faiss().omp_set_num_threads(1)
    return faiss()


def shard_count(rows: int, dim: int) -> int:
    return max(1, ceil_div(rows * (ceil_div(dim, 4) + 8), _SHARD_BYTES))


def _block_targets(dim: int, n: int) -> int:
    return max(1, min(256, _BLOCK_VALUES // dim, 4096 // n))


def _block_bytes(dim: int, n: int, effort: Effort) -> int:
    return _block_targets(dim, n) * (8 * dim + _CANDIDATE_BYTES * effort.kept(n))


def approximate_room(dim: int, n: int) -> int:
    """Return the least room beside the store and the library."""
    return _BUILDING_BYTES + _block_bytes(dim, n, EFFORTS[-1])


def approximate_disk(rows: int, dim: int) -> int:
    return shard_count(rows, dim) * _LOADED_BYTES


def _after(first: int, excluded: Excluded) -> Excluded:
    return lambda start, stop: excluded(first + start, first + stop)


class Shards:
    """The faiss indexes of a store, in a scratch folder. Making the object builds those that are missing."""

    def __init__(self, store: VectorStore, metric: Metric, folder: Path, runtime: Runtime) -> None:
        self._store, self._runtime, self._metric = store, runtime, metric
        count = shard_count(len(store), store.dim)
        self._paths = [folder / f"shard-{number}.h5" for number in range(count)]
        missing = [number for number, path in enumerate(self._paths) if not path.exists()]
        with runtime.report.progress(
            "building faiss indexes", count, "shards", count - len(missing)
        ) as advance:
            for _ in runtime.map(self._build, missing, _BUILDING_BYTES):
                runtime.stop.progressed = True
                advance(1)
        self._loaded: dict[int, Any] = {}
        self._keeps = count * _LOADED_BYTES <= Share.SHARDS.of(runtime.room)
        self._runtime = runtime.less((count + 1 if self._keeps else 2) * _LOADED_BYTES)

    def _coded(self, values: Array) -> Array:
        """Return vectors as faiss gets them: with an even number of dimensions."""
        if self._metric == "cosine":
            values = values * np.nan_to_num(inverse_lengths(values))[:, None]
        return np.pad(values, ((0, 0), (0, values.shape[1] % 2)))

    def _build(self, number: int) -> None:
        library, store, width = _one_thread_faiss(), self._store, round_up(self._store.dim, 2)
        rows = range(number, len(store), len(self._paths))
        trained = min(len(rows), _TRAINING_BYTES // (4 * width))
        lists = max(1, min(int(2 * math.sqrt(len(rows))), trained // _TRAINING_ROWS))
        # Between unit vectors, distance ranks as the cosine does, and suffers less from the codes' errors.
        metric = library.METRIC_L2 if self._metric == "cosine" else library.METRIC_INNER_PRODUCT
        index = library.index_factory(width, f"IVF{lists},PQ{width // 2}x4fs", metric)
        index.cp.min_points_per_centroid = index.pq.cp.min_points_per_centroid = 1  # or it prints warnings
        index.cp.spherical = True  # or the short centroids of loose clusters would draw every target
        sample = rows.start + rows.step * (np.arange(max(trained, 16)) * len(rows) // max(trained, 16))
        index.train(self._coded(store.take(sample)))
        for start in range(0, len(rows), store.rows_at_once):
            self._runtime.stop.check()
            values = store.take(np.array(rows[start : start + store.rows_at_once]))
            places = np.flatnonzero(values.any(axis=1))  # rows of zeros would crowd out true neighbours
            index.add_with_ids(self._coded(values[places]), start + places)
        data = io.BytesIO()  # an error of the disk could not pass through faiss
        library.write_index(index, library.PyCallbackIOWriter(data.write))
        del index
        with write_arrays(self._paths[number], _SHARD, {"index": "u1"}) as writer:
            writer.append(index=np.frombuffer(data.getbuffer(), np.uint8))

    def _load(self, number: int, effort: Effort) -> None:
        if number not in self._loaded:
            if not self._keeps:
                self._loaded.clear()
            data = io.BytesIO(ArrayFile(self._paths[number], _SHARD).read("index").data)
            self._loaded[number] = faiss().read_index(faiss().PyCallbackIOReader(data.read))
        self._loaded[number].nprobe = math.ceil(effort.lists * self._loaded[number].nlist)

    def best(
        self, targets: AnyArray, excluded: Excluded, n: int, effort: Effort, advance: Advance
    ) -> Generator[Array]:
        """Search like `ExactSearch.best`, but some of the best rows may be missed."""
        runtime, dim = self._runtime, self._store.dim
        threads = max(1, min(runtime.threads, runtime.room // (2 * _BLOCK_BYTES)))
        fitting = (runtime.room - threads * _BLOCK_BYTES) // _block_bytes(dim, n, effort)
        wave = _block_targets(dim, n) * max(1, min(_WAVE_BLOCKS * threads, fitting))
        for start in range(0, len(targets), wave):
            some = targets[start : start + wave]
            keys = self._wave(some, _after(start, excluded), n, effort, replace(runtime, threads=threads))
            advance(len(keys) * len(self._store))
            yield keys

    def _wave(self, targets: Array, excluded: Excluded, n: int, effort: Effort, runtime: Runtime) -> Array:
        shards, kept, block = len(self._paths), effort.kept(n), _block_targets(self._store.dim, n)
        candidates = np.full((len(targets), kept), NO_KEY)

        def look(number: int, start: int) -> None:
            _one_thread_faiss()
            some, wanted = slice(start, start + block), min(kept, 2 * kept // shards + n)
            scores, places = self._loaded[number].search(self._coded(targets[some]), wanted)
            keys = keys_of(-scores if self._metric == "cosine" else scores, number + shards * places)
            candidates[some] = best_of([candidates[some], np.where(places < 0, NO_KEY, keys)], kept)

        for number in range(shards):
            self._load(number, effort)
            runtime.each(partial(look, number), range(0, len(targets), block))
        step = ceil_div(len(targets), runtime.threads)

        def rescore(start: int) -> Array:
            stop = min(start + step, len(targets))
            return self._rescored(targets[start:stop], excluded(start, stop), candidates[start:stop], n)

        return np.vstack(list(runtime.map(rescore, range(0, len(targets), step))))

    def _rescored(self, targets: Array, excluded: Array, candidates: Array, n: int) -> Array:
        """Find the best of the candidates by their true scores. The store is read in rising order."""
        rows = Found.of(candidates).rows
        pairs = rows.astype(np.int64) << 32 | np.arange(len(rows))[:, None]
        pairs = pairs[(rows >= 0) & targets.any(axis=1, keepdims=True)]
        pairs = pairs[~np.isin(pairs, (excluded & 0xFFFFFFFF) << 32 | excluded >> 32)]
        pairs.sort()
        targets, heaps = prepared(targets, self._metric), np.full((len(rows), n), NO_KEY)
        step = max(1, REUSED_BYTES // (4 * self._store.dim))
        for some in (pairs[start : start + step] for start in range(0, len(pairs), step)):
            offer(heaps, targets, some & 0xFFFFFFFF, some >> 32, self._store.take(some >> 32), self._metric)
        return best_of([heaps], n)
