"""Choosing how to cut a model up so that it fits the budget. A plan depends on sizes, never on threads."""

import math

from glove_ooc.errors import ResourceError
from glove_ooc.model.partitioning import MOST_STRATA, SPARE_SLOTS, STRATUM_WORDS, Plan
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.budget import RESERVE, Share
from glove_ooc.units import MIB, ceil_div, show_size

_LEAST_PAIR_BYTES = 24 * MIB
_SLOTS = 16  # beside the head's
_TILES_AT_ONCE = 128  # lets 64 threads run ahead of a slow tile
_THIN_TILE, _SMALL_TILE, _HEAD_TILE, _LARGEST_TILE = 64, 256, 1024, 1 << 15  # pairs, on average
_MOST_HEAD_STRATA, _FEWEST_STRATUM_WORDS = 1024, 8
_SPAN_WORDS, _LONGEST_SPAN = 1000, 5  # a head of 1,000 words allows a span of 2, and one of 16,000 of 5


def fits(plan: Plan, room: int) -> bool:
    return plan.resident_bytes <= _state_room(room)


def _state_room(room: int) -> int:
    """Return the room that the buffers for pairs leave to the state."""
    return room - max(_LEAST_PAIR_BYTES, Share.PAIRS.of(room))


def make_plan(words: int, stored_pairs: int, shape: Shape, room: int) -> Plan:
    whole = Plan(words, shape, 1, _strata(words, stored_pairs, 1, 2 * _TILES_AT_ONCE), 1)
    if fits(whole, room):
        return whole
    if plan := streaming_plan(words, stored_pairs, shape, _state_room(room)):
        return plan
    least = RESERVE + 64 * MIB + 4 * _SLOTS * whole.state_bytes // MOST_STRATA
    raise ResourceError(
        f"{show_size(whole.state_bytes)} of state needs --memory {ceil_div(least, MIB)}M or more,"
        f" and the budget is {show_size(RESERVE + room)}"
    )


def streaming_plan(words: int, stored_pairs: int, shape: Shape, memory: int) -> Plan | None:
    """Return the plan that keeps at most `memory` bytes of the state resident, if there is one."""
    state = words * shape.word_bytes
    # The nearer the state is to fitting, the less traffic a large head costs.
    least, most = Share.LEAST_HEAD.of(memory), Share.MOST_HEAD.of(min(memory, state))
    head = max(1, min(max(memory**3 // state**2, least), most) // shape.word_bytes)
    fewest = _SLOTS * (state - head * shape.word_bytes) // max(1, memory - head * shape.word_bytes)
    for tail in range(max(_SLOTS + 1, fewest), MOST_STRATA):
        strata = _strata(words - head, stored_pairs, tail, _TILES_AT_ONCE)
        head_strata = strata * (ceil_div(_head_strata(head, stored_pairs), strata) | 1)
        span = _span(head, tail // (_SLOTS - SPARE_SLOTS))
        plan = Plan(words, shape, 1 + tail, strata, 1 + _SLOTS, head, head_strata, span)
        if plan.possible and plan.resident_bytes <= memory:
            return plan
    return None


def _head_strata(head: int, stored_pairs: int) -> int:
    """Return the strata that the head wants. With more, the most frequent word holds fewer others up."""
    wanted = min(max(2 * _TILES_AT_ONCE, _strata_for(stored_pairs, _HEAD_TILE)), _MOST_HEAD_STRATA)
    return max(min(wanted, head // _FEWEST_STRATUM_WORDS), ceil_div(head, STRATUM_WORDS))


def _span(head: int, groups: int) -> int:
    """Choose how many epochs share out the visitors. With a small head, a long span costs quality.

    Past the number of groups it would save little, as the visitors then move less than the groups do.
    """
    return max(1, min(groups - 1, 1 + math.isqrt(head // _SPAN_WORDS), _LONGEST_SPAN))


def _strata_for(stored_pairs: int, tile_pairs: int) -> int:
    """Return the strata in all at which the average tile has `tile_pairs`."""
    return math.isqrt(2 * stored_pairs // tile_pairs)


def _strata(words: int, stored_pairs: int, partitions: int, wanted: int) -> int:
    """Return the strata of each partition: as many as are wanted, if the pairs' density allows."""
    wanted = max(wanted, _strata_for(stored_pairs, _LARGEST_TILE) // partitions)
    thin, small = (_strata_for(stored_pairs, size) // partitions for size in (_THIN_TILE, _SMALL_TILE))
    # Thin tiles run a quarter slower, which pays if they make enough strata for many threads, or if a head
    # has most of the pairs.
    allowed = thin if 2 * thin >= wanted or partitions > 1 else small
    allowed = min(allowed, (MOST_STRATA - 4 * _MOST_HEAD_STRATA) // partitions - 1)
    return max(min(wanted, allowed), ceil_div(ceil_div(words, partitions), STRATUM_WORDS)) | 1
