import itertools

import numpy as np
import pytest

from glove_ooc.errors import ResourceError
from glove_ooc.model.partitioning import Plan
from glove_ooc.model.ramps import extended, pace
from glove_ooc.model.shape import Shape
from glove_ooc.training import schedule
from glove_ooc.training.plan import make_plan
from glove_ooc.units import GIB, MIB

SHAPE = Shape(300, classic=False)
CUTS = [(1, 1, 1), (1, 37, 1), (3, 5, 3), (4, 1, 3), (11, 9, 5), (40, 3, 16)]


def tiles(plan, sweep):
    first, second = schedule.tile_strata(plan, sweep)
    return [
        ((sweep.first, a), (sweep.second, b)) for a, b in zip(first.tolist(), second.tolist(), strict=True)
    ]


@pytest.mark.parametrize("cut", CUTS)
def test_an_epoch_has_every_tile_once_and_stays_within_its_slots(cut):
    plan = Plan(1000, SHAPE, *cut)
    epoch = list(schedule.sweeps(plan, seed=3, epoch=1))
    sweeps = [sweep for _, ordered in epoch for sweep in ordered]
    assert sorted(n for sweep in sweeps for n in schedule.tile_numbers(plan, sweep)) == list(
        range(plan.tiles)
    )
    assert len({frozenset(tile) for sweep in sweeps for tile in tiles(plan, sweep)}) == plan.tiles
    assert all(0 < share < 1 for sweep in sweeps for share in sweep.progress)
    for (visit, _), (following, _) in itertools.pairwise(epoch):
        assert following.partitions - visit.partitions <= {following.visitor}
        assert len(visit.partitions | following.partitions) <= plan.resident
    assert plan.swapped_bytes in (0, len(epoch) * plan.partition_bytes)


@pytest.mark.parametrize("threads", [1, 2, 3, 64])
@pytest.mark.parametrize("cut", [(1, 61, 1), (2, 41, 2)])
def test_chains_leave_each_stratum_its_order(cut, threads):
    plan = Plan(1000, SHAPE, *cut)
    for sweep in (sweep for _, ordered in schedule.sweeps(plan, 1, 0) for sweep in ordered):
        strata, last = tiles(plan, sweep), {}
        for number in np.argsort(schedule.tile_chains(plan, sweep, threads), kind="stable"):
            assert all(last.get(stratum, -1) < number for stratum in strata[number])
            last |= dict.fromkeys(strata[number], number)


def test_the_order_is_drawn_anew_for_each_seed_and_epoch():
    plan = Plan(1000, SHAPE, 1, 257, 1)
    orders = [repr(list(schedule.sweeps(plan, *draw))) for draw in [(1, 0), (1, 0), (1, 1), (2, 0)]]
    assert orders[0] == orders[1] and len(set(orders)) == 3


@pytest.mark.parametrize("room", [256 * MIB, 6 * GIB, 120 * GIB, 1000 * GIB])
@pytest.mark.parametrize("pairs_each", [200, 20_000])
def test_plans_for_100_million_words_fit(room, pairs_each):
    plan = make_plan(10**8, 10**8 * pairs_each // 2, SHAPE, room)
    assert plan.resident_bytes < room
    assert plan.partition_words <= plan.strata << 16 and 2 * plan.tiles < 1 << 32
    assert (plan.partitions == 1) == (room > 300 * GIB)


def test_a_budget_too_small_for_the_state_names_one_that_is_enough():
    with pytest.raises(ResourceError, match="needs --memory") as refusal:
        make_plan(2 * 10**9, 10**11, SHAPE, 64 * MIB)
    enough = int(str(refusal.value).split("--memory ")[1].split("M")[0])
    assert make_plan(2 * 10**9, 10**11, SHAPE, (enough - 256) * MIB).resident == 16


def test_more_epochs_append_a_lower_ramp():
    ramps = extended(extended((), 4), 8)
    assert [pace(ramps, time) for time in (2, 3.5, 4, 6)] == [0.5, 0.125, 0.5, 0.25]
