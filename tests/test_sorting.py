import numpy as np
import pytest

from glove_ooc.counts.pairs import add_whole
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort import runs
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder


@pytest.mark.parametrize(("room", "threads"), [(1 << 21, 1), (1 << 23, 7), (1 << 30, 2)])
@pytest.mark.parametrize("distinct", [3, 1 << 18, 1 << 64])
def test_the_external_sort_matches_numpy(room, threads, distinct, tmp_path):
    random = np.random.default_rng(room)
    keys, values = (random.integers(0, top, 400_000, np.uint64) for top in (distinct, 1000))

    def read(start, stop):
        return Records(keys[start:stop].copy(), values[start:stop].copy())

    batches = list(RunFolder(tmp_path, "pairs").sort(len(keys), read, add_whole, Runtime(room, threads), ""))
    expected, places = np.unique(keys, return_inverse=True)
    assert np.array_equal(np.concatenate([batch.keys for batch in batches]), expected)
    assert np.array_equal(np.concatenate([batch.values for batch in batches]), np.bincount(places, values))


def test_runs_that_a_merge_replaced_are_dropped_and_the_gaps_found(tmp_path):
    folder = RunFolder(tmp_path, "pairs")
    for span in [(0, 1), (0, 4), (2, 4), (6, 7)]:
        runs.write_run(folder.path(span), [])
    assert folder.gaps(9) == [(4, 6), (7, 9)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pairs-0-4.h5", "pairs-6-7.h5"]
