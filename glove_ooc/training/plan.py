"""Choosing how to cut a model up so that it fits the budget. A plan depends on sizes, never on threads."""

import math

from glove_ooc.errors import ResourceError
from glove_ooc.model.partitioning import MOST_STRATA, STRATUM_WORDS, Plan
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.budget import RESERVE, Share
from glove_ooc.units import MIB, ceil_div, show_size

_LEAST_PAIR_BYTES = 24 * MIB
_SLOTS = 16
_TILES_AT_ONCE = 128  # lets 64 threads run ahead of a slow tile
_THIN_TILE, _SMALL_TILE, _LARGEST_TILE = 64, 256, 1 << 15  # pairs, on average


def fits(plan: Plan, room: int) -> bool:
    return plan.resident_bytes <= _state_room(room)


def _state_room(room: int) -> int:
    """The room that the buffers for pairs leave to the state."""
    return room - max(_LEAST_PAIR_BYTES, Share.PAIRS.of(room))


def make_plan(words: int, stored_pairs: int, shape: Shape, room: int) -> Plan:
    plan = cut(words, stored_pairs, shape, 1, 1)
    partitions = max(_SLOTS + 1, _SLOTS * plan.state_bytes // max(1, _state_room(room)))
    while not fits(plan, room) and partitions <= MOST_STRATA:
        plan = cut(words, stored_pairs, shape, partitions, _SLOTS)
        partitions += 1
    if not fits(plan, room) or plan.partitions * plan.strata > MOST_STRATA:
        least = RESERVE + 64 * MIB + 4 * _SLOTS * plan.state_bytes // MOST_STRATA
        raise ResourceError(
            f"{show_size(plan.state_bytes)} of state needs --memory {ceil_div(least, MIB)}M or more,"
            f" and the budget is {show_size(RESERVE + room)}"
        )
    return plan


def cut(words: int, stored_pairs: int, shape: Shape, partitions: int, resident: int) -> Plan:
    """The plan with these partitions, and as many strata as threads want and the pairs' density allows."""

    def strata_for(tile_pairs: int) -> int:
        return math.isqrt(2 * stored_pairs // tile_pairs) // partitions

    # A tile takes two strata: both of one partition if there is only one, else one of the visitor's.
    wanted = max(_TILES_AT_ONCE * (2 if partitions == 1 else 1), strata_for(_LARGEST_TILE))
    # Thin tiles run a quarter slower, which pays only if they make enough strata for many threads.
    smallest = _THIN_TILE if 2 * strata_for(_THIN_TILE) >= wanted else _SMALL_TILE
    allowed = min(strata_for(smallest), MOST_STRATA // partitions - 1)
    needed = ceil_div(ceil_div(words, partitions), STRATUM_WORDS)
    return Plan(words, shape, partitions, max(min(wanted, allowed), needed) | 1, resident)
