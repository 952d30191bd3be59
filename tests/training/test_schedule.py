import hashlib
import itertools
from collections import Counter

import numpy as np
import pytest

from glove_ooc.errors import ResourceError
from glove_ooc.model.partitioning import Plan
from glove_ooc.model.ramps import extended, pace, span_of
from glove_ooc.model.shape import Shape
from glove_ooc.training import tiling
from glove_ooc.training.kernels import TILE
from glove_ooc.training.plan import make_plan
from glove_ooc.training.schedule import Schedule
from glove_ooc.training.slots import Slots
from glove_ooc.units import GIB, MIB
from tests.helpers.common import tile_strata

SHAPE = Shape(300, classic=False)
HEADLESS = [(1, 1, 1), (1, 37, 1), (3, 5, 3), (4, 1, 3), (11, 9, 5), (40, 3, 16)]
HEADED = [(5, 1, 4, 50, 1, 1), (12, 3, 6, 100, 27, 3), (41, 3, 17, 7, 9, 2), (9, 11, 5, 300, 33, 5)]


def tiles(plan, sweep):
    return [((sweep.first, a), (sweep.second, b)) for a, b in tile_strata(plan, sweep)]


def sweeps_of(plan, seed, epoch):
    return list(itertools.chain(*Schedule(plan, seed, epoch, range(epoch, epoch + 1)).sweeps()))


@pytest.mark.parametrize("cut", HEADLESS + HEADED)
def test_a_span_weighs_every_tile_once_for_each_epoch_and_stays_within_its_slots(cut):
    plan, weights, strata, swaps = Plan(1000, SHAPE, *cut), Counter(), set(), 0
    span, slots, occupants = range(4, 4 + plan.span), Slots(plan), {}
    assert plan.possible
    for schedule in (Schedule(plan, 3, epoch, span) for epoch in span):
        visits = itertools.pairwise([*schedule.visits(), None])
        for (visit, following), sweeps in zip(visits, schedule.sweeps(), strict=True):
            occupants |= (moved := dict(slots.fill(visit, following)))
            swaps += len(moved.keys() & plan.tail) * plan.streams
            assert len(occupants) <= plan.resident and (occupants[0] == 0 or not plan.head)
            for sweep in sweeps:
                assert [occupants[slot] for slot in slots.of(list(sweep[:2]))] == list(sweep[:2])
                assert all(0 < share < 1 for share in sweep.progress)
                assert sweep.weight == 1 or sweep.second in plan.tail
                weights.update(dict.fromkeys(tiling.tile_numbers(plan, sweep), sweep.weight))
                strata.update(map(frozenset, tiles(plan, sweep)))
    assert weights == dict.fromkeys(range(plan.tiles), plan.span) and len(strata) == plan.tiles
    planned = plan.span * plan.swapped_bytes(plan.span) / plan.partition(plan.tail[-1]).file_bytes
    assert planned / 2 <= swaps <= round(planned)


def test_a_plan_without_a_head_has_the_order_and_the_paces_of_release_0_1():
    """The digest is of the same list, made by that release."""
    plans = [Plan(1000, SHAPE, *cut) for cut in HEADLESS]
    order = [
        (*sweep[:3], sweep.progress, tiling.tile_numbers(plan, sweep), tiles(plan, sweep))
        for plan, epoch in itertools.product(plans, (0, 2))
        for sweep in sweeps_of(plan, 3, epoch)
    ]
    assert hashlib.sha256(repr(order).encode()).hexdigest()[:16] == "66c3e4c6e1de5755"


@pytest.mark.parametrize("threads", [1, 2, 3, 64])
@pytest.mark.parametrize("cut", [(1, 61, 1), (2, 41, 2), (5, 5, 4, 100, 15), (5, 3, 4, 100, 33)])
def test_chains_leave_each_stratum_its_order(cut, threads):
    plan = Plan(1000, SHAPE, *cut)
    for sweep in sweeps_of(plan, 1, 0):
        strata, last = tiles(plan, sweep), {}
        table = np.zeros(len(strata), TILE)
        walk, halves = tiling.Walk.of(plan, sweep, threads), np.arange(2 * len(strata) + 1)
        assert tiling.list_tiles(walk, halves, table) == len(set(table["start"])) == len(strata)
        for number, clock in zip(table["start"] // 2, table["clock"].tolist(), strict=True):
            assert clock == [stratum for _, stratum in strata[number]]
            assert all(last.get(stratum, -1) < number for stratum in strata[number])
            last |= dict.fromkeys(strata[number], number)


def test_the_order_is_drawn_anew_for_each_seed_and_epoch():
    plan = Plan(1000, SHAPE, 1, 257, 1)
    orders = [repr(sweeps_of(plan, *draw)) for draw in [(1, 0), (1, 0), (1, 1), (2, 0)]]
    assert orders[0] == orders[1] and len(set(orders)) == 3


def test_spans_are_even_and_more_epochs_leave_the_earlier_ones_alone():
    ramps = extended(extended((), 9), 11)
    spans = [span_of(ramps, epoch, 5) for epoch in range(11)]
    assert spans == [range(5)] * 5 + [range(5, 9)] * 4 + [range(9, 11)] * 2
    assert [len(span_of(ramps, epoch, 4)) for epoch in range(9)] == [3] * 9


@pytest.mark.parametrize("room", [256 * MIB, 6 * GIB, 120 * GIB, 1000 * GIB])
@pytest.mark.parametrize("pairs_each", [2, 200, 20_000])
def test_plans_for_100_million_words_fit(room, pairs_each):
    plan = make_plan(10**8, 10**8 * pairs_each // 2, SHAPE, room)
    assert plan.possible and plan.resident_bytes < room and 2 * plan.tiles < 1 << 32
    assert (plan.partitions == 1) == (room > 300 * GIB)


@pytest.mark.parametrize(
    ("words", "half", "room"), [(2 * 10**7, False, 256 * MIB), (10**8, True, 3840 * MIB)]
)
def test_very_sparse_counts_get_far_fewer_tiles_than_pairs(words, half, room):
    plan = make_plan(words, words, Shape(32, False, half), room)
    assert plan.possible and plan.resident_bytes < room and plan.tiles < words / 16


def test_a_budget_too_small_for_the_state_names_one_that_is_enough():
    with pytest.raises(ResourceError, match="needs --memory") as refusal:
        make_plan(2 * 10**9, 10**11, SHAPE, 64 * MIB)
    enough = int(str(refusal.value).split("--memory ")[1].split("M")[0])
    assert make_plan(2 * 10**9, 10**11, SHAPE, (enough - 256) * MIB).possible


def test_more_epochs_append_a_lower_ramp():
    ramps = extended(extended((), 4), 8)
    assert [pace(ramps, time) for time in (2, 3.5, 4, 6)] == [0.5, 0.125, 0.5, 0.25]
