"""How a model's words are dealt to partitions, which move to and from disk, and strata, which threads own.

Words are dealt round-robin by id, first to partitions and then, within one, to strata:

    partition = id % partitions      index = id // partitions
    stratum   = index % strata       local = index // strata

so every partition and every stratum has its share of the frequent words.
"""

import math
from dataclasses import dataclass

from glove_ooc.model.shape import Shape
from glove_ooc.settings import MAX_WORDS
from glove_ooc.units import KIB, ceil_div, round_up

PAGE = 4 * KIB  # direct I/O moves whole pages
CHECKED_BYTES = 64 * KIB  # a partition file has a checksum for each this many bytes
LAYOUT_BYTES_PER_PAIR = 8
SPARE_SLOTS = 2  # beside the held partitions: the visitor, and the one being stored and loaded
STRATUM_WORDS = 1 << 16  # local ids have 16 bits
MOST_STRATA = 65_000  # tile numbers have 32 bits


@dataclass(frozen=True)
class Plan:
    """The cut of one model. `resident` partitions are in memory at a time."""

    words: int
    shape: Shape
    partitions: int
    strata: int  # in each partition; odd, so that a block's tiles fall into equal rounds
    resident: int

    @property
    def possible(self) -> bool:
        """Whether the numbers are within what the schedule and the kernels can take."""
        strata = self.partitions * self.strata
        return (
            0 < self.partitions <= strata <= MOST_STRATA
            and self.strata % 2 == 1
            and 0 < self.words <= min(MAX_WORDS, strata * STRATUM_WORDS)
            and (self.resident == self.partitions or SPARE_SLOTS < self.resident < self.partitions)
        )

    @property
    def partition_words(self) -> int:
        """The words in every partition. Some partitions end in a word that no pair uses."""
        return ceil_div(self.words, self.partitions)

    @property
    def data_bytes(self) -> int:
        return round_up(self.partition_words * self.shape.word_bytes, PAGE)

    @property
    def partition_bytes(self) -> int:
        """The size of a partition's file: the rows and then their checksums."""
        return self.data_bytes + round_up(8 * ceil_div(self.data_bytes, CHECKED_BYTES), PAGE)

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
    def visits(self) -> int:
        """How many times an epoch takes up a partition."""
        return sum(range(self.partitions, 0, -self.held))

    @property
    def swapped_bytes(self) -> int:
        """The most that an epoch reads of the state, and again the most that it writes."""
        return 0 if self.resident == self.partitions else self.visits * self.partition_bytes

    def layout_bytes(self, stored_pairs: int) -> int:
        return LAYOUT_BYTES_PER_PAIR * stored_pairs + 16 * self.tiles
