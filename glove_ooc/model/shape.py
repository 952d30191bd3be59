"""The numbers that training keeps for each word, and where each stands in its row."""

from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.settings import TrainSettings
from glove_ooc.units import round_up

# A row's four scalars follow its vector, in this order. Kernels move them as one group of lanes.
BIAS, NORM, ROW_SUM, BIAS_SUM = range(4)
SCALARS = 4
HALF_NORM_LIMIT = 65536.0**2  # below this squared norm, every number of a vector fits a float16


@dataclass(frozen=True)
class Shape:
    """A word's state is two rows of float32: one for its word vector, then one for its context vector.

    A row is the vector, zero-padded to `padded` numbers, then four scalars: the bias, the vector's squared
    norm, and AdaGrad's accumulators for the vector and for the bias. The classic optimiser adds an
    accumulator for each coordinate. In half precision the vector is of float16, and takes half the places:

        single    v0     v1     v2     v3     bias     norm      row sum    bias sum
        half      v0 v1  v2 v3  bias   norm   row sum  bias sum
    """

    dim: int
    classic: bool
    half: bool = False

    @staticmethod
    def of(settings: TrainSettings) -> "Shape":
        return Shape(settings.dim, settings.optimizer == "classic", settings.precision == "half")

    @property
    def padded(self) -> int:
        return round_up(self.dim, 4)

    @property
    def scalars(self) -> int:
        """The place of the first scalar."""
        return self.padded // 2 if self.half else self.padded

    @property
    def bias(self) -> int:
        return self.scalars + BIAS

    @property
    def norm(self) -> int:
        return self.scalars + NORM

    @property
    def row_sum(self) -> int:
        """The place of the first accumulator. All numbers from here on are accumulators, or padding."""
        return self.scalars + ROW_SUM

    @property
    def width(self) -> int:
        """Places in a row. A word's two rows fill whole cache lines, so no line has two owners."""
        return round_up(self.scalars + SCALARS + self.padded * self.classic, 8)

    @property
    def word_bytes(self) -> int:
        return 2 * 4 * self.width

    def vectors(self, rows: Array) -> Array:
        """A view of the vectors of some rows, with their padding and in their own type."""
        return rows[..., : self.scalars].view(np.float16 if self.half else np.float32)
