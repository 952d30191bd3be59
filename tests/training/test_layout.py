import numpy as np
import pytest

from glove_ooc.counts.file import CountsFile
from glove_ooc.model.partitioning import Plan
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TrainSettings
from glove_ooc.sort import buckets
from glove_ooc.sort.records import Records
from glove_ooc.training import layout
from glove_ooc.training.plan import make_plan
from glove_ooc.training.tiling import Dealing, key_pairs


@pytest.mark.parametrize("cut", [(1, 7, 1), (4, 3, 4, 9, 9)])
def test_the_layout_is_the_same_in_memory_and_through_the_external_sort(counts, cut, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "_BATCH", 100)
    file, found = CountsFile(counts), []
    plan = Plan(file.words, Shape.of(TrainSettings()), *cut)
    for room, held_pairs, in_buckets in [
        (1 << 26, 10**6, True),
        (1 << 26, 1, True),
        (1 << 13, 1, False),
    ]:
        monkeypatch.setattr(layout, "_HELD_PAIRS", held_pairs)
        assert buckets.fit_buckets(file.stored, 2 * plan.tiles, room) == in_buckets
        (folder := tmp_path / str(len(found))).mkdir()
        made = layout.lay_out(file, plan, folder, Runtime(room, 3))
        assert any(folder.iterdir()) == (held_pairs == 1) == (made.nbytes == 0)
        found.append([made.pairs[:].tobytes(), made._halves[:].tobytes()])
    assert found[0] == found[1] == found[2]


def test_a_layout_stays_in_memory_only_beside_the_whole_state():
    pairs, room = 10_000_000, 1 << 30
    small, large = (make_plan(words, pairs, Shape.of(TrainSettings()), room) for words in (10**5, 1_100_000))
    assert not large.streams
    assert layout.stays_in_memory(pairs, small, Runtime(room, 1))
    assert not layout.stays_in_memory(pairs, large, Runtime(room, 1))


@pytest.mark.parametrize(("partitions", "strata"), [(1, 64_999), (49, 1001), (21_000, 3)])
def test_local_ids_are_exact_up_to_the_largest_word_id(partitions, strata):
    step = partitions * strata
    multiples = np.arange(step, 2**31 - 1, step)
    words = np.concatenate([multiples - 1, multiples, [2**31 - 1]]).astype(np.int32)
    records, log_x = Records.empty(len(words)), np.zeros(len(words), np.uint32)
    key_pairs(words, words, log_x, Dealing(0, 0, partitions, strata), *records)
    pairs = records.values.view(layout.PAIR)
    assert np.array_equal(pairs["row"], words // step) and np.array_equal(pairs["column"], words // step)
