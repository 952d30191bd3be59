"""What the counts alone recommend.

Each item of a history votes for its links, by its weight times their strength.
People often come back to an item, and the counts of baskets cannot show it. So an item also votes for
itself, twice as much as for its strongest link.
"""

from itertools import pairwise

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.recommending.histories import Histories
from glove_ooc.recommending.links import LINK, MOST_LINKS, Links
from glove_ooc.search.keys import NO_KEY, best_of
from glove_ooc.search.sifting import floor_of, holds, offer_row

_ITEMS_AT_ONCE = 500  # beside those of the history that straddles the limit
_OWN_VOTE = 2.0
_EMPTY = -1


def voting_bytes(longest: int) -> int:
    """Return the memory for the links that are read at once, and for a hash table of one history's."""
    return LINK.itemsize * MOST_LINKS * (2 * (_ITEMS_AT_ONCE + longest) + 4 * longest)


def best_by_votes(links: Links, histories: Histories, weights: Array, excluded: Array, n: int) -> Array:
    """Return the keys of each history's `n` best rows. `excluded` is as `Histories.pairs` gives it."""
    heaps = np.full((len(histories), n), NO_KEY)
    cuts = np.flatnonzero(np.diff(histories.starts[:-1] // _ITEMS_AT_ONCE)) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(histories)]):
        some = histories.slice(start, stop)
        rows, places = np.unique(some.rows, return_inverse=True)
        linked, bounds = links.of(rows)
        votes = np.append(0, np.cumsum(np.diff(bounds)[places] + 1))[some.starts]
        table = np.empty(2 << int(np.diff(votes).max(initial=0)).bit_length(), LINK)
        own_weights = weights[histories.starts[start] : histories.starts[stop]]
        _vote(some.starts, places, own_weights, rows, linked, bounds, votes, table, start, excluded, heaps)
    return best_of([heaps], n)


@inline
def _slots(votes: int) -> int:
    slots = 2
    while slots < 2 * votes:
        slots *= 2
    return slots


@inline
def _add(table: Array, mask: int, row: int, vote: float) -> None:
    slot = (np.int64(row) * 0x9E3779B1 >> 12) & mask
    while table[slot]["row"] != row and table[slot]["row"] != _EMPTY:
        slot = (slot + 1) & mask
    table[slot]["row"] = row
    table[slot]["strength"] += vote


@kernel
def _vote(
    starts: Array,
    places: Array,
    weights: Array,
    rows: Array,
    linked: Array,
    bounds: Array,
    votes: Array,
    table: Array,
    first: int,
    excluded: Array,
    heaps: Array,
) -> None:
    """Add up each history's votes in a hash table, and offer the sums to its heap."""
    for k in range(len(starts) - 1):
        slots, history = _slots(votes[k + 1] - votes[k]), first + k
        for slot in range(slots):
            table[slot]["row"], table[slot]["strength"] = _EMPTY, 0
        for item in range(starts[k], starts[k + 1]):
            start, stop, weight = bounds[places[item]], bounds[places[item] + 1], weights[item]
            if start < stop:
                _add(table, slots - 1, rows[places[item]], _OWN_VOTE * weight * linked[start]["strength"])
            for link in range(start, stop):
                _add(table, slots - 1, linked[link]["row"], weight * linked[link]["strength"])
        for slot in range(slots):
            row, total = table[slot]["row"], table[slot]["strength"]
            if (
                total > 0
                and total >= floor_of(heaps, history, 0.0)
                and not holds(excluded, history << 32 | row)
            ):
                offer_row(heaps, history, total, row)
