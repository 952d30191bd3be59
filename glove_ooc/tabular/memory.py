"""The memory that reading tables takes. Most is fixed, but a table's writer chose its pages and cells."""

from glove_ooc.runtime.budget import SMALLEST_ROOM, Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import MIB

PYARROW_BYTES = 64 * MIB  # the library, from its import to the end of the process
BATCHES_BYTES = 24 * MIB  # ordinary batches on their way, with what the allocators keep of earlier ones
_LARGE_BYTES = BATCHES_BYTES - 4 * MIB  # of those, what one page or cell may take
_LEAST_WORK = SMALLEST_ROOM // 2  # what the reader must leave to the work on its rows
_LEAST_ROOM = PYARROW_BYTES + SMALLEST_ROOM  # of which larger cells get no share


class ReaderMemory:
    """Sets memory aside for the tables of one command.

    During the first look at the files, a page or a cell may ask for all of the room. `settle` then sets aside
    the most that any asked for, or a share of the room if that is more. A later one must fit in that.
    """

    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._largest, self._settled = 0, False

    def begin(self, runtime: Runtime, held: int) -> None:
        """Start the first look. `held` is what the caller has taken from the least room already."""
        self._runtime, self._settled = runtime, False
        runtime.require(
            PYARROW_BYTES + max(SMALLEST_ROOM - held, BATCHES_BYTES + _LEAST_WORK), "reading a table"
        )

    def require(self, size: int, purpose: str) -> None:
        if not self._runtime or size <= _LARGE_BYTES + self._largest:
            return
        if self._settled:
            self._runtime.require(_LEAST_ROOM + Share.LARGE_CELLS.room_for(size - _LARGE_BYTES), purpose)
        else:
            self._runtime.require(PYARROW_BYTES + BATCHES_BYTES + size - _LARGE_BYTES + _LEAST_WORK, purpose)
            self._largest = size - _LARGE_BYTES

    def settle(self) -> int:
        """End the first look, and return the bytes to set aside beside pyarrow's."""
        assert self._runtime
        share = Share.LARGE_CELLS.of(self._runtime.room - _LEAST_ROOM)
        self._largest, self._settled = max(self._largest, share), True
        return BATCHES_BYTES + self._largest
