"""Keeping the freed memory that glibc holds back within the budget. Other C libraries return it themselves.

glibc gives each thread a heap, and each heap keeps much of the most that it ever held. So sixteen threads
can keep sixteen peaks, where the budget allows for one. Arrays are allocated under Python's global lock,
so threads lose nothing by sharing one heap, and a shared heap can be emptied between stages.
"""

import ctypes
import sys

from glove_ooc.units import MIB

HEAP_BYTES = 64 * MIB  # the freed memory that a heap may keep at its end

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from malloc.h
_ROOM_FOR_A_HEAP = 4 * HEAP_BYTES


def _glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), function):
        getattr(libc, function)(*arguments)


def share_one_heap() -> None:
    """Make all new threads use the same heap. glibc cannot undo this."""
    _glibc("mallopt", _M_ARENA_MAX, 1)


def limit_kept_memory(room: int) -> None:
    """If `room` cannot spare what a heap keeps, make large blocks go back at once, which is slower."""
    share_one_heap()
    if room < _ROOM_FOR_A_HEAP:
        _glibc("mallopt", _M_MMAP_THRESHOLD, MIB // 4)


def return_freed_memory() -> None:
    """Empty the heap of what one stage has freed, which would count against the next stage's room."""
    _glibc("malloc_trim", 0)
