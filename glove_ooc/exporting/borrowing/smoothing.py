"""Borrowing from contexts: each word's vector moves towards the mean of those that it occurs with.

With U the unit vectors and X the counts, a step is `U <- unit(U + weight * unit(X ** power @ U))`.

Items are like their contexts, but words are not: `the` is a context of `cat`. So for words the contexts'
mean is first mapped back among the vectors, by the affine map that does this best for frequent words, whose
own vectors can be trusted (Khodak et al. 2018). Without the map, the diagonal of X is left out, since an
item that is often repeated would borrow from itself alone.
"""

from collections.abc import Generator

import numpy as np

from glove_ooc.exporting.borrowing.matrix import BAND_BYTES, WRITER_BYTES, Matrix
from glove_ooc.exporting.borrowing.trust import Trust
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.blas import one_blas_thread

_MAPPED_WORDS = 200_000  # the map is fitted to the first of this many words, which carry most of the weight
_MAP_BYTES = 64  # for each entry of the map, with the sums that it is solved from and the solver's copies
_BAND_WORK = 16 * BAND_BYTES  # a band of each matrix, their copies in float64, and the buffers of BLAS
_PENALTY = 1e-6  # of the total weight; it settles the map where there are fewer words than dimensions


def smoothing_room(width: int, settings: ExportSettings) -> int:
    return WRITER_BYTES + 2 * _BAND_WORK + settings.smooth_map * _MAP_BYTES * (width + 1) ** 2


def faded_weight(mean_contexts: float, settings: ExportSettings) -> float:
    """Return a step's weight. Dense counts train good vectors by themselves, which smoothing would blur.

    With `--smooth-fade 500`, 250 contexts a word keep 94% of the weight, 500 keep half and 1,000 keep 6%.
    """
    fade = settings.smooth_fade**4
    return settings.smooth_weight * (fade / (fade + mean_contexts**4) if settings.smooth_fade else 1)


def smoothed(
    vectors: Matrix, contexts: Matrix, trust: Trust, weight: float, settings: ExportSettings, runtime: Runtime
) -> Generator[Array]:
    """Yield the vectors after one step, in bands. `contexts` is their product with the counts."""

    def step(start: int) -> Array:
        own, borrowed = vectors.read(start, start + vectors.band), _directions(contexts, start)
        if mapping is not None:
            borrowed = _extended(borrowed) @ mapping
            scale_to_unit(borrowed)
        own += weight * borrowed
        scale_to_unit(own)
        return own

    # BLAS sees the same bands under any budget, and has one thread for each, so its sums never differ.
    with one_blas_thread():
        mapping = _fit_map(vectors, contexts, trust, runtime) if settings.smooth_map else None
        runtime = runtime.less(WRITER_BYTES + 4 * settings.smooth_map * vectors.width**2)
        with runtime.report.progress("smoothing", vectors.rows, "words") as advance:
            for band in runtime.map(step, range(0, vectors.rows, vectors.band), _BAND_WORK):
                yield band
                advance(len(band))


def _directions(contexts: Matrix, start: int) -> Array:
    band = contexts.read(start, start + contexts.band)
    scale_to_unit(band)
    return band


def _extended(directions: Array) -> Array:
    """Add a column of ones to the rows. A word without contexts keeps its zeros, and so stays put."""
    return np.column_stack([directions, directions.any(axis=1)])


def _fit_map(vectors: Matrix, contexts: Matrix, trust: Trust, runtime: Runtime) -> Array:
    """Fit the map from contexts to vectors by least squares, in which a word weighs its count."""
    width = vectors.width

    def sums(start: int) -> Array:
        inputs = _extended(_directions(contexts, start)).astype(np.float64)
        weighted = inputs * trust.counts(start, start + len(inputs))[:, None]
        products: Array = weighted.T @ np.hstack([inputs, vectors.read(start, start + vectors.band)])
        return products

    total = np.zeros((width + 1, 2 * width + 1))
    starts = range(0, min(vectors.rows, _MAPPED_WORDS), vectors.band)
    for part in runtime.less(WRITER_BYTES + total.nbytes).map(sums, starts, _BAND_WORK + total.nbytes):
        total += part
    spread, wanted = np.hsplit(total, [width + 1])
    spread[np.diag_indices(width + 1)] += _PENALTY * max(spread[-1, -1], 1)
    return np.linalg.solve(spread, wanted).astype(np.float32)
