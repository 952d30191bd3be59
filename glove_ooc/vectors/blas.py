"""Keeping BLAS on the thread that calls it."""

import contextlib
import functools
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries() -> ThreadpoolController:
    """Find the loaded libraries once, since that takes longer than a small search."""
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. Left alone, it starts one for each core, whatever --threads says."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield
