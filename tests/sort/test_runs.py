import numpy as np
import pytest

from glove_ooc.counts.pairs import add_whole
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort import buckets, merging
from glove_ooc.sort.packed import FileRun, write_run
from glove_ooc.sort.records import Records, unreduced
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


@pytest.mark.parametrize(("total", "distinct"), [(1, 1), (5000, 1), (5000, 40), (30_000, 3000)])
def test_the_bucket_sort_matches_a_stable_sort(total, distinct, monkeypatch):
    monkeypatch.setattr(buckets, "_BATCH", 700)
    numbers = np.random.default_rng(total).integers(0, distinct, total, np.uint64)
    keys, values = numbers << np.uint64(32), np.arange(total, dtype=np.uint64)

    def read(start, stop):
        return Records(keys[start:stop], values[start:stop])

    ordered = buckets.BucketSort(total, distinct + 2, read, Runtime(1 << 24, 3), "")
    assert np.array_equal(np.concatenate(list(ordered.batches())), numbers.argsort(kind="stable"))
    assert np.array_equal(ordered.starts, np.sort(numbers).searchsorted(np.arange(distinct + 3)))


def test_runs_that_a_merge_replaced_are_dropped_and_the_gaps_found(tmp_path):
    folder = RunFolder(tmp_path, "pairs")
    for span in [(0, 1), (0, 4), (2, 4), (6, 7)]:
        write_run(folder.path(span), [])
    assert folder.gaps(9) == [(4, 6), (7, 9)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pairs-0-4.flat", "pairs-6-7.flat"]


def test_a_packed_run_gives_back_any_range_of_numbers_of_any_size(tmp_path):
    random = np.random.default_rng(1)
    keys, values = random.integers(0, 2**64, (2, 150_000), np.uint64) >> random.integers(
        0, 65, (2, 150_000), np.uint64
    )
    records = Records(np.sort(keys), values)
    write_run(
        tmp_path / "run.h5", [records.slice(*span) for span in [(0, 1), (1, 1), (1, 9000), (9000, None)]]
    )
    run = FileRun(tmp_path / "run.h5")
    for low, high in [(0, None), (0, 1), (1, 2), (5, 5), (2**20, 2**63), (2**64 - 1, None)]:
        inside = (records.keys >= low) & (high is None or records.keys < high)
        assert np.array_equal(run.between(low, high), np.array(records)[:, inside])


def test_runs_that_repeat_each_other_do_not_pile_up(tmp_path):
    folder, keys = RunFolder(tmp_path, "pairs"), np.arange(20_000, dtype=np.uint64)
    for number in range(8):
        write_run(folder.path((number, number + 1)), [Records(keys, np.ones_like(keys))], {"total": 1})
        folder.shrink(add_whole, Runtime(1 << 26, 1), "")
        assert len(folder.spans()) <= 2
    (batch,) = folder.merged(add_whole, Runtime(1 << 26, 1), "", 8)
    assert folder.total(8) == 8 and np.array_equal(batch, [keys, np.full(len(keys), 8)])


@pytest.mark.parametrize("distinct", [3, 1 << 14, 1 << 64])
def test_many_runs_merge_stably_in_groups(distinct, tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "_RANGE_PER_RUN", 100)
    monkeypatch.setattr(merging, "_STRETCH_PER_THREAD", 10_000)
    random, runs, runtime = np.random.default_rng(2), [], Runtime(1 << 28, 8)
    parts = [np.sort(random.integers(0, distinct, size, np.uint64)) for size in [0, 1, *[9000] * 48]]
    keys = np.concatenate(parts)
    for number, places in enumerate(
        np.split(np.arange(len(keys), dtype=np.uint64), np.cumsum([*map(len, parts)])[:-1])
    ):
        write_run(tmp_path / str(number), [Records(keys[places], places)])
        runs.append(FileRun(tmp_path / str(number)))
    assert 0 < merging._stretch_records(runs, runtime) < len(keys) // 4
    batches = merging.merged(runs, unreduced, runtime, "")
    assert np.array_equal(np.concatenate([batch.values for batch in batches]), keys.argsort(kind="stable"))
