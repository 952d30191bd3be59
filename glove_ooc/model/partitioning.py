"""How a model's words are dealt to partitions, which move to and from disk, and strata, which threads own.

A model that does not fit in memory keeps its most frequent words in partition 0, the *head*, which never
leaves. The other words are dealt round-robin to the other partitions, and a partition's words likewise
to its strata. With a head of 3 words in 3 strata, and two more partitions of 2 strata, the ids are:

                     stratum 0   stratum 1   stratum 2
    partition 0        0           1           2
    partition 1        3   7       5   9
    partition 2        4   8       6  10

A word's *index* is its place in its partition, and its *local id* is its place in its stratum.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.model.shape import Shape
from glove_ooc.native import Array
from glove_ooc.settings import MAX_WORDS
from glove_ooc.units import KIB, ceil_div, round_up

PAGE = 4 * KIB  # direct I/O moves whole pages
CHECKED_BYTES = 64 * KIB  # a partition file has a checksum for each this many bytes
LAYOUT_BYTES_PER_PAIR, LAYOUT_BYTES_PER_TILE = 8, 16
SPARE_SLOTS = 2  # beside the held partitions: the visitor, and the one being stored and loaded
STRATUM_WORDS = 1 << 16  # local ids have 16 bits
MOST_STRATA = 65_000  # tile numbers have 32 bits
HEAD = 0  # the head's number as a partition, and as a slot


class Partition(NamedTuple):
    """A partition's words and sizes. Its last word may lie past the vocabulary, where no pair uses it."""

    ids: range
    shape: Shape

    @property
    def data_bytes(self) -> int:
        return round_up(len(self.ids) * self.shape.word_bytes, PAGE)

    @property
    def file_bytes(self) -> int:
        """The size of its file, which has the rows and then their checksums."""
        return self.data_bytes + round_up(8 * ceil_div(self.data_bytes, CHECKED_BYTES), PAGE)


@dataclass(frozen=True)
class Plan:
    """The cut of one model. Slots in memory are numbered like partitions, and have their sizes."""

    words: int
    shape: Shape
    partitions: int
    strata: int  # in each partition but the head; odd, so that a block's tiles fall into equal rounds
    resident: int  # partitions in memory at a time
    head: int = 0  # words in the head; with none, partition 0 is like the others
    head_strata: int = 0  # an odd multiple of `strata`
    span: int = 1  # the most epochs that share out the visitors

    @property
    def possible(self) -> bool:
        """Whether the numbers are within what the schedule and the kernels can take."""
        return (
            self.tail.start < self.partitions <= MOST_STRATA
            and self.all_strata <= MOST_STRATA
            and self.strata % 2 == 1
            and self.strata > 0
            and 0 <= self.head < self.words <= MAX_WORDS
            and (self.head_strata % (2 * self.strata) == self.strata if self.head else not self.head_strata)
            and self.head <= self.head_strata * STRATUM_WORDS
            and self.words - self.head <= len(self.tail) * self.strata * STRATUM_WORDS
            and 0 < self.held <= self.resident <= self.partitions
            and 0 < self.span <= self.partitions
        )

    @property
    def schedule(self) -> str:
        """The name of the order in which `training.schedule` trains this plan."""
        return "head-1" if self.head else "sweeps-1"

    @property
    def streams(self) -> bool:
        return self.resident < self.partitions

    @property
    def tail(self) -> range:
        """The partitions other than the head."""
        return range(int(self.head > 0), self.partitions)

    @property
    def held(self) -> int:
        """How many partitions of the tail stay in memory while the others stream past."""
        return self.resident - self.tail.start - SPARE_SLOTS * self.streams

    def partition(self, number: int) -> Partition:
        if number not in self.tail:
            return Partition(range(self.head), self.shape)
        first, step = self.head + number - self.tail.start, len(self.tail)
        ids = range(first, first + round_up(self.words - self.head, step), step)
        return Partition(ids, self.shape)

    def strata_of(self, partition: int) -> int:
        return self.head_strata if self.head and partition == HEAD else self.strata

    def stratum_words(self, partition: int) -> int:
        """How many words every stratum of a partition has. Some have one more."""
        if partition not in self.tail:
            return self.head // self.head_strata
        return (self.words - self.head) // (len(self.tail) * self.strata)

    def locate(self, ids: Array) -> tuple[Array, Array]:
        """The partition of each word, and its index there."""
        indices, partitions = np.divmod(ids - self.head, len(self.tail))
        in_head = ids < self.head
        return np.where(in_head, HEAD, self.tail.start + partitions), np.where(in_head, ids, indices)

    @functools.cached_property
    def first_strata(self) -> Array:
        """The number of each partition's first stratum, if all strata are numbered through."""
        return np.cumsum([0, *map(self.strata_of, range(self.partitions))])

    @property
    def all_strata(self) -> int:
        return self.head_strata + len(self.tail) * self.strata

    @property
    def tiles(self) -> int:
        return math.comb(self.all_strata + 1, 2)

    @property
    def state_bytes(self) -> int:
        return self._bytes_of(self.partitions)

    @property
    def resident_bytes(self) -> int:
        return self._bytes_of(self.resident)

    def _bytes_of(self, partitions: int) -> int:
        return self.partition(0).file_bytes + (partitions - 1) * self.partition(self.tail[-1]).file_bytes

    @property
    def visits(self) -> int:
        """How many times an epoch takes up a partition of the tail, if every two of them meet in it."""
        return sum(range(len(self.tail), 0, -self.held))

    def swapped_bytes(self, epochs: int) -> int:
        """The most of the state that each of so many epochs reads on average, and again writes."""
        visits = len(self.tail) + (self.visits - len(self.tail)) * ceil_div(epochs, self.span) / epochs
        return round(visits * self.partition(self.tail[-1]).file_bytes) * self.streams

    def layout_bytes(self, stored_pairs: int) -> int:
        return LAYOUT_BYTES_PER_PAIR * stored_pairs + LAYOUT_BYTES_PER_TILE * self.tiles
