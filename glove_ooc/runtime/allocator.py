"""Keeping the memory that the C library holds back within the budget."""

import ctypes
import sys

from glove_ooc.units import MIB

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from malloc.h
_HEAP_BYTES = 64 * MIB


def return_freed_memory() -> None:
    """glibc keeps what threads have freed, where it would count against the next stage's room."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def limit_kept_memory(room: int, threads: int) -> None:
    """Each of glibc's heaps may keep _HEAP_BYTES of freed memory for good, so only working threads get one.

    If the room cannot spare that much, large blocks go back at once, which is slower.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, threads + 1)
        if room < (threads + 2) * _HEAP_BYTES:
            libc.mallopt(_M_MMAP_THRESHOLD, MIB // 4)
