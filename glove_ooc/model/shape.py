"""The numbers that training keeps for each word, and where each stands in its row."""

from dataclasses import dataclass

from glove_ooc.settings import TrainSettings
from glove_ooc.units import round_up

# A row's four scalars follow its vector, in this order. Kernels move them as one group of lanes.
BIAS, NORM, ROW_SUM, BIAS_SUM = range(4)
SCALARS = 4


@dataclass(frozen=True)
class Shape:
    """A word's state is two rows of float32: one for its word vector, then one for its context vector.

    A row is the vector, zero-padded to `padded` numbers, then four scalars: the bias, the vector's squared
    norm, and AdaGrad's accumulators for the vector and for the bias. The classic optimiser adds an
    accumulator for each coordinate.
    """

    dim: int
    classic: bool

    @staticmethod
    def of(settings: TrainSettings) -> "Shape":
        return Shape(settings.dim, settings.optimizer == "classic")

    @property
    def padded(self) -> int:
        return round_up(self.dim, 4)

    @property
    def bias(self) -> int:
        return self.padded + BIAS

    @property
    def norm(self) -> int:
        return self.padded + NORM

    @property
    def row_sum(self) -> int:
        """The place of the first accumulator. All numbers from here on are accumulators, or padding."""
        return self.padded + ROW_SUM

    @property
    def width(self) -> int:
        """Numbers in a row. A word's two rows fill whole cache lines, so no line has two owners."""
        return round_up(self.padded * (1 + self.classic) + SCALARS, 8)

    @property
    def word_bytes(self) -> int:
        return 2 * 4 * self.width
