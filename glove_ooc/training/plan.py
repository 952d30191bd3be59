"""How the state is cut up to fit the budget. A plan depends on sizes alone, never on threads.

Words are dealt round-robin by id, first to partitions and then, within one, to strata:

    partition = id % partitions      index = id // partitions
    stratum   = index % strata       local = index // strata

so every partition and every stratum has its share of the frequent words.
"""

import math
from dataclasses import dataclass

from glove_ooc.settings import TrainSettings
from glove_ooc.system.errors import ResourceError
from glove_ooc.system.runtime import RESERVE
from glove_ooc.system.units import KIB, MIB, ceil_div, show_size

PAGE = 4 * KIB  # direct I/O moves whole pages
CHECKED_BYTES = 64 * KIB  # a partition file has a checksum for each this many bytes
LAYOUT_BYTES_PER_PAIR = 8
SPARE_SLOTS = 2  # beside the held partitions: the visitor, and the one being stored and loaded

_SLOTS = 16
_STRATUM_WORDS = 1 << 16  # local ids have 16 bits
_MOST_STRATA = 65_000  # tile numbers have 32 bits
_TILES_AT_ONCE = 128  # lets 64 threads run ahead of a slow tile
_THIN_TILE, _SMALL_TILE, _LARGEST_TILE = 64, 256, 1 << 15  # pairs, on average


def _round_up(size: int, unit: int) -> int:
    return ceil_div(size, unit) * unit


@dataclass(frozen=True)
class Shape:
    """A word's state is two rows of float32: one for its word vector, then one for its context vector.

    A row is the vector, zero-padded to `padded` numbers, then four scalars: bias, squared norm, the
    row's accumulator and the bias's. The classic optimiser adds an accumulator for each coordinate.
    """

    dim: int
    classic: bool

    @staticmethod
    def of(settings: TrainSettings) -> "Shape":
        return Shape(settings.dim, settings.optimizer == "classic")

    @property
    def padded(self) -> int:
        return _round_up(self.dim, 4)

    @property
    def width(self) -> int:
        """Numbers in a row. A word's two rows fill whole cache lines, so no line has two owners."""
        return _round_up(self.padded * (1 + self.classic) + 4, 8)

    @property
    def word_bytes(self) -> int:
        return 2 * 4 * self.width


@dataclass(frozen=True)
class Plan:
    words: int
    shape: Shape
    partitions: int
    strata: int  # in each partition; odd, so that a block's tiles fall into equal rounds
    resident: int

    @property
    def partition_words(self) -> int:
        """The same for all: some partitions end in a word that no pair uses."""
        return ceil_div(self.words, self.partitions)

    @property
    def data_bytes(self) -> int:
        return _round_up(self.partition_words * self.shape.word_bytes, PAGE)

    @property
    def partition_bytes(self) -> int:
        """The rows and then their checksums."""
        return self.data_bytes + _round_up(8 * ceil_div(self.data_bytes, CHECKED_BYTES), PAGE)

    @property
    def state_bytes(self) -> int:
        return self.partitions * self.partition_bytes

    @property
    def resident_bytes(self) -> int:
        return self.resident * self.partition_bytes

    @property
    def held(self) -> int:
        """Partitions that stay while the others stream past."""
        return self.resident if self.resident == self.partitions else self.resident - SPARE_SLOTS

    @property
    def tiles(self) -> int:
        return math.comb(self.partitions * self.strata + 1, 2)

    @property
    def swapped_bytes(self) -> int:
        """The most that an epoch reads of the state, and again the most that it writes."""
        if self.resident == self.partitions:
            return 0
        return sum(range(self.partitions, 0, -self.held)) * self.partition_bytes

    def layout_bytes(self, stored_pairs: int) -> int:
        return LAYOUT_BYTES_PER_PAIR * stored_pairs + 16 * self.tiles

    def fits(self, room: int) -> bool:
        return self.resident_bytes <= _state_room(room)


def _state_room(room: int) -> int:
    """What is left after the buffers for pairs."""
    return room - max(24 * MIB, room // 16)


def make_plan(words: int, stored_pairs: int, shape: Shape, room: int) -> Plan:
    plan = cut(words, stored_pairs, shape, 1, 1)
    partitions = max(_SLOTS + 1, _SLOTS * plan.state_bytes // max(1, _state_room(room)))
    while not plan.fits(room) and partitions <= _MOST_STRATA:
        plan = cut(words, stored_pairs, shape, partitions, _SLOTS)
        partitions += 1
    if not plan.fits(room) or plan.partitions * plan.strata > _MOST_STRATA:
        least = RESERVE + 64 * MIB + 4 * _SLOTS * plan.state_bytes // _MOST_STRATA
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
    allowed = min(strata_for(smallest), _MOST_STRATA // partitions - 1)
    needed = ceil_div(ceil_div(words, partitions), _STRATUM_WORDS)
    return Plan(words, shape, partitions, max(min(wanted, allowed), needed) | 1, resident)
